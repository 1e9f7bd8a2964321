// The figures and cards of a rewrite: what the passes did, and whether the result agrees with the original.

function rewriteFigures({ nodes_before, nodes_after, tensor_bytes_before, tensor_bytes_after, check }) {
  const agreement = check && (check.passed ? `error ${spellError(check.relative_error)} on ${check.engine}` : check.objection);
  return [
    figure("Nodes", spell.whole(nodes_after), `${spell.whole(nodes_before)} before`),
    figure("Tensors", spell.bytes(tensor_bytes_after), `${spell.bytes(tensor_bytes_before)} before`),
    check && figure("Check", check.passed ? "agrees" : "failed", agreement, check.passed ? "better" : "worse"),
  ];
}

function rewriteCards({ rewrites, rewriting }) {
  const passes = [textColumn("Pass", "pass"), numberColumn("Count", "count", spell.whole)];
  const operators = [textColumn("Operator", "op_type"), numberColumn("Before", "before", spell.whole), numberColumn("After", "after", spell.whole)];
  return [
    tableCard({ title: "Passes", rows: rewrites, columns: passes }),
    tableCard({ title: "Operators", rows: rewriting?.operators, columns: operators }),
  ];
}
