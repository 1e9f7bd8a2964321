// The things that the views show and select: the report's kernels, or its nodes where nothing was run.

const MEASURES = [
  { key: "median_us", name: "time", spell: spell.time },
  { key: "flops", name: "FLOPs", spell: spell.count },
  { key: "params", name: "parameters", spell: spell.count },
  { key: "bytes", name: "bytes moved", spell: spell.bytes },
];

// Colours come from the style sheet, so that canvases follow the theme.
const theme = {
  listeners: [],
  set(name) {
    document.documentElement.dataset.theme = name;
    const style = getComputedStyle(document.body);
    for (const role of ["card", "text", "muted", "line", "shade", "accent", "on-series"]) {
      this[role] = style.getPropertyValue(`--${role}`).trim();
    }
    this.series = style.getPropertyValue("--series").trim().split(/\s+/);
    this.series.forEach((colour, index) => document.body.style.setProperty(`--series-${index}`, colour));
    this.font = style.fontFamily;
    this.name = name;
    this.listeners.forEach((listener) => listener());
  },
};

class Items {
  constructor(report) {
    this.nodes = report.nodes ?? [];
    this.classes = new Map((report.modules ?? []).map(({ name, class_name }) => [name, class_name]));
    this.timed = report.kernels?.length > 0;
    this.all = this.timed ? report.kernels : this.nodes.map((node) => ({ ...node, nodes: [node.id] }));
    this.ofNode = new Map();
    this.all.forEach((item, position) => {
      item.position = position;
      item.label ||= item.name || item.outputs?.[0]?.name || `${item.op_type}#${item.id ?? position}`;
      for (const id of item.nodes ?? []) if (!this.ofNode.has(id)) this.ofNode.set(id, item);
    });

    this.measures = MEASURES.filter(({ key }) => this.all.some((item) => item[key] > 0));
    this.measure = this.measures[0] ?? MEASURES[0];
    const weight = (item) => item[this.measure.key];
    this.ranked = this.all.slice().sort((a, b) => (weight(b) ?? 0) - (weight(a) ?? 0));
    this.operators = [...groupBy(this.all, (item) => item.op_type)]
      .map(([name, members]) => ({ name, count: members.length, weight: sum(members, weight) }))
      .sort((a, b) => b.weight - a.weight || b.count - a.count);
    this.rankOfOperator = new Map(this.operators.map(({ name }, rank) => [name, rank]));

    this.selected = null;
    this.listeners = [];
  }

  // The dearest operators get a colour each, and the rest share the last.
  series(operator) {
    return Math.min(this.rankOfOperator.get(operator), theme.series.length - 1);
  }

  colour(item) {
    return theme.series[this.series(item.op_type)];
  }

  swatch(item) {
    return element("span.swatch", { style: `background: var(--series-${this.series(item.op_type)})` });
  }

  select(item) {
    this.selected = item;
    this.listeners.forEach((listener) => listener(item));
  }

  // Moves the selection through `order` for an arrow, page, Home or End key.
  step(event, order) {
    const moves = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, PageDown: 15, PageUp: -15 };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    if (!move || order.length === 0) return;
    event.preventDefault();
    this.select(order[clamp(order.indexOf(this.selected) + move, 0, order.length - 1)]);
  }
}
