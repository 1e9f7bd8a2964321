// A canvas whose marks can be hovered, clicked and stepped through. `paint(pen, width, height)` draws it and returns the
// marks, as {item, x, y, width, height, note(), round?}. The selection is drawn on a second canvas, so moving it is cheap.

const tooltip = element("div.tooltip", { hidden: "" });

class Chart {
  constructor(items, { label, height, paint }) {
    Object.assign(this, { items, paint, marks: [], picture: element("canvas"), overlay: element("canvas") });
    this.element = element("div.chart", this.picture, this.overlay, {
      style: `height: ${height}px`,
      tabindex: 0,
      role: "application",
      "aria-label": `${label}. The arrow keys move the selection.`,
      onclick: (event) => this.markAt(event)?.item && items.select(this.markAt(event).item),
      onpointermove: (event) => this.hover(event),
      onpointerleave: () => (tooltip.hidden = true),
      onkeydown: (event) => items.step(event, [...new Set(this.marks.map((mark) => mark.item).filter(known))]),
    });
    new ResizeObserver(() => this.draw()).observe(this.element);
    theme.listeners.push(() => this.draw());
    items.listeners.push(() => this.drawSelection());
  }

  blankPen(canvas) {
    canvas.width = this.element.clientWidth * devicePixelRatio;
    canvas.height = this.element.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(pen, { font: `11px ${theme.font}`, textBaseline: "middle" });
  }

  draw() {
    this.marks = this.paint(this.blankPen(this.picture), this.element.clientWidth, this.element.clientHeight);
    this.drawSelection();
  }

  drawSelection() {
    const chosen = this.marks.filter((mark) => mark.item && mark.item === this.items.selected);
    const pen = Object.assign(this.blankPen(this.overlay), { strokeStyle: theme.text, lineWidth: 2 });
    for (const { x, y, width, height, round } of chosen) pen.roundRect(x, y, width, height, round ? width : 2);
    pen.stroke();
    this.element.dataset.selected = chosen[0]?.item.position ?? "";
  }

  // A mark under the pointer, or failing that, one just beside it.
  markAt(event) {
    const origin = this.element.getBoundingClientRect();
    const [x, y] = [event.clientX - origin.left, event.clientY - origin.top];
    const within = (slack) => (mark) =>
      Math.abs(x - mark.x - mark.width / 2) <= mark.width / 2 + slack &&
      Math.abs(y - mark.y - mark.height / 2) <= mark.height / 2 + slack;
    return this.marks.findLast(within(0)) ?? this.marks.findLast(within(3));
  }

  hover(event) {
    const mark = this.markAt(event);
    this.element.style.cursor = mark?.item ? "pointer" : "";
    tooltip.hidden = !mark;
    if (!mark) return;
    const subject = mark.item ?? mark.node;
    tooltip.replaceChildren(element("b", subject.label ?? subject.name), element("p", joined([subject.op_type, mark.note()])));
    tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - 380)}px`;
    tooltip.style.top = `${clamp(event.clientY + 16, 0, innerHeight - 70)}px`;
  }
}

function write(pen, text, x, y, colour = theme.muted, align = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign: align }).fillText(text, x, y);
}

// Keeps the end of the text, which tells a node from its neighbours.
function writeWithin(pen, text, x, y, width, colour) {
  const full = pen.measureText(text).width;
  const kept = Math.floor((text.length * width) / full) - 3;
  if (full <= width) write(pen, text, x, y, colour);
  else if (kept >= 4) write(pen, `…${text.slice(-kept)}`, x, y, colour);
}

function line(pen, points, colour = theme.line, width = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function fillMark(pen, mark, colour) {
  pen.fillStyle = colour;
  pen.fillRect(mark.x, mark.y, mark.width, mark.height);
}

// About `count` round numbers from `low` to `high`.
function roundTicks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1);
  if (!(rough > 0)) return [];
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}
