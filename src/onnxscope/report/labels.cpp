#include "onnxscope/report/labels.h"

#include "onnxscope/base/text.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {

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

std::string label_of(const Report::Node& node) {
  return label_of(node.name, node.outputs.empty() ? "" : std::string_view(node.outputs[0].name), node.op_type, node.id);
}

}  // namespace onnxscope
