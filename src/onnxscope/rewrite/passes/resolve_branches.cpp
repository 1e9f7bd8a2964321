#include <algorithm>

#include "onnxscope/rewrite/passes/passes.h"

namespace onnxscope {
namespace {

// Identity takes every kind of value from this opset on.
constexpr int kIdentityOfAnything = 16;

// An Identity may be needed, to give a result its name.
bool passes_results_on(const Editor& editor, const Node& choice, const EditedScope& branch) {
  if (!branch.inputs.empty() || branch.outputs.size() != choice.outputs.size()) return false;
  return choice.opset >= kIdentityOfAnything || std::ranges::none_of(branch.outputs, [&](const Port& port) {
           return editor.fact(port.value).container || port.info->type->sequence_type;
         });
}

}  // namespace

int64_t resolve_branches(Editor& editor) {
  int64_t resolved = 0;
  editor.for_each_node([&](const EditedNode& node) {
    if (!node.is("If") || node.is_call || node.opset == kUnstatedOpset || !editor.offers("Identity", 1, node)) return;
    const Tensor* condition = editor.constant(input_of(node, 0));
    if (condition == nullptr || condition->type() != DataType::kBool || condition->size() != 1) return;
    const ScopeId branch = node.subgraph(condition->int_at(0) != 0 ? "then_branch" : "else_branch");
    if (branch == kAbsent || !passes_results_on(editor, node, editor.scope(branch))) return;
    editor.inline_branch(node, branch);
    ++resolved;
  });
  return resolved;
}

}  // namespace onnxscope
