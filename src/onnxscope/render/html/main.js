// Lays out the page. Each card is absent where the report has nothing for it.

const [report, digest] = ["report", "digest"].map((id) => JSON.parse(document.getElementById(id).textContent));
if (report.model) Object.assign(report.model, { inputs: digest.model.inputs, outputs: digest.model.outputs });
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => theme.set(prefersDark.matches ? "dark" : "light");
prefersDark.addEventListener("change", followSystem);
followSystem();

const items = new Items(report.comparison ? {} : report);
const cards = [
  findingsCard(report, items),
  problemsCard(report),
  warningsCard(report),
  report.tuning ? tuningCards(report) : comparisonCards(report),
  rewriteCards(report),
  generationCards(report),
  changesCard("Changes", report.diff?.kernels),
  sweepCard(report),
  treemapCard(items),
  groupsCard(report, digest.groups, items),
  rooflineCard(report, items),
  operatorsCard(items),
  timelineCard(report, items),
  memoryCard(report, items),
  itemsCard(items),
  !items.timed && weightsCard(report),
  modelCard(report),
  machineCard(report),
];
const columns = element("div.columns", element("main", cards), items.all.length > 0 && detailsPanel(items));
document.title = `${titleOf(report)} · onnxscope`;
document.body.append(masthead(report), figures(report), columns, tooltip);
