// The cards of compare --layers: where the candidates part, and each layer's error along the graph, above its time.

const LAYERS = { gutter: 64, errorHeight: 190, gap: 26, timeHeight: 80, leastPower: -8 };

function layerNotesCard({ layers, tensors }, items) {
  const notes = [
    ["They part", layers.first_parting, (row) => row.mismatch ?? `by ${spellError(row.relative_error)}, with an own error of ${spellError(row.own_error)}`],
    ["Worst", layers.worst, (row) => row.own_mismatch ?? `its own error is ${spellError(row.own_error)}`],
    ["First NaN", layers.first_nan, (row) => row.mismatch ?? "on both sides"],
    ["First infinity", layers.first_infinity, (row) => row.mismatch ?? "on both sides"],
    ["float16 overflows", layers.first_overflow, (row) => row.mismatch],
  ];
  const entry = ([name, position, remark]) => {
    const row = tensors[position];
    const link = element("button", { onclick: () => items.select(row) }, row.label);
    return element("li", element("span.tag", name), element("p", link, " ", joined([row.op_type, remark(row)], ": ")));
  };
  const agree = !known(layers.first_parting) && element("li", element("span.tag", "They agree"), element("p", `within ${spellError(layers.threshold)} everywhere`));
  return card({ title: "Where they part" }, element("ul.notes", agree, notes.filter(([, position]) => known(position)).map(entry)));
}

// Errors lie on a logarithmic scale, with zero at the bottom and a mismatch at the top.
function paintLayerErrors(pen, width, rows, slot) {
  const powers = rows.flatMap((row) => [row.relative_error, row.own_error]).filter((error) => error > 0).map(Math.log10);
  const high = Math.ceil(Math.max(most(powers, (power) => power), LAYERS.leastPower + 1));
  const low = clamp(Math.floor(least(powers, (power) => power) - 0.2), LAYERS.leastPower, high - 1);
  const [top, bottom] = [10, LAYERS.errorHeight];
  const yOf = (error, mismatch) => (mismatch ? top : bottom - (bottom - top) * clamp((Math.log10(error ?? 0) - low) / (high - low), 0, 1));
  for (let power = low; power <= high; ++power) {
    line(pen, [[LAYERS.gutter, yOf(10 ** power)], [width, yOf(10 ** power)]]);
    write(pen, spellError(Number(`1e${power}`)), LAYERS.gutter - 8, yOf(10 ** power), theme.muted, "right");
  }
  for (const row of rows) {
    const y = yOf(row.own_error, row.own_mismatch);
    fillMark(pen, { ...slot(row), y, height: bottom - y }, theme.series[0]);
  }
  line(pen, rows.map((row) => [slot(row).x + slot(row).width / 2, yOf(row.relative_error, row.mismatch)]), theme.series[1], 2);
}

function paintLayerTimes(pen, width, rows, slot) {
  const bottom = LAYERS.errorHeight + LAYERS.gap + LAYERS.timeHeight;
  const longest = most(rows, (row) => Math.max(row.reference_us ?? 0, row.candidate_us ?? 0));
  if (!(longest > 0)) return;
  const heightOf = (time) => (LAYERS.timeHeight * (time ?? 0)) / longest;
  for (const tick of roundTicks(0, longest, 3)) {
    line(pen, [[LAYERS.gutter, bottom - heightOf(tick)], [width, bottom - heightOf(tick)]]);
    write(pen, spell.time(tick), LAYERS.gutter - 8, bottom - heightOf(tick), theme.muted, "right");
  }
  for (const row of rows) {
    const { x, width: whole } = slot(row);
    [row.reference_us, row.candidate_us].forEach((time, side) => {
      const bar = { x: x + (side * whole) / 2, width: whole / 2, y: bottom - heightOf(time), height: heightOf(time) };
      fillMark(pen, bar, side ? theme.series[2] : theme.series.at(-1));
    });
  }
}

function layersChartCard(items) {
  const paint = (pen, width, height) => {
    const step = (width - LAYERS.gutter) / items.all.length;
    const slot = (row) => ({ x: LAYERS.gutter + row.position * step, width: step > 4 ? 0.8 * step : step });
    paintLayerErrors(pen, width, items.all, slot);
    paintLayerTimes(pen, width, items.all, slot);
    const note = (row) => `own error ${spellError(row.own_error)}, accumulated ${spellError(row.relative_error)}`;
    return items.all.map((row) => ({ ...slot(row), y: 2, height: height - 4, item: row, note: () => note(row) }));
  };
  const key = (series, name) => element("span", element("span.swatch", { style: `background: var(--series-${series})` }), name, " ");
  const caption = ["in graph order: ", key(0, "own error"), key(1, "accumulated error"), key(theme.series.length - 1, "the reference's time"), key(2, "the candidate's")];
  const height = LAYERS.errorHeight + LAYERS.gap + LAYERS.timeHeight + 8;
  return card({ title: "Error along the graph", caption }, new Chart(items, { label: "Errors and times of the layers", height, paint }).element);
}

function layersCards(report) {
  if (!report.tensors?.length) return null;
  const items = new Items({ kernels: report.tensors });
  const orMismatch = (key) => (error, row) => (row[key] ? "differs" : spellError(error));
  const columns = [
    textColumn("Layer", "label"),
    textColumn("Operator", "op_type", 130),
    textColumn("Tensor", "name"),
    numberColumn("Own error", "own_error", orMismatch("own_mismatch"), 100),
    numberColumn("Accumulated", "relative_error", orMismatch("mismatch"), 116),
    numberColumn("Reference", "reference_us", spell.time, 100),
    numberColumn("Candidate", "candidate_us", spell.time, 100),
    textColumn("Holds", "anomaly", 130),
  ];
  return [layerNotesCard(report, items), layersChartCard(items), tableCard({ title: "Layers", rows: items.all, columns, items })];
}
