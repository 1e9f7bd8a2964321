// The sums by block, by module and by class, which come with the page.

const GROUPINGS = { block: "module, repeated blocks summed", module: "module", class: "class" };

function groupsCard(report, groups, items) {
  const sums = groupBy(groups ?? [], (group) => group.by);
  const choices = Object.keys(GROUPINGS).filter((by) => sums.get(by)?.some((group) => group.name));
  if (choices.length === 0) return null;
  const tableOf = (by) => {
    const columns = [
      { ...textColumn(by === "class" ? "Class" : "Module"), value: (group) => group.name || "(none)" },
      textColumn("Class", "class_name", 170),
      numberColumn(items.timed ? "Kernels" : "Nodes", "count", spell.whole),
      numberColumn("Time", "median_us", spell.time),
      numberColumn("Share", "share", spell.percent, 72),
      numberColumn("MACs", "macs", spell.count),
      numberColumn("Params", "params", spell.count),
      numberColumn("GFLOP/s", "gflops", spell.number, 92),
    ];
    return new Table({ title: "Modules", rows: sums.get(by), columns });
  };
  const [search, contents] = [element("span"), element("div.groups")];
  const show = () => {
    const table = tableOf(choice.value);
    search.replaceChildren(table.search);
    contents.replaceChildren(table.scroller);
  };
  const option = (by) => element("option", { value: by, selected: by === report.groups?.[0]?.by ? "" : null }, `by ${GROUPINGS[by]}`);
  const choice = element("select", { "aria-label": "Add up", onchange: show }, choices.map(option));
  show();
  return card({ title: "Modules", caption: items.timed ? "the dearest first" : "those with the most MACs first", controls: [choice, search] }, contents);
}
