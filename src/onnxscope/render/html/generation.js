// The figures and cards of a decoder: its rate against the context, under the limit, and where each step's time goes.

const STEP_PARTS = [
  ["weights_us", "weights"],
  ["attention_us", "attention"],
  ["cache_copy_us", "copying the cache"],
  ["other_us", "the rest"],
];

const legendKey = (series, name) => element("span", element("span.swatch", { style: `background: var(--series-${series})` }), name, " ");

// `setting` is what a sweep changed, and is empty without one.
function labelledSteps({ generation = [] }) {
  const varies = (key) => generation.some((step) => step[key] !== generation[0][key]);
  return generation.map((step) => {
    const setting = joined([(varies("batch") || step.batch > 1) && `batch ${step.batch}`, varies("threads") && `threads ${step.threads}`], ", ");
    const place = step.phase === "prefill" ? `prompt of ${spell.whole(step.context)}` : `context ${spell.whole(step.context)}`;
    return { ...step, setting, label: joined([place, setting], ", ") };
  });
}

function decoderFigures(report) {
  const { decoder, machine } = report;
  const steps = labelledSteps(report);
  const [prompt, first] = ["prefill", "decode"].map((phase) => steps.find((step) => step.phase === phase));
  if (!prompt || !first) return null;
  const rate = (name, step) =>
    decoder.estimated
      ? figure(name, `≤ ${spell.number(step.limit_tokens_per_s)} tokens/s`, `${step.label}, bound by ${step.bound}`)
      : figure(name, `${spell.number(step.tokens_per_s)} tokens/s`, `${step.label}, ${spell.percent(step.limit_fraction)} of the limit`);
  const needed = most(steps, (step) => step.memory_bytes);
  const fit = known(machine?.memory_bytes) ? `${needed > machine.memory_bytes ? "does not fit" : "fits"} into ${spell.bytes(machine.memory_bytes)}` : "the machine's is unknown";
  return [
    rate("Decode", first),
    rate("Prefill", prompt),
    figure("First token", spell.time(prompt.first_token_us), prompt.label),
    figure("Cache", spell.bytes(decoder.cache_bytes_per_token), joined(["a token", decoder.fixed_cache_bytes > 0 && `${spell.bytes(decoder.fixed_cache_bytes)} fixed`], ", and ")),
    decoder.estimated ? figure("Least memory", spell.bytes(needed), fit) : figure("Peak resident memory", spell.bytes(decoder.process_peak_bytes), `${spell.bytes(decoder.peak_resident_bytes)} for this model`),
  ];
}

function paintRates(pen, width, height, series) {
  const steps = series.flat();
  const [left, right, top, bottom] = [48, width - 24, 12, height - 34];
  const [longest, fastest] = [most(steps, (step) => step.context), 1.08 * most(steps, (step) => Math.max(step.tokens_per_s ?? 0, step.limit_tokens_per_s ?? 0))];
  const [xOf, yOf] = [(context) => left + ((right - left) * context) / longest, (rate) => bottom - ((bottom - top) * rate) / fastest];
  for (const tick of roundTicks(0, fastest, 5)) {
    line(pen, [[left, yOf(tick)], [right, yOf(tick)]]);
    write(pen, spell.count(tick), left - 8, yOf(tick), theme.muted, "right");
  }
  for (const tick of roundTicks(0, longest, width / 110)) write(pen, spell.whole(tick), xOf(tick), bottom + 11, theme.muted, "center");
  write(pen, "tokens in the cache", (left + right) / 2, height - 7, theme.muted, "center");

  const plot = (members, colour, key, isLimit) => {
    const shown = members.filter((step) => known(step[key]));
    pen.setLineDash(isLimit ? [6, 5] : []);
    line(pen, shown.map((step) => [xOf(step.context), yOf(step[key])]), colour, isLimit ? 1.5 : 2.5);
    pen.setLineDash([]);
    return shown.map((step) => {
      const [x, y] = [xOf(step.context), yOf(step[key])];
      Object.assign(pen, { fillStyle: isLimit ? theme.card : colour, strokeStyle: colour, lineWidth: 1.5 }).beginPath();
      pen.arc(x, y, 4, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
      return { node: step, x: x - 5, y: y - 5, width: 10, height: 10, note: () => `${isLimit ? "at most " : ""}${digits(step[key])} tokens/s` };
    });
  };
  return series.flatMap((members, index) => {
    const colour = theme.series[index % theme.series.length];
    return [...plot(members, colour, "limit_tokens_per_s", true), ...plot(members, colour, "tokens_per_s", false)];
  });
}

function ratesCard(steps) {
  const series = [...groupBy(steps.filter((step) => step.phase === "decode"), (step) => step.setting).values()];
  if (series.length === 0) return null;
  const keys = series.length > 1 && series.map(([step], index) => legendKey(index % theme.series.length, step.setting));
  const paint = (pen, width, height) => paintRates(pen, width, height, series);
  const chart = new Chart(new Items({}), { label: "Tokens a second against the context", height: 280, paint });
  return card({ title: "Rate against context", caption: ["tokens a second; dashed is the machine's limit ", keys], half: known(steps[0].other_us) }, chart.element);
}

function splitCard(steps) {
  const rows = steps.filter((step) => known(step.other_us));
  if (rows.length === 0) return null;
  const paint = (pen, width, height) => {
    const [left, pitch] = [Math.min(170, width / 3), Math.min(height / rows.length, 64)];
    const span = width - left - 64;
    return rows.flatMap((step, index) => {
      const [middle, thickness] = [(index + 0.5) * pitch, 0.5 * pitch];
      writeWithin(pen, step.label, 0, middle, left - 8, theme.text);
      write(pen, spell.time(step.median_us), width, middle, theme.muted, "right");
      let x = left;
      const marks = STEP_PARTS.map(([key, name], series) => {
        const share = step[key] / step.median_us;
        const mark = { node: step, x, y: middle - thickness / 2, width: span * share, height: thickness, note: () => `${name}: ${spell.time(step[key])}, ${spell.percent(share)}` };
        fillMark(pen, mark, key === "other_us" ? theme.series.at(-1) : theme.series[series]);
        x += mark.width;
        return mark;
      });
      const limit = left + span * Math.min(step.limit_fraction ?? NaN, 1);
      line(pen, [[limit, middle - 0.7 * thickness], [limit, middle + 0.7 * thickness]], theme.text, 2);
      return marks;
    });
  };
  const keys = STEP_PARTS.map(([key, name], series) => legendKey(key === "other_us" ? theme.series.length - 1 : series, name));
  const chart = new Chart(new Items({}), { label: "The parts of each step", height: Math.max(280, 24 * rows.length), paint });
  return card({ title: "A step's time", caption: [keys, "| the limit"], half: true }, chart.element);
}

function generationCards(report) {
  const steps = labelledSteps(report);
  const columns = [
    textColumn("Step", "label"),
    numberColumn("Time", "median_us", spell.time),
    numberColumn("Tokens/s", "tokens_per_s", spell.number, 94),
    numberColumn("Limit", "limit_tokens_per_s", spell.number),
    numberColumn("Of limit", "limit_fraction", spell.percent),
    textColumn("Bound", "bound", 84),
    numberColumn("Weights read", "weight_bytes", spell.bytes, 120),
    numberColumn("Cache", "kv_cache_bytes", spell.bytes, 94),
    numberColumn("Least memory", "memory_bytes", spell.bytes, 124),
  ];
  const kernelColumns = [
    textColumn("Kernel", "name"),
    textColumn("Operator", "op_type", 190),
    textColumn("Part", "part", 104),
    numberColumn("Count", "count", spell.whole, 76),
    numberColumn("Time", "median_us", spell.time),
    numberColumn("Share", "share", spell.percent, 72),
    numberColumn("MACs", "macs", spell.count),
    numberColumn("Weights", "weight_bytes", spell.bytes, 94),
  ];
  const kernels = steps.map((step) => tableCard({ title: `Kernels: ${step.label}`, caption: "repeated layers summed", rows: step.kernels, columns: kernelColumns }));
  return [ratesCard(steps), splitCard(steps), tableCard({ title: "Steps", rows: steps, columns }), kernels];
}
