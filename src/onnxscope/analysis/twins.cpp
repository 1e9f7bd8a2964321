#include "onnxscope/analysis/twins.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <unordered_map>

#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

constexpr int64_t kLargestSharedConstant = 8;  // in elements: onnxruntime does not compare larger ones

// Value numbering: values that are surely equal get the same number.
class TwinFinder {
 public:
  explicit TwinFinder(const Analysis& analysis)
      : analysis_(analysis), graph_(*analysis.graph), numbers_(graph_.values().size()), twins_(graph_.nodes().size()) {
    std::iota(numbers_.begin(), numbers_.end(), 0);
    std::iota(twins_.begin(), twins_.end(), 0);
  }

  std::vector<NodeId> find() && {
    for (const Scope& scope : graph_.scopes()) {
      for (const ValueId id : scope.initializers) number_constant(id);
      for (const NodeId id : scope.nodes) number(graph_.node(id));
    }
    return std::move(twins_);
  }

 private:
  void number_constant(ValueId id) {
    const Tensor* tensor = analysis_.fact(id).constant.get();
    if (tensor == nullptr || tensor->size() > kLargestSharedConstant || tensor->type() == DataType::kString) return;
    std::string key = fmt::format("{}{}", name_of(tensor->type()), text_of(tensor->shape()));
    key.append(tensor->data<char>(), tensor->bytes().size());
    numbers_[id] = constants_.try_emplace(std::move(key), id).first->second;
  }

  void number(const Node& node) {
    if (node.is("Identity") && node.has_input(0) && node.has_output(0)) {
      numbers_[node.outputs[0]] = numbers_[node.inputs[0]];
    } else if (is_comparable(node)) {
      const Node& twin = graph_.node(nodes_.try_emplace(key_of(node), node.id).first->second);
      twins_[node.id] = twin.id;
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.has_output(i) && twin.has_output(i)) numbers_[node.outputs[i]] = numbers_[twin.outputs[i]];
      }
    }
    for (const ValueId output : node.outputs) {
      if (output != kAbsent && analysis_.origins[output] <= Origin::kConstant) number_constant(output);
    }
  }

  bool is_comparable(const Node& node) const {
    const Operator* row = analysis_.concrete.inference.rows[node.id];
    const auto is_plain = [](const Attribute& attribute) {
      const AttributeProto& value = *attribute.proto;
      return !value.g && !value.t && !value.sparse_tensor && !value.tp;
    };
    return row != nullptr && !row->random && std::ranges::all_of(node.attributes, is_plain);
  }

  std::string key_of(const Node& node) const {
    std::string key = fmt::format("{} {} {} {}", node.scope, node.domain, node.op_type, node.outputs.size());
    const auto out = std::back_inserter(key);
    for (const ValueId input : node.inputs) fmt::format_to(out, ",{}", input == kAbsent ? kAbsent : numbers_[input]);
    std::vector<Attribute> attributes = node.attributes;
    std::ranges::sort(attributes, {}, &Attribute::name);
    for (const Attribute& attribute : attributes) {
      const AttributeProto& value = *attribute.proto;
      fmt::format_to(out, ";{}={} {} {} {} {} {}", attribute.name, value.i, value.f, value.s,
                     fmt::join(value.ints, ","), fmt::join(value.floats, ","), fmt::join(value.strings, ","));
    }
    return key;
  }

  const Analysis& analysis_;
  const Graph& graph_;
  std::vector<ValueId> numbers_;
  std::vector<NodeId> twins_;
  std::unordered_map<std::string, ValueId> constants_;
  std::unordered_map<std::string, NodeId> nodes_;
};

}  // namespace

std::vector<NodeId> find_twins(const Analysis& analysis) { return TwinFinder(analysis).find(); }

}  // namespace onnxscope
