#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnxscope/rewrite/passes/passes.h"

namespace onnxscope {
namespace {

void trim_choice(Editor& editor, const Node& choice) {
  for (const Attribute& attribute : choice.attributes) {
    if (attribute.subgraph != kAbsent && editor.scope(attribute.subgraph).outputs.size() != choice.outputs.size())
      return;
  }
  for (size_t i = choice.outputs.size(); i-- > 0 && choice.outputs.size() > 1;) {
    if (!editor.is_read(choice.outputs[i])) editor.remove_output(choice, i);
  }
}

void list_calls(const Repeated<NodeProto>& nodes, std::vector<std::string>& calls);

void list_calls(const Repeated<AttributeProto>& attributes, std::vector<std::string>& calls) {
  for (const AttributeProto& attribute : attributes) {
    list_calls(attribute.g->node, calls);
    for (const GraphProto& graph : attribute.graphs) list_calls(graph.node, calls);
  }
}

void list_calls(const Repeated<NodeProto>& nodes, std::vector<std::string>& calls) {
  for (const NodeProto& node : nodes) {
    calls.push_back(callable_name(node.domain, node.op_type));
    list_calls(node.attribute, calls);
  }
}

}  // namespace

// A node without outputs can only be there for what else it does, and stays.
void remove_unread(Editor& editor) {
  editor.for_each_node([&](const Node& node) {
    const auto output = std::ranges::find_if(node.outputs, [](ValueId value) { return value != kAbsent; });
    if (output != node.outputs.end()) editor.remove_if_unread(*output);
  });
  for (ScopeId scope = 0; scope < editor.scope_count(); ++scope) {
    for (const ValueId initializer : editor.scope(scope).initializers) editor.remove_if_unread(initializer);
  }
}

int64_t remove_uncalled_functions(Editor& editor, FunctionRef<bool(const FunctionProto&)> may_go) {
  if (editor.functions().empty()) return 0;
  std::vector<std::string> calls;
  std::unordered_map<std::string, std::vector<const FunctionProto*>> uncalled;
  for (const FunctionProto* function : editor.functions()) {
    uncalled[callable_name(function->domain, function->name)].push_back(function);
    if (!may_go(*function)) calls.push_back(callable_name(function->domain, function->name));
  }
  editor.for_each_node([&](const EditedNode& node) {
    if (node.is_call) calls.push_back(callable_name(node.domain, node.op_type));
  });
  while (!calls.empty()) {
    const auto called = uncalled.extract(calls.back());
    calls.pop_back();
    if (!called) continue;
    for (const FunctionProto* function : called.mapped()) {
      list_calls(function->node, calls);
      list_calls(function->attribute_proto, calls);
    }
  }
  const int64_t before = std::ssize(editor.functions());
  editor.remove_functions(
      [&](const FunctionProto& function) { return uncalled.contains(callable_name(function.domain, function.name)); });
  return before - std::ssize(editor.functions());
}

int64_t remove_dead(Editor& editor) {
  const int64_t before = editor.removals();
  remove_unread(editor);
  editor.for_each_node([&](const EditedNode& node) {
    if (node.is("If") && !node.is_call) trim_choice(editor, node);
  });
  return editor.removals() - before + remove_uncalled_functions(editor, [](const FunctionProto&) { return true; });
}

}  // namespace onnxscope
