// Items as nested boxes, by module. A model without name scopes is grouped by operator instead.

const TREEMAP_HEADING = 17;

function moduleTree(name, members, scopesOf, weightOf, depth = 0) {
  const children = [...groupBy(members, (item) => scopesOf(item)[depth])].flatMap(([scope, inside]) =>
    known(scope) && depth < 32
      ? [moduleTree(scope, inside, scopesOf, weightOf, depth + 1)]
      : inside.map((item) => ({ item, weight: weightOf(item) })),
  );
  const [only] = children;
  if (children.length === 1) return { ...only, name: joined([name, only.name], "/") };
  children.sort((a, b) => b.weight - a.weight);
  return { name, children, weight: sum(children, (child) => child.weight) };
}

// Fills the box with strips along its shorter side, each as long as keeps its boxes nearest to squares.
function* squarify(children, { x, y, width, height }) {
  let remaining = sum(children, (child) => child.weight);
  for (let first = 0; first < children.length && width > 0 && height > 0; ) {
    const [side, across] = [Math.min(width, height), Math.max(width, height)];
    let [end, weight, best] = [first, 0, Infinity];
    for (; end < children.length; ++end) {
      const grown = weight + children[end].weight;
      const aspect = (child) => (side * child.weight * remaining) / (across * grown * grown);
      const worst = Math.max(aspect(children[first]), 1 / aspect(children[end]));
      if (worst > best) break;
      [weight, best] = [grown, worst];
    }
    const [thickness, upright] = [(across * weight) / remaining, width >= height];
    for (let offset = 0; first < end; ++first) {
      const length = (side * children[first].weight) / weight;
      yield [
        children[first],
        upright
          ? { x, y: y + offset, width: thickness, height: length }
          : { x: x + offset, y, width: length, height: thickness },
      ];
      offset += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    remaining -= weight;
  }
}

function inset({ x, y, width, height }, margin, top = margin) {
  return { x: x + margin, y: y + top, width: width - 2 * margin, height: height - margin - top };
}

function paintTreemap(pen, whole, items, measure) {
  const members = items.all.filter((item) => item[measure.key] > 0);
  const scoped = members.some((item) => item.module);
  const scopesOf = (item) => (scoped ? (item.module ?? "").split("/").filter(present) : [item.op_type]);
  const root = moduleTree("", members, scopesOf, (item) => item[measure.key]);
  const amount = (tree) => `${measure.spell(tree.weight)} · ${spell.percent(tree.weight / root.weight)}`;
  const marks = [];

  function paintItem(tree, outer) {
    const box = inset(outer, Math.min(0.5, outer.width / 6, outer.height / 6));
    marks.push({ ...box, item: tree.item, note: () => amount(tree) });
    fillMark(pen, box, items.colour(tree.item));
    if (box.width < 40) return;
    // The colour tells the operator already. One that is alone in its module goes by that.
    const ownName = tree.item.label.split("/").findLast((part) => part && part !== tree.item.op_type) ?? tree.item.label;
    const name = (scoped && tree.name) || ownName;
    [name, measure.spell(tree.weight)].forEach((text, row) => {
      if (box.height < 18 + 14 * row) return;
      writeWithin(pen, text, box.x + 4, box.y + 10 + 14 * row, box.width - 8, theme["on-series"]);
    });
  }

  function paintModule(tree, outer, depth) {
    if (tree.item) return paintItem(tree, outer);
    let box = outer;
    if (depth > 0 && box.width > 70 && box.height > 70) {
      fillMark(pen, inset(box, 1), depth % 2 ? theme.shade : theme.line);
      const share = box.width > 130 && spell.percent(tree.weight / root.weight);
      writeWithin(pen, joined([tree.name, share]), box.x + 5, box.y + 10, box.width - 10, theme.text);
      box = inset(box, 3, TREEMAP_HEADING + 1);
    }
    for (const [child, part] of squarify(tree.children, box)) paintModule(child, part, depth + 1);
  }

  paintModule(root, whole, 0);
  return marks;
}

function treemapCard(items) {
  if (items.measures.length === 0) return null;
  const options = items.measures.map(({ name }) => element("option", name));
  const controls = element("select", { "aria-label": "Size boxes by", onchange: () => chart.draw() }, options);
  const paint = (pen, width, height) =>
    paintTreemap(pen, { x: 0, y: 0, width, height }, items, items.measures[controls.selectedIndex]);
  const chart = new Chart(items, { label: "Treemap", height: 380, paint });
  const title = items.timed ? "Where the time goes" : "Where the cost is";
  const caption = items.all.some((item) => item.module) ? "by module, coloured by operator" : "by operator";
  return card({ title, caption, controls }, chart.element);
}

function operatorsCard(items) {
  const ROWS = 10;
  const total = sum(items.operators, (operator) => operator.weight);
  if (!(total > 0)) return null;
  const [shown, rest] = [items.operators.slice(0, ROWS), items.operators.slice(ROWS)];
  if (rest.length > 0) {
    shown.push({ name: "others", count: sum(rest, ({ count }) => count), weight: sum(rest, ({ weight }) => weight) });
  }
  const longest = most(shown, ({ weight }) => weight);
  const rows = shown.map(({ name, count, weight }, rank) => {
    const series = items.series(items.operators[rank].name);
    return [
      element("span", { title: name }, name, element("span.muted", ` ×${count}`)),
      element("div.bar", { style: `width: max(2px, ${(100 * weight) / longest}%); background: var(--series-${series})` }),
      element("span.number", items.measure.spell(weight)),
      element("span.number.muted", spell.percent(weight / total)),
    ];
  });
  return card({ title: "Operators", caption: `by ${items.measure.name}`, half: true }, element("div.bars", rows));
}
