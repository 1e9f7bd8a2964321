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

bool take_branch(Editor& editor, const EditedNode& choice, ScopeId branch) {
  if (choice.removed || choice.is_call || choice.opset == kUnstatedOpset || !editor.offers("Identity", 1, choice) ||
      branch == kAbsent || !passes_results_on(editor, choice, editor.scope(branch)))
    return false;
  editor.inline_branch(choice, branch);
  return true;
}

int64_t resolve_branches(Editor& editor) {
  int64_t resolved = 0;
  editor.for_each_node([&](const EditedNode& node) {
    const Tensor* condition = node.is("If") ? editor.constant(input_of(node, 0)) : nullptr;
    if (condition == nullptr || condition->type() != DataType::kBool || condition->size() != 1) return;
    const ScopeId branch = node.subgraph(condition->int_at(0) != 0 ? "then_branch" : "else_branch");
    resolved += take_branch(editor, node, branch) ? 1 : 0;
  });
  return resolved;
}

}  // namespace onnxscope
