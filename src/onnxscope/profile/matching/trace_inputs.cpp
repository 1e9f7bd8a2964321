#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "onnxscope/profile/attribution.h"
#include "onnxscope/profile/matching/name_index.h"
#include "onnxscope/profile/matching/operand_fit.h"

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
    take_from_readers();
    for (const Timeline::Kernel& kernel : timeline_.kernels) {
      const std::vector<Timeline::Operand>& operands = signature_of(timeline_, kernel).inputs;
      if (operands.empty() || open_.empty()) continue;
      std::erase_if(open_, [&](const auto& input) { return input.second.shape && take(input.first, operands[0]); });
    }
  }

 private:
  void take_from_readers() {
    const NameIndex names(graph_);
    for (const Timeline::Kernel& kernel : timeline_.kernels) {
      const std::vector<Timeline::Operand>& operands = signature_of(timeline_, kernel).inputs;
      for (const Seed& seed : names.seeds(kernel, kAbsent)) {
        std::vector<ValueId> inputs = graph_.node(seed.node).inputs;
        std::erase(inputs, kAbsent);
        // Pre-packed weights are missing from the list, which leaves only the first in its place.
        const size_t placed = seed.verbatim && inputs.size() == operands.size() ? inputs.size() : 1;
        for (size_t i = 0; i < std::min({placed, inputs.size(), operands.size()}); ++i) {
          if (open_.contains(inputs[i]) && take(inputs[i], operands[i])) open_.erase(inputs[i]);
        }
      }
    }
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
