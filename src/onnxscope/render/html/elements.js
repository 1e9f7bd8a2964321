// Builds the page's elements, and spells its numbers. Text from the report only ever becomes a text node.

const known = (value) => value !== null && value !== undefined;
const present = (part) => known(part) && part !== false && part !== "";
const joined = (parts, separator = " · ") => parts.filter(present).join(separator);
const sum = (items, measure) => items.reduce((total, item) => total + (measure(item) ?? 0), 0);
const most = (items, measure) => items.reduce((best, item) => Math.max(best, measure(item) ?? -Infinity), -Infinity);
const least = (items, measure) => -most(items, (item) => -(measure(item) ?? Infinity));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// element("td.number", {title: "…", onclick: …}, "text", child, [more children])
function element(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  for (const part of parts.flat(Infinity).filter(present)) {
    if (part.constructor !== Object) {
      made.append(part);
      continue;
    }
    for (const [name, value] of Object.entries(part)) {
      if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
      else if (known(value)) made.setAttribute(name, value);
    }
  }
  return made;
}

function card({ title, caption, controls, half }, ...contents) {
  const header = element("header", element("h2", title), element("span.muted", caption), controls);
  return element(half ? "section.card.half" : "section.card", { "aria-label": title }, header, contents);
}

// Rows of a name and a value, without those whose value is unknown.
function pairs(rows) {
  const shown = rows.filter(([, value]) => present(value) && value !== UNKNOWN);
  return shown.length > 0 && element("dl.pairs", shown.map(([name, value]) => [element("dt", name), element("dd", value)]));
}

const UNKNOWN = "–";
const orUnknown = (spell) => (value) => (known(value) ? spell(value) : UNKNOWN);
const digits = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

function scaled(step, units) {
  return orUnknown((value) => {
    let unit = 0;
    for (; Math.abs(value) >= 999.5 && unit < units.length - 1; ++unit) value /= step;
    return joined([digits(value), units[unit]], " ");
  });
}

const spell = {
  text: (value) => value ?? "",
  whole: orUnknown((value) => value.toLocaleString("en")),
  number: orUnknown(digits),
  count: scaled(1000, ["", "k", "M", "G", "T", "P"]),
  bytes: scaled(1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  time: scaled(1000, ["µs", "ms", "s"]),
  percent: orUnknown((value) => `${(100 * value).toFixed(1)}%`),
  change: orUnknown((value) => `${value > 0 ? "+" : ""}${(100 * value).toFixed(1)}%`),
  tensor: (value) => `${value.dtype || "?"}[${value.shape?.join("×") ?? "?"}]`,
  fileName: (path) => path?.split(/[\\/]/).pop(),
};
