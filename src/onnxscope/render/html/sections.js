// The parts of the page that are text and small tables.

const spellChanged = (value, { unit }) => ({ us: spell.time, bytes: spell.bytes }[unit] ?? spell.count)(value);

const spellVerdict = (verdict) => (verdict === "noise" ? "cannot tell" : verdict);

function titleOf({ candidates, command, diff, machine, model, tuning }) {
  if (candidates && !tuning) return [...new Set(candidates.map((row) => spell.fileName(row.model) ?? row.label))].join(" · ");
  if (diff) return `${spell.fileName(diff.before) || "before"} → ${spell.fileName(diff.after) || "after"}`;
  return spell.fileName(model?.path) || model?.name || (command === "machine" ? machine?.name : `onnxscope ${command}`);
}

function masthead(report) {
  const { engine, model } = report;
  const setting = joined([
    engine && joined([engine.name, engine.version], " "),
    engine?.provider?.replaceAll("ExecutionProvider", ""),
    engine?.threads && `${engine.threads} thread${engine.threads > 1 ? "s" : ""}`,
    engine?.host,
    report.comparison && comparisonSetting(report.comparison, report.candidates),
    ...(report.decoder ? [] : (model?.inputs ?? [])).slice(0, 3).map((input) => `${input.name} ${spell.tensor(input)}`),
    ...(report.latency ? (model?.outputs ?? []) : []).slice(0, 3).map((output) => `→ ${output.name} ${spell.tensor(output)}`),
  ]);
  const toggle = () => theme.set(theme.name === "dark" ? "light" : "dark");
  return element(
    "header.masthead",
    element("div", element("p.brand", `onnxscope ${report.command}`), element("h1", titleOf(report)), element("p.muted", setting)),
    element("button", { onclick: toggle }, "Light or dark"),
  );
}

function figure(name, value, remark, tone = "plain") {
  if (!present(value) || value === UNKNOWN) return null;
  return element("div.card", element("span.muted", name), element("strong", { class: tone }, value), element("span.muted", remark));
}

function figures(report) {
  const { latency, totals, model, diff, comparison, rewriting, tuning, candidates } = report;
  if (report.decoder) return element("div.figures", decoderFigures(report));
  const startup = latency?.startup?.length > 0 && `start-up ${spell.time(sum(latency.startup, (phase) => phase.duration_us))}`;
  const steadiness = latency && `p90 ${spell.time(latency.p90_us)}, ${latency.runs} run${latency.runs === 1 ? "" : "s"}`;
  const inflated = latency && latency.profiled_median_us !== latency.median_us && latency.kernels_us > 1.25 * latency.median_us;
  const uncounted = totals?.uncounted_nodes > 0 && `${totals.uncounted_nodes} nodes uncounted`;
  return element(
    "div.figures",
    latency && [
      figure("Median latency", spell.time(latency.median_us), latency.disturbed ? "disturbed by other work" : steadiness),
      figure("First run", spell.time(latency.first_run_us), startup),
      !present(latency.device_us) && figure("In kernels", spell.time(latency.kernels_us), inflated ? `${digits(latency.kernels_us / latency.median_us)}× the latency: the profiler slows them` : `${spell.time(latency.outside_kernels_us)} outside any`),
      figure("On the device", spell.time(latency.device_us), `${spell.time(latency.copy_us)} copying, ${spell.time(latency.host_us)} on the host, ${spell.time(latency.idle_us)} idle`),
      figure("Peak resident memory", spell.bytes(latency.process_peak_bytes), `${spell.bytes(latency.peak_resident_bytes)} for this model`),
      !totals && figure("Allocator peak", spell.bytes(latency.allocator_peak_bytes)),
    ],
    totals && [
      figure("MACs", spell.count(totals.macs), uncounted || `${spell.count(totals.flops)} FLOPs`),
      figure("Parameters", spell.count(totals.params), spell.bytes(totals.param_bytes)),
      figure("Activations", spell.bytes(totals.peak_activation_bytes), "at their peak"),
      !latency && figure("Key-value cache", spell.bytes(totals.kv_cache_bytes)),
      !latency && figure("Least latency", spell.time(totals.latency_bound_us), "on the given machine"),
    ],
    report.problems && checkFigure(report.problems),
    rewriting && rewriteFigures(rewriting),
    tuning && tuningFigures(tuning, candidates),
    model && !latency && !comparison && !rewriting && figure("Nodes", spell.whole(model.nodes), model.producer),
    (diff?.totals ?? []).map((total) => {
      const remark = `${spellChanged(total.before, total)} → ${spellChanged(total.after, total)}, ${spellVerdict(total.verdict)}`;
      return figure(total.name, known(total.change) ? spell.change(total.change) : total.verdict, remark, total.verdict);
    }),
  );
}

function findingsCard({ findings, latency }, items) {
  if (!findings?.length) return null;
  const link = (item) => element("button", { onclick: () => items.select(item) }, item.label);
  const advice = (remedy, test) => [element("p.muted", remedy), test && element("p", element("code", `$ ${test}`))];
  const entry = (finding) =>
    element(
      "li",
      element("span.tag", finding.kind.replaceAll("-", " "), finding.saving_us > 0 && element("p.muted", `up to ${spell.time(finding.saving_us)}`)),
      element(
        "div",
        element("p", finding.message),
        advice(...(finding.remedy ?? "").split(/\. To test it: (.*)/s)),
        element("div.links", (finding.kernels ?? []).map((position) => items.all[position]).filter(known).slice(0, 4).map(link)),
      ),
    );
  return card({ title: "Findings", caption: latency && "by the time that they could save" }, element("ol.notes", findings.map(entry)));
}

function warningsCard({ warnings }) {
  const entry = ({ kind, message }) => element("li", element("span.tag", kind.replaceAll("-", " ")), element("p", message));
  return warnings?.length > 0 && card({ title: "Warnings" }, element("ul.notes", warnings.map(entry)));
}

// A change's interval, on a scale from -100% to +100%.
function intervalCell({ change, change_low, change_high, verdict }) {
  if (!known(change)) return "";
  const [from, to] = [change_low ?? Math.min(change, 0), change_high ?? Math.max(change, 0)].map((end) => 50 + 50 * clamp(end, -1, 1));
  return element("div.interval", element("div", { class: verdict, style: `left: ${from}%; width: ${to - from}%` }));
}

function changesCard(title, rows) {
  const interval = (_, row) => (known(row.change_low) ? `${spell.change(row.change_low)} to ${spell.change(row.change_high)}` : UNKNOWN);
  const columns = [
    { ...textColumn("Name"), value: (row) => row.label ?? row.name },
    textColumn("Operator", "op_type", 170),
    numberColumn("Before", "before", spellChanged),
    numberColumn("After", "after", spellChanged),
    { ...numberColumn("Difference", "", spellChanged, 104), value: (row) => (row.after ?? 0) - (row.before ?? 0) },
    numberColumn("Change", "change", spell.change, 90),
    numberColumn("95% interval", "change_low", interval, 170),
    { ...numberColumn("−100% to +100%", "change", spell.change, 170), cell: intervalCell },
    { ...textColumn("Verdict", "verdict", 90), cell: (row, text) => element("span", { class: row.verdict }, spellVerdict(text)) },
  ];
  return tableCard({ title, rows, columns });
}

function sweepCard({ sweep }) {
  const columns = [
    numberColumn(sweep?.parameter, "value", spell.whole),
    numberColumn("Median", "median_us", spell.time),
    numberColumn("p90", "p90_us", spell.time),
    numberColumn("Per second", "throughput", spell.number),
    numberColumn("Speed-up", "speedup", spell.number),
  ];
  return tableCard({ title: "Sweep", rows: sweep?.points, columns });
}

function sparsityOf({ two_of_four_axes, zero_block, zero_block_share }) {
  const blocks = zero_block && `${spell.percent(zero_block_share)} of ${zero_block.join("×")} blocks`;
  return joined([...(two_of_four_axes ?? []).map((axis) => `2:4 along axis ${axis}`), blocks], ", ") || undefined;
}

function weightsCard({ weights }) {
  const columns = [
    textColumn("Name", "name"),
    { name: "Type", width: 210, value: spell.tensor, spell: spell.text },
    numberColumn("Params", "params", spell.count),
    numberColumn("Bytes", "bytes", spell.bytes),
    numberColumn("Min", "min", spell.number),
    numberColumn("Max", "max", spell.number),
    numberColumn("Zeros", "zeros", spell.count),
    { name: "Sparsity", width: 170, value: sparsityOf, spell: spell.text },
    numberColumn("NaNs", "nans", spell.count),
    textColumn("Same as", "duplicate_of", 170),
  ];
  return tableCard({ title: "Weights", rows: weights, columns });
}

function modelCard({ model, dimensions }) {
  if (!model) return null;
  const properties = (list) => (list ?? []).map(({ key, value }) => [key, value]);
  const values = (side, list) => (list ?? []).map((value) => [`${side} ${value.name}`, spell.tensor(value)]);
  const rows = [
    ["Producer", model.producer],
    ["IR version", spell.whole(model.ir_version)],
    ["Opsets", joined(properties(model.opsets).map(([domain, version]) => `${domain || "ai.onnx"} ${version}`), ", ")],
    ...values("Input", model.inputs),
    ...values("Output", model.outputs),
    ...(dimensions ?? []).map(({ name, value, source }) => [`Dimension ${name}`, joined([value, `(${source})`], " ")]),
    ...properties(model.metadata),
  ];
  return card({ title: "Model", half: true }, element("div.scroller", pairs(rows)));
}

function machineCard({ machine }) {
  if (!machine) return null;
  const rate = (one, all, unit) => joined([known(all) && `${digits(all)} ${unit}`, known(one) && `${digits(one)} on one thread`], ", ");
  const peakText = ({ gflops_one_thread, gflops, instruction, unknown_reason }) =>
    unknown_reason ? `unknown: ${unknown_reason}` : joined([rate(gflops_one_thread, gflops, "GFLOP/s"), instruction], ", by ");
  const rows = [
    ...(machine.peaks ?? []).map((peak) => [peak.dtype, peakText(peak)]),
    ...(machine.bandwidths ?? []).map((level) => [level.level, rate(level.gbps_one_thread, level.gbps, "GB/s")]),
  ];
  return card({ title: "Machine", caption: joined([machine.name, machine.instruction_set]), half: true }, pairs(rows));
}
