#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "onnxscope/engines/onnxruntime/matching/attribute.h"
#include "onnxscope/engines/onnxruntime/matching/name_index.h"
#include "onnxscope/engines/onnxruntime/matching/operand_fit.h"

namespace onnxscope {
namespace {

// A trace names no tensor, so an input is known by the kernel that reads it or, failing that, by its form.
class InputShapeFinder {
 public:
  InputShapeFinder(const Timeline& timeline, const Graph& graph, InputOptions& options)
      : timeline_(timeline), graph_(graph), options_(options), sizes_(options.dims) {
    for (auto& [id, fact] : declared_inputs(graph).symbolic) {
      const std::string name(graph.value(id).name);
      if (const auto given = options.shapes.find(name); given != options.shapes.end()) {
        bind_sizes(fact, given->second);
      } else if (!fact.container && !options.values.contains(name) && !(fact.shape && to_constants(*fact.shape))) {
        open_[id] = std::move(fact);
      }
    }
  }

  void find() {
    if (open_.empty()) return;
    const NameIndex names(graph_);
    std::vector<const Timeline::Operand*> unexplained;
    for (const Timeline::Kernel& kernel : timeline_.kernels) {
      const std::vector<Timeline::Operand>& operands = signature_of(timeline_, kernel).inputs;
      if (operands.empty()) continue;
      bool reads_input = false;
      for (const Seed& seed : names.seeds(kernel, kAbsent)) reads_input |= take_from_reader(seed, operands);
      if (!reads_input) unexplained.push_back(operands.data());
    }
    for (const Timeline::Operand* operand : unexplained) {
      std::erase_if(open_, [&](const auto& input) { return input.second.shape && take(input.first, *operand); });
    }
  }

 private:
  // Looks through a node that may have been dropped.
  ValueId source_of(ValueId value) const {
    if (graph_.value(value).producer == kAbsent) return value;
    const Node& node = graph_.node(graph_.value(value).producer);
    return (node.is("Cast") || node.is("Identity")) && node.has_input(0) ? node.inputs[0] : value;
  }

  // Returns whether the kernel's first operand is an input whose shape is now known.
  bool take_from_reader(const Seed& seed, std::span<const Timeline::Operand> operands) {
    std::vector<ValueId> inputs = graph_.node(seed.node).inputs;
    std::erase(inputs, kAbsent);
    // Pre-packed weights are missing from the operands, so those after the first may have moved up.
    const size_t missing = inputs.size() - std::min(inputs.size(), operands.size());
    for (size_t i = 0; i < (seed.verbatim ? inputs.size() : std::min<size_t>(inputs.size(), 1)); ++i) {
      const ValueId input = source_of(inputs[i]);
      const size_t first = i == 0 ? 0 : std::max<size_t>(i - std::min(i, missing), 1);
      for (size_t at = first; at <= i && at < operands.size() && open_.contains(input); ++at) {
        if (take(input, operands[at])) open_.erase(input);
      }
    }
    return !inputs.empty() && options_.shapes.contains(std::string(graph_.value(source_of(inputs[0])).name));
  }

  bool take(ValueId input, const Timeline::Operand& operand) {
    const Fact& fact = open_.at(input);
    const DataType type = type_of(operand);
    const bool is_emulated = fact.type == DataType::kFloat16 && type == DataType::kFloat32;
    const auto fits = [&](const Dim& dim, int64_t size) {
      const auto known = sizes_.find(dim.text());
      return dim.is_constant() ? dim == size : known == sizes_.end() || known->second == size;
    };
    if ((type != fact.type && !is_emulated) || std::ranges::any_of(operand.shape, [](int64_t n) { return n < 0; }) ||
        (fact.shape && !std::ranges::equal(*fact.shape, operand.shape, fits))) {
      return false;
    }
    bind_sizes(fact, operand.shape);
    options_.shapes[std::string(graph_.value(input).name)] = operand.shape;
    return true;
  }

  void bind_sizes(const Fact& fact, const Shape& shape) {
    for (size_t axis = 0; fact.shape && axis < std::min(fact.shape->size(), shape.size()); ++axis) {
      sizes_.try_emplace((*fact.shape)[axis].text(), shape[axis]);
    }
  }

  const Timeline& timeline_;
  const Graph& graph_;
  InputOptions& options_;
  std::map<std::string, int64_t> sizes_;
  std::map<ValueId, Fact> open_;
};

}  // namespace

void take_input_shapes(const Timeline& timeline, const Graph& graph, InputOptions& options) {
  InputShapeFinder(timeline, graph, options).find();
}

}  // namespace onnxscope
