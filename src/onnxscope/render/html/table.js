// A table to sort and search. Only the rows in view exist as elements, so its length does not matter.
//
// A column is {name, value(row), spell?, cell?(row), width?, numeric?}. One that no row has a value for is left out.

const TABLE = { rowHeight: 29, rowsDrawn: 40, spareRows: 10, freeWidth: 210 };

const textColumn = (name, key, width) => ({ name, width, value: (row) => row[key], spell: spell.text });
const numberColumn = (name, key, spell, width = 84) => ({ name, width, spell, numeric: true, value: (row) => row[key] });

class Table {
  // With `items`, the rows are items, and follow its selection.
  constructor({ title, rows, columns, items, searchText }) {
    Object.assign(this, { rows, items, shown: rows, order: null, body: element("tbody") });
    this.columns = columns.filter((column) => rows.some((row) => present(column.value(row))));
    this.textOf = searchText ?? ((row) => this.columns.map((column) => column.value(row)).join(" "));
    this.headings = this.columns.map((column) => this.heading(column));
    this.count = element("span");
    this.search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${title}`, oninput: () => this.arrange() });
    const style = `min-width: ${sum(this.columns, (column) => column.width ?? TABLE.freeWidth)}px`;
    const table = element("table", { style, role: items && "grid" }, element("thead", element("tr", this.headings)), this.body);
    this.scroller = element("div.scroller", table, {
      tabindex: 0,
      onscroll: () => this.draw(),
      onkeydown: (event) => items?.step(event, this.shown),
    });
    items?.listeners.push((item) => this.reveal(item));
    this.arrange();
  }

  heading(column) {
    const sort = () => {
      const sign = this.order?.column === column ? -this.order.sign : column.numeric ? -1 : 1;
      this.order = { column, sign };
      this.headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      this.arrange();
    };
    const style = column.width && `width: ${column.width}px`;
    const heading = element(column.numeric ? "th.number" : "th", { style, scope: "col" }, element("button", { onclick: sort }, column.name));
    return heading;
  }

  arrange() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(present);
    this.shown = this.rows.filter((row) => words.every((word) => this.textOf(row).toLowerCase().includes(word)));
    if (this.order) {
      const { column, sign } = this.order;
      const compare = column.numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
      this.shown.sort((first, second) => {
        const [a, b] = [column.value(first), column.value(second)];
        return known(a) && known(b) ? sign * compare(a, b) : known(b) - known(a);
      });
    }
    this.count.textContent = joined([words.length > 0 && spell.whole(this.shown.length), spell.whole(this.rows.length)], " of ");
    this.scroller.scrollTop = 0;
    this.draw();
  }

  reveal(item) {
    const top = this.shown.indexOf(item) * TABLE.rowHeight;
    const { scrollTop, clientHeight } = this.scroller;
    if (top >= 0) this.scroller.scrollTop = clamp(scrollTop, top + 2 * TABLE.rowHeight - clientHeight, top);
    this.draw();
  }

  draw() {
    const first = Math.max(Math.floor(this.scroller.scrollTop / TABLE.rowHeight) - TABLE.spareRows, 0);
    const drawn = this.shown.slice(first, first + TABLE.rowsDrawn);
    const gap = (rows) => (rows > 0 ? [element("tr", { style: `height: ${rows * TABLE.rowHeight}px`, "aria-hidden": true })] : []);
    this.body.replaceChildren(...gap(first), ...drawn.map((row) => this.row(row)), ...gap(this.shown.length - first - drawn.length));
  }

  row(row) {
    const cells = this.columns.map((column) => {
      const text = column.spell(column.value(row), row);
      return element(column.numeric ? "td.number" : "td", { title: column.numeric ? null : text }, column.cell?.(row, text) ?? text);
    });
    const selectable = this.items && { "aria-selected": row === this.items.selected, onclick: () => this.items.select(row) };
    return element("tr", selectable, cells);
  }
}

function tableCard(options) {
  if (!options.rows?.length) return null;
  const table = new Table(options);
  const controls = options.rows.length > 10 && table.search;
  return card({ ...options, caption: [table.count, options.caption && ` · ${options.caption}`], controls }, table.scroller);
}

function itemsCard(items) {
  const nodeText = (id) => `${items.nodes[id]?.name} ${items.nodes[id]?.op_type}`;
  const searchText = (item) => joined([item.label, item.name, item.op_type, items.classes.get(item.module), item.role, item.bound, item.provider, ...(item.nodes ?? []).map(nodeText)]);
  const marked = (time, item) => (item.too_short || item.time_source === "launch" ? "~" : "") + spell.time(time);
  const timedColumns = [
    numberColumn("Time", "median_us", marked),
    numberColumn("Share", "share", spell.percent, 72),
    numberColumn("MACs", "macs", spell.count, 76),
    numberColumn("GFLOP/s", "gflops", spell.number, 92),
    numberColumn("GB/s", "gbps", spell.number, 66),
    numberColumn("Of roof", "roof_fraction", spell.percent),
  ];
  const countedColumns = [
    { name: "Output", width: 190, value: (node) => node.outputs?.[0] && spell.tensor(node.outputs[0]), spell: spell.text },
    numberColumn("MACs", "macs", spell.count),
    numberColumn("FLOPs", "flops", spell.count),
    numberColumn("Params", "params", spell.count),
    numberColumn("Bytes", "bytes", spell.bytes),
  ];
  const columns = [
    textColumn("Name", "label"),
    { ...textColumn("Operator", "op_type", 150), cell: (item, text) => [items.swatch(item), text] },
    ...(items.timed ? timedColumns : countedColumns),
  ];
  const caption = items.timed && "times are medians for one run; ~ marks those too short to trust, and launch times";
  return tableCard({ title: items.timed ? "Kernels" : "Nodes", caption, rows: items.ranked, columns, items, searchText });
}
