#include "onnxscope/report/labels.h"

#include <algorithm>
#include <unordered_map>

#include "onnxscope/base/text.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {
namespace {

bool tells_module(const std::string& name, std::string_view module) {
  if (name.starts_with(module)) return true;
  if (module.starts_with('/')) module.remove_prefix(1);
  return !name.starts_with("node_") && identifier_from(name).find(identifier_from(module)) != std::string::npos;
}

bool is_made_up(const std::string& name, const std::string& op_type) {
  return name.starts_with("node_") || contains_any(name, {op_type, "::", "_nchwc"}) ||
         name.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

std::string shape_text(const Report::Extents& shape) {
  if (!shape) return std::string(kUnknownText);
  std::string text;
  for (const Report::Extent& extent : *shape) {
    const auto* formula = std::get_if<std::string>(&extent);
    const std::string size = formula == nullptr ? std::to_string(std::get<int64_t>(extent)) : *formula;
    text += (text.empty() ? "" : "×") +
            (contains_any(size, {" "}) && !size.ends_with(')') && shape->size() > 1 ? "(" + size + ")" : size);
  }
  return shape->empty() ? "scalar" : text;
}

std::string name_of(const Report::Node& node) {
  return label_of(node.name, node.outputs.empty() ? "" : std::string_view(node.outputs[0].name), node.op_type, node.id);
}

std::string label_of(const Report::Node& node) { return node.label.empty() ? name_of(node) : node.label; }

const std::string& label_of(const Report::Change& change) { return change.label.empty() ? change.name : change.label; }

void add_labels(std::vector<Report::Node>& nodes) {
  std::vector<Report::Node*> obscure;
  for (Report::Node& node : nodes) {
    node.label = name_of(node);
    if (!tells_module(node.label, node.module)) obscure.push_back(&node);
  }
  if (obscure.empty()) return;
  // Namesakes are numbered as PyTorch's older exporter does it: "MatMul", "MatMul_1".
  std::unordered_map<std::string, int64_t> repeats(nodes.size() + obscure.size());
  for (const Report::Node& node : nodes) repeats.emplace(node.label, 0);
  for (Report::Node* node : obscure) {
    const std::string stem =
        node->module + '/' + (is_made_up(node->label, node->op_type) ? node->op_type : node->label);
    node->label = stem;
    while (!repeats.emplace(node->label, 0).second) node->label = stem + '_' + std::to_string(++repeats[stem]);
  }
}

}  // namespace onnxscope
