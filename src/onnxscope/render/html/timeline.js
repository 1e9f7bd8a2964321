// The two charts that go through the model in order: one run along time, and activation memory along the graph.

const TIMELINE = { row: 24, gap: 6, axis: 20, gutter: 84 };

// Gives each lane a top, with room for its nested rows.
function stackLanes(spans) {
  const tops = new Map();
  let height = 0;
  for (const [lane, members] of groupBy(spans, (span) => span.lane)) {
    tops.set(lane, height);
    height += (Math.min(most(members, (span) => span.depth), 32) + 1) * TIMELINE.row + TIMELINE.gap;
  }
  return { tops, height };
}

function paintTimeline(pen, width, { items, spans, lanes, view }) {
  const { row, gutter } = TIMELINE;
  const xOf = (time) => gutter + ((width - gutter) * (time - view.from)) / view.length;
  const unit = view.from + view.length >= 2000 ? { size: 1000, name: "ms" } : { size: 1, name: "µs" };
  for (const tick of roundTicks(view.from, view.from + view.length, width / 110)) {
    line(pen, [[xOf(tick), 0], [xOf(tick), lanes.height]]);
    const align = xOf(tick) > width - 30 ? "right" : "center";
    write(pen, `${Number((tick / unit.size).toPrecision(8))} ${unit.name}`, xOf(tick), lanes.height + 10, theme.muted, align);
  }
  for (const [lane, top] of lanes.tops) writeWithin(pen, lane, 0, top + row / 2, gutter - 6, theme.muted);

  const marks = [];
  for (const span of spans) {
    const [x, end] = [Math.max(xOf(span.start_us), gutter), Math.min(xOf(span.start_us + span.duration_us), width)];
    if (end < x) continue;
    const item = items.all[span.kernel];
    const y = lanes.tops.get(span.lane) + span.depth * row + 1;
    const note = () => `${spell.time(span.duration_us)}, from ${spell.time(span.start_us)}`;
    const mark = { item, note, x, y, width: Math.max(end - x - (end - x > 3 ? 1 : 0), 0.5), height: row - 2 };
    marks.push(mark);
    fillMark(pen, mark, items.colour(item));
    if (mark.width > 40) writeWithin(pen, item.label, x + 4, y + row / 2 - 1, mark.width - 8, theme["on-series"]);
  }
  return marks;
}

function timelineCard(report, items) {
  const spans = (report.timeline ?? []).filter((span) => items.all[span.kernel]);
  const whole = most(spans, (span) => span.start_us + span.duration_us);
  if (!(whole > 0)) return null;
  const [lanes, view] = [stackLanes(spans), { from: 0, length: whole }];
  const paint = (pen, width) => paintTimeline(pen, width, { items, spans, lanes, view });
  const chart = new Chart(items, { label: "Timeline", height: lanes.height + TIMELINE.axis, paint });

  const selectedSpan = () => spans.find((span) => span.kernel === items.selected?.position);
  const middleOf = (span) => span.start_us + span.duration_us / 2;
  const timePerPixel = () => view.length / (chart.element.clientWidth - TIMELINE.gutter);
  function show(from, length = view.length) {
    Object.assign(view, { from: clamp(from, 0, whole - length), length });
    chart.draw();
  }
  function zoom(factor, fixed = selectedSpan() ? middleOf(selectedSpan()) : view.from + view.length / 2) {
    const length = clamp(view.length / factor, Math.min(whole, 5), whole);
    show(fixed - ((fixed - view.from) * length) / view.length, length);
  }

  chart.element.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(1.004 ** -event.deltaY, view.from + (event.offsetX - TIMELINE.gutter) * timePerPixel());
  });
  chart.element.addEventListener("pointermove", (event) => {
    if (event.buttons === 1) show(view.from - event.movementX * timePerPixel());
  });
  items.listeners.push(() => {
    if (selectedSpan() && chart.element.dataset.selected === "") show(middleOf(selectedSpan()) - view.length / 2);
  });
  const controls = [
    element("button", { "aria-label": "Zoom in", onclick: () => zoom(2) }, "+"),
    element("button", { "aria-label": "Zoom out", onclick: () => zoom(0.5) }, "−"),
    element("button", { onclick: () => show(0, whole) }, "Whole run"),
  ];
  return card({ title: "One run", caption: "the one nearest the median; Ctrl-scroll zooms, dragging moves", controls }, chart.element);
}

function paintMemory(pen, width, height, items, nodes) {
  const [left, bottom] = [TIMELINE.gutter, height - 2];
  const peak = most(nodes, (node) => node.live_bytes);
  const yOf = (bytes) => bottom - ((bottom - 8) * bytes) / peak;
  const unit = 1024 ** Math.floor(Math.log2(peak) / 10);
  for (const tick of roundTicks(0, peak / unit, 5).slice(1)) {
    line(pen, [[left, yOf(tick * unit)], [width, yOf(tick * unit)]]);
    write(pen, spell.bytes(tick * unit), left - 8, yOf(tick * unit), theme.muted, "right");
  }
  const step = (width - left) / nodes.length;
  return nodes.map((node, index) => {
    const [item, y] = [items.ofNode.get(node.id), yOf(node.live_bytes)];
    const bar = { x: left + index * step, y, width: step > 4 ? step - 1 : step, height: bottom - y };
    fillMark(pen, bar, item ? items.colour(item) : theme.series.at(-1));
    return { ...bar, item, node, note: () => `${spell.bytes(node.live_bytes)} alive` };
  });
}

function memoryCard(report, items) {
  const nodes = items.nodes.filter((node) => known(node.live_bytes) && !known(node.parent));
  if (!nodes.some((node) => node.live_bytes > 0)) return null;
  const paint = (pen, width, height) => paintMemory(pen, width, height, items, nodes);
  const peak = items.nodes[report.memory?.peak_node];
  const caption = joined(["alive at each node, in graph order", peak && `the peak is at ${peak.label || peak.name || peak.op_type}`], "; ");
  return card({ title: "Activation memory", caption }, new Chart(items, { label: "Memory", height: 130, paint }).element);
}
