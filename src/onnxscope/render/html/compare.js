// The cards of a comparison: the candidates as a chart and as a table, their outputs' errors, and their kernels.

const spellTimes = orUnknown((ratio) => `${ratio.toFixed(ratio < 10 ? 2 : 1)}×`);
const spellError = orUnknown((error) => (error > 0 && error < 1e-4 ? error.toExponential(1) : error && `${digits(100 * error)}%`));
const spellInterval = (row) => (known(row.speedup_low) && !row.reference ? `${spellTimes(row.speedup_low)} to ${spellTimes(row.speedup_high)}` : UNKNOWN);
const verdictOf = (row) => (row.failure ? "failed" : row.reference ? "reference" : spellVerdict(row.verdict));

function labelled({ candidates, comparison }) {
  const place = (row) => known(row.sweep_value) && `${comparison.sweep_parameter}=${row.sweep_value}`;
  return (candidates ?? []).map((row) => ({ ...row, label: joined([row.label, place(row)], " at ") }));
}

// Twice as fast and half as fast lie equally far from the reference.
function speedupAxis(rows) {
  const low = Math.min(least(rows, (row) => row.speedup_low ?? row.speedup), 0.95);
  const high = Math.max(most(rows, (row) => row.speedup_high ?? row.speedup), 1.05);
  const [from, span] = [Math.log(low), Math.log(high / low)];
  const place = (ratio) => 4 + (92 * (Math.log(ratio) - from)) / span;
  const doublings = roundTicks(Math.log2(low), Math.log2(high), Math.min(Math.log2(high / low), 6));
  const ticks = high / low > 4 ? doublings.map((power) => 2 ** power) : roundTicks(low, high, 6);
  return { place, ticks: ticks.filter((tick) => tick > 0) };
}

function speedupCard(rows) {
  if (!rows.some((row) => row.speedup > 0)) return null;
  const { place, ticks } = speedupAxis(rows.filter((row) => row.speedup > 0));
  const at = (selector, ratio, ...rest) => element(selector, { style: `left: ${place(ratio)}%` }, rest);
  const track = (row) => {
    if (!(row.speedup > 0)) return element("span.muted", row.failure ?? "the reference could not run");
    const [from, to] = [row.speedup_low ?? row.speedup, row.speedup_high ?? row.speedup].map(place);
    const range = element("div.range", { style: `left: ${from}%; width: ${to - from}%` });
    const description = { role: "img", "aria-label": `${spellTimes(row.speedup)}, ${spellInterval(row)}`, title: spellInterval(row) };
    const marks = element("div", { class: row.verdict }, range, at("div.point", row.speedup));
    return element("div.track", description, ticks.map((tick) => at("div.rule", tick)), at("div.rule.even", 1), marks);
  };
  const line = (row) => [element("span", row.label), track(row), element("b.number", spellTimes(row.speedup))];
  const axis = element("div.track.axis", ticks.map((tick) => at("span.muted", tick, `${digits(tick)}×`)));
  const caption = "against the reference, with its 95% interval; further right is faster";
  return card({ title: "Speed-up", caption }, element("div.speedups", rows.map(line), element("span"), axis));
}

function candidatesCard(rows) {
  const columns = [
    textColumn("Candidate", "label"),
    numberColumn("Median", "median_us", spell.time),
    numberColumn("Speed-up", "speedup", spellTimes, 96),
    numberColumn("95% interval", "speedup_low", (_, row) => spellInterval(row), 130),
    { ...textColumn("Verdict", "", 96), value: verdictOf, cell: (row, text) => element("span", { class: row.verdict }, text) },
    numberColumn("Error", "relative_error", (error, row) => (row.mismatch ? "differs" : spellError(error))),
    numberColumn("First result", "first_result_us", spell.time, 110),
    numberColumn("Memory", "peak_resident_bytes", spell.bytes, 90),
    numberColumn("File", "file_bytes", spell.bytes, 90),
  ];
  return tableCard({ title: "Candidates", rows, columns });
}

function objectionsCard(rows) {
  const entry = (row) => element("li", element("span.tag", row.label), element("p", row.failure ?? row.objection));
  const rejected = rows.filter((row) => row.objection);
  return rejected.length > 0 && card({ title: "Rejected" }, element("ul.notes", rejected.map(entry)));
}

function outputsCard(rows) {
  const columns = [
    textColumn("Candidate", "label"),
    textColumn("Output", "name"),
    numberColumn("Error", "relative_error", spellError),
    numberColumn("Max abs", "max_abs_error", spell.number, 100),
    numberColumn("SQNR, dB", "sqnr_db", spell.number, 100),
    numberColumn("Cosine", "cosine", orUnknown((cosine) => cosine.toFixed(5))),
    numberColumn("Same top-1", "top1_agreement", spell.percent, 110),
    textColumn("Mismatch", "mismatch"),
  ];
  const outputs = rows.filter((row) => !row.reference).flatMap(({ label, outputs }) => (outputs ?? []).map((output) => ({ ...output, label })));
  return tableCard({ title: "Outputs", caption: "against the reference's, over all samples", rows: outputs, columns });
}

function comparisonCards(report) {
  const rows = labelled(report);
  const kernels = rows.map((row) => changesCard(`Kernels: from the reference to ${row.label}`, row.kernels));
  return [objectionsCard(rows), speedupCard(rows), candidatesCard(rows), outputsCard(rows), layersCards(report), kernels];
}

function comparisonSetting({ host, samples, rounds, disturbed_rounds }, candidates = []) {
  const distinct = (spelling) => joined([...new Set(candidates.filter((row) => !row.failure).map(spelling))], ", ");
  const [engines, threads] = [distinct((row) => joined([row.engine, row.engine_version], " ")), distinct((row) => row.threads)];
  const inputs = samples > 0 ? `${samples} sample${samples > 1 ? "s" : ""}` : "made-up inputs";
  return joined([engines, threads && `${threads} thread${threads === "1" ? "" : "s"}`, host, inputs, `${rounds} rounds${disturbed_rounds > 0 ? `, ${disturbed_rounds} disturbed` : ""}`]);
}
