// The panel that says all about the selected item.

const DETAILS_MOST_NODES = 60;

// Lets a long name wrap after its slashes.
const breakable = (name = "") => name.split(/(?<=\/)/).map((part) => [part, element("wbr")]);

function timeRows(kernel) {
  const caveat = { device: "on the device", launch: "only to launch it" }[kernel.time_source];
  return [
    ["Median", joined([spell.time(kernel.median_us), caveat, kernel.too_short && "too short to trust"], ", ")],
    ["Share", spell.percent(kernel.share)],
    ["p90", spell.time(kernel.p90_us)],
    ["Spread", spell.percent(kernel.spread)],
    ["First run", spell.time(kernel.first_run_us)],
    ["With subgraphs", kernel.total_us > kernel.median_us && spell.time(kernel.total_us)],
    ["Calls in a run", kernel.calls !== 1 && spell.number(kernel.calls)],
    ["Could save", spell.time(kernel.saving_us)],
  ];
}

function workRows(item) {
  return [
    ["MACs", item.macs !== 0 && spell.count(item.macs)],
    ["Formula", item.macs_formula !== String(item.macs) && item.macs_formula],
    ["FLOPs", spell.count(item.flops)],
    ["Parameters", item.params > 0 && spell.count(item.params)],
    ["Bytes moved", spell.bytes(item.bytes)],
    ["FLOPs per byte", spell.number(item.intensity)],
    ["GFLOP/s", spell.number(item.gflops)],
    ["GB/s", spell.number(item.gbps)],
    ["Of its roof", spell.percent(item.roof_fraction)],
    ["Bound by", item.bound],
    ["Unknown", item.unknown_reason],
  ];
}

function engineRows(kernel) {
  return [
    ["Kernel", kernel.name !== kernel.label && breakable(kernel.name)],
    ["Provider", kernel.provider?.replace(/ExecutionProvider$/, "")],
    ["Implementation", kernel.implementation],
    ["Computes in", kernel.dtype],
    ["Role", kernel.role],
    ["Matched by", kernel.basis !== "none" && kernel.basis],
    ["Inputs", kernel.input_shapes],
    ["Outputs", kernel.output_shapes],
    ["Calls in parallel", spell.percent(kernel.pool_share)],
    ["Wait for workers", kernel.pool_share > 0 && spell.time(kernel.pool_wait_us)],
    ["Allocator peak", spell.bytes(kernel.allocator_peak_bytes)],
    ["Threads busy", spell.percent(kernel.counters?.cpu_utilization)],
    ["Imbalance", spell.number(kernel.counters?.imbalance)],
    ["Instructions per cycle", spell.number(kernel.counters?.ipc)],
  ];
}

function nodeList(ids, items) {
  const tensors = (values) => (values ?? []).filter((value) => value.name).map(spell.tensor).join(", ");
  const entry = (node) =>
    element("li", element("b", node.op_type), " ", breakable(node.name), element("code", `${tensors(node.inputs)} → ${tensors(node.outputs)}`));
  const nodes = ids.map((id) => items.nodes[id]).filter(known);
  const more = nodes.length > DETAILS_MOST_NODES && element("li.muted", `and ${nodes.length - DETAILS_MOST_NODES} more`);
  return nodes.length > 0 && element("ul", nodes.slice(0, DETAILS_MOST_NODES).map(entry), more);
}

function detailsPanel(items) {
  const contents = element("div", { "aria-live": "polite" });
  const close = () => panel.classList.remove("open");
  const panel = element("aside.card.details", { "aria-label": "Selection" }, element("button", { onclick: close }, "Close"), contents);
  const part = (heading, body) => body && [element("h4", heading), body];
  addEventListener("keydown", (event) => event.key === "Escape" && close());
  items.listeners.push((item) => {
    panel.classList.add("open");
    const parts = [
      element("h3", breakable(item.label)),
      element("p.muted", items.swatch(item), joined([item.op_type, item.module && items.classes.get(item.module)], " in ")),
      part(items.timed ? "Original nodes" : "Shapes", nodeList(item.nodes ?? [], items)),
      items.timed && part("Time", pairs(timeRows(item))),
      part("Work", pairs(workRows(item))),
      items.timed && part("In the engine", pairs(engineRows(item))),
    ];
    contents.replaceChildren(element("div", parts));
  });
  items.select(items.ranked[0]);
  close();
  return panel;
}
