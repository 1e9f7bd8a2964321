// The cards of a search for a faster model: what was done, speed against error, every candidate, and the kernels that gained.

const OUTCOMES = { original: "as given", best: "best", beaten: "improved on", "no-gain": "did not help", inexact: "too inexact", untimed: "not timed" };
const spellOutcome = (row) => OUTCOMES[row.outcome] ?? row.outcome;

function tuningFigures({ best, speedup, confirmed, relative_error, allowed_error, judged_samples, elapsed_us, end }, candidates) {
  const stopped = { budget: "the budget ended it", interrupted: "interrupted" }[end];
  const samples = judged_samples > 0 ? `${judged_samples} sample${judged_samples > 1 ? "s" : ""}` : "made-up inputs";
  return [
    figure("Before", spell.time(candidates[0].median_us), "the model as given"),
    best > 0 && figure("After", spell.time(candidates[best].median_us), confirmed ? "measured afresh" : "not measured afresh"),
    best > 0 ? figure("Speed-up", spellTimes(speedup), spellInterval(candidates[best]), "better") : figure("Speed-up", "none", "nothing was proven faster"),
    best > 0 && figure("Error", spellError(relative_error), `on ${samples}; ${spellError(allowed_error)} is allowed`),
    figure("Candidates", spell.whole(candidates.length - 1), joined([`in ${spell.time(elapsed_us)}`, stopped], "; ")),
  ];
}

function firstNames(names, most) {
  const listed = joined(names.slice(0, most), ", ");
  return names.length > most ? `${listed} and ${spell.whole(names.length - most)} more` : listed;
}

function tuningResultCard({ best, changes, remedies, kept_in_float, fixed_sizes, removed_inputs, saved, code }) {
  if (best === 0) return null;
  const entry = (name, text) => present(text) && element("li", element("span.tag", name), element("p", text));
  const notes = [
    (changes ?? []).map(({ key, value }) => entry(key, value)),
    entry("Steps", joined(remedies ?? [], ", ")),
    entry("Kept in float", joined(kept_in_float ?? [], ", ")),
    entry("Takes only", joined(fixed_sizes ?? [], ", ")),
    entry("Takes no value for", firstNames(removed_inputs ?? [], 8)),
    entry("Saved as", saved),
  ];
  return card({ title: "What was done" }, element("ul.notes", notes), element("pre", element("code", code)));
}

// Errors lie on a logarithmic scale, with the exact candidates in a column of their own at its left.
function paintTradeOff(pen, width, height, rows, allowed) {
  const [left, exact, bottom] = [48, 72, height - 34];
  const errors = [...rows.map((row) => row.relative_error), allowed].filter((error) => error > 0);
  const x = logAxis(Math.min(least(errors, (error) => error), 1e-3), Math.max(most(errors, (error) => error), 1e-3), exact + 28, width);
  const xOf = (error) => (error > 0 ? x.at(error) : exact);
  const [low, high] = [0.95 * least(rows, (row) => row.speedup_low ?? row.speedup), 1.05 * most(rows, (row) => row.speedup_high ?? row.speedup)];
  const yOf = (ratio) => bottom - ((bottom - 10) * (ratio - low)) / (high - low);
  pen.globalAlpha = 0.08;
  fillMark(pen, { x: xOf(allowed), y: 0, width: width - xOf(allowed), height: bottom }, theme.series[3]);
  pen.globalAlpha = 1;
  for (const error of [0, ...x.powers]) {
    line(pen, [[xOf(error), 0], [xOf(error), bottom]]);
    write(pen, spellError(Number(error.toPrecision(1))), xOf(error), bottom + 10, theme.muted, "center");
  }
  for (const tick of roundTicks(low, high, 6)) {
    line(pen, [[left, yOf(tick)], [width, yOf(tick)]]);
    write(pen, `${digits(tick)}×`, left - 6, yOf(tick), theme.muted, "right");
  }
  line(pen, [[xOf(allowed), 0], [xOf(allowed), bottom]], theme.series[3], 1.5);
  write(pen, "relative error", (left + width) / 2, height - 7, theme.muted, "center");

  const labels = [];
  const eminence = (row) => ({ best: 0, original: 1 })[row.outcome] ?? 2;
  return rows.toSorted((a, b) => eminence(a) - eminence(b) || b.speedup - a.speedup).map((row) => {
    const [centreX, centreY, radius] = [xOf(row.relative_error), yOf(row.speedup), row.outcome === "best" ? 7 : 4.5];
    const colour = theme.series.at({ best: 2, original: 0, inexact: 3 }[row.outcome] ?? -1);
    line(pen, [[centreX, yOf(row.speedup_low ?? row.speedup)], [centreX, yOf(row.speedup_high ?? row.speedup)]], colour, 1.5);
    Object.assign(pen, { fillStyle: colour }).beginPath();
    pen.arc(centreX, centreY, radius, 0, 2 * Math.PI);
    pen.fill();
    const length = pen.measureText(row.label).width;
    const from = centreX + 11 + length < width ? centreX + 11 : centreX - 11 - length;
    if (!labels.some((other) => Math.abs(other.y - centreY) < 12 && from < other.to && other.from < from + length)) {
      labels.push({ y: centreY, from, to: from + length });
      write(pen, row.label, from, centreY, eminence(row) < 2 ? theme.text : theme.muted);
    }
    const note = () => `${spellTimes(row.speedup)}, error ${spellError(row.relative_error)}: ${spellOutcome(row)}`;
    return { item: row, note, x: centreX - radius, y: centreY - radius, width: 2 * radius, height: 2 * radius, round: true };
  });
}

function tuningCards({ tuning, candidates }) {
  const items = new Items({ kernels: candidates });
  const plotted = items.all.filter((row) => row.speedup > 0 && known(row.relative_error));
  const paint = (pen, width, height) => paintTradeOff(pen, width, height, plotted, tuning.allowed_error);
  const caption = "higher is faster, with 95% intervals; the shaded side is beyond the allowed error";
  const columns = [
    textColumn("Candidate", "label"),
    numberColumn("Speed-up", "speedup", spellTimes, 96),
    numberColumn("95% interval", "speedup_low", (_, row) => spellInterval(row), 130),
    numberColumn("Error", "relative_error", (error, row) => (row.mismatch ? "differs" : spellError(error))),
    { ...textColumn("Outcome", "", 110), value: spellOutcome },
    numberColumn("First result", "first_result_us", spell.time, 110),
    numberColumn("File", "file_bytes", spell.bytes, 90),
  ];
  const reason = (row) => element("li", element("span.tag", row.label), element("p", row.failure ?? row.mismatch));
  const failed = candidates.filter((row) => row.failure || row.mismatch);
  return [
    tuningResultCard(tuning),
    plotted.length > 1 && card({ title: "Speed against error", caption }, new Chart(items, { label: "Speed against error", height: 320, paint }).element),
    tableCard({ title: "Candidates", rows: items.all, columns, items }),
    failed.length > 0 && card({ title: "Failed" }, element("ul.notes", failed.map(reason))),
    changesCard("Where the time came from", tuning.best > 0 && candidates[tuning.best].kernels),
  ];
}
