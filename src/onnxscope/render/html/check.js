// The figure and the card of a check: what the standard forbids in the model.

function checkFigure(problems) {
  return figure("Problems", problems.length ? spell.whole(problems.length) : "none", "", problems.length ? "worse" : "better");
}

function problemsCard({ problems }) {
  const entry = ({ kind, place, message }) => element("li", element("span.tag", kind.replaceAll("-", " ")), element("p", joined([place, message], ": ")));
  return problems?.length > 0 && card({ title: "Problems" }, element("ul.notes", problems.map(entry)));
}
