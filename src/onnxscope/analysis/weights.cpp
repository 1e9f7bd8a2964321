#include "onnxscope/analysis/weights.h"

#include <algorithm>
#include <map>

#include "onnxscope/analysis/carried_values.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

Origin origin_of_outputs(const Node& node, const Operator* row, const std::vector<Origin>& origins) {
  if (node.is("Constant")) return Origin::kStored;
  if (row == nullptr || row->random) return Origin::kData;
  Origin origin = Origin::kConstant;
  for (size_t i = 0; i < (node.is("CastLike") ? 1 : node.inputs.size()); ++i) {
    if (node.has_input(i)) origin = std::max(origin, origins[node.inputs[i]]);
  }
  for (const ValueId captured : node.captured) origin = std::max(origin, origins[captured]);
  return node.is("Shape") || node.is("Size") ? std::min(origin, Origin::kShapes) : origin;
}

bool holds_indices(DataType type) {
  return type == DataType::kInt64 || type == DataType::kInt32 || type == DataType::kBool;
}

// Goes backwards from the outputs, to find what is used as data and what only as a setting.
class WeightFinder {
 public:
  WeightFinder(const Graph& graph, const Inference& inference, const std::vector<Origin>& origins)
      : graph_(graph),
        inference_(inference),
        origins_(origins),
        uses_(origins.size()),
        users_(origins.size(), kAbsent),
        packed_(inference.packed_weights) {
    visit(graph.main(), Use::kData);
    merge_copies();
  }

  Weights weights() const {
    Weights weights;
    for (ValueId id = 0; id < std::ssize(uses_); ++id) {
      if (origins_[id] != Origin::kStored || uses_[id] == Use::kSetting || uses_[id] == Use::kCopy) continue;
      const Fact fact = stored_fact(id);
      const int64_t bytes = fact.bytes().constant().value_or(0);
      if (uses_[id] == Use::kNone) {
        ++weights.unused_tensors;
        weights.unused_bytes = checked_add(weights.unused_bytes, bytes);
        continue;
      }
      const auto packed = packed_.find(id);
      const bool is_packed = packed != packed_.end() && packed->second.is_constant();
      const Dim elements = is_packed ? packed->second : fact.elements();
      weights.used.push_back({id, users_[id] != kAbsent ? users_[id] : graph_.value(id).producer,
                              elements.constant().value_or(0), bytes, fact.type, fact.shape});
    }
    std::ranges::stable_sort(weights.used, std::greater(), &Weight::bytes);
    return weights;
  }

 private:
  enum class Use : uint8_t { kNone, kSetting, kData, kCopy };

  // Where in the file a stored value lies.
  const void* place_of(const Value& value) const {
    if (value.initializer != nullptr) return value.initializer;
    if (value.sparse_initializer != nullptr) return value.sparse_initializer;
    const Node& constant = graph_.node(value.producer);
    return constant.attributes.empty() ? static_cast<const void*>(&constant) : constant.attributes.front().proto;
  }

  // Each call of a function has its own value for a tensor that the file stores once.
  void merge_copies() {
    if (graph_.model().functions.empty()) return;
    std::map<const void*, ValueId> originals;
    for (ValueId id = 0; id < std::ssize(uses_); ++id) {
      if (origins_[id] != Origin::kStored) continue;
      const ValueId original = originals.try_emplace(place_of(graph_.value(id)), id).first->second;
      if (original == id) continue;
      const NodeId earlier = users_[original];
      inherit_use(original, id);
      if (earlier != kAbsent) users_[original] = std::min(earlier, users_[original]);
      uses_[id] = Use::kCopy;
    }
  }

  void inherit_use(ValueId value, ValueId copy) {
    uses_[value] = std::max(uses_[value], uses_[copy]);
    if (users_[copy] != kAbsent) users_[value] = users_[copy];
    if (const auto packed = packed_.find(copy); packed != packed_.end()) {
      packed_.try_emplace(value, packed->second * floor_div(inference_.facts[value].elements(),
                                                            max(inference_.facts[copy].elements(), 1)));
    }
  }

  // A Constant in a branch that is not taken has no fact yet, but it is stored all the same.
  Fact stored_fact(ValueId id) const {
    Fact fact = inference_.facts[id];
    const NodeId producer = graph_.value(id).producer;
    if (fact.shape || producer == kAbsent || inference_.rows[producer] == nullptr) return fact;
    OpContext context(graph_.node(producer), {}, {&fact, 1});
    inference_.rows[producer]->shape(context);
    return fact;
  }

  // To hand a value on to the next trip is no use of it.
  void visit(const Scope& scope, Use outputs, std::span<const CarriedValue> carried = {}) {
    std::map<ValueId, int> listings;
    for (const ValueId output : scope.outputs) ++listings[output];
    for (const CarriedValue& value : carried) --listings[value.returned];
    for (const auto& [output, count] : listings) {
      if (count > 0) uses_[output] = std::max(uses_[output], use_of(output, outputs));
    }
    for (auto id = scope.nodes.rbegin(); id != scope.nodes.rend(); ++id) visit(graph_.node(*id));
  }

  void visit(const Node& node) {
    Use results = Use::kNone;
    for (const ValueId output : node.outputs) {
      if (output != kAbsent) results = std::max(results, uses_[output]);
    }
    if (results == Use::kNone && node.scope != kMainScope && node.is("Identity")) return;
    const std::vector<CarriedValue> carried = unchanged_inputs(graph_, node);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph != kAbsent) visit(graph_.scope(attribute.subgraph), results, carried);
    }
    for (const CarriedValue& value : carried) {
      if (value.result != kAbsent) inherit_use(value.outside, value.result);
      inherit_use(value.outside, value.inside);
    }
    const Operator* row = inference_.rows[node.id];
    const Origin origin = node.has_output(0) ? origins_[node.outputs[0]] : Origin::kData;
    // A weight that is dequantised or transposed first belongs to the node that uses the result.
    const bool prepares = origin <= Origin::kConstant && users_[node.outputs[0]] != kAbsent;
    const NodeId user = prepares ? users_[node.outputs[0]] : node.id;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.has_input(i) || std::ranges::binary_search(carried, i, {}, &CarriedValue::input)) continue;
      const ValueId input = node.inputs[i];
      const bool is_setting = row != nullptr && i < 32 && (row->settings >> i & 1) != 0;
      const bool is_shape_arithmetic = origin == Origin::kShapes && inference_.facts[input].type == DataType::kInt64;
      const bool feeds_setting = results == Use::kSetting && origin != Origin::kData;
      const Use use = is_setting || is_shape_arithmetic || feeds_setting ? Use::kSetting : use_of(input, results);
      uses_[input] = std::max(uses_[input], use);
      if (use == Use::kData) users_[input] = user;
    }
  }

  // A classifier's scores may end in nothing but an index. Its weights are weights none the less.
  Use use_of(ValueId operand, Use results) const {
    return results == Use::kSetting && holds_indices(inference_.facts[operand].type) ? Use::kSetting : Use::kData;
  }

  const Graph& graph_;
  const Inference& inference_;
  const std::vector<Origin>& origins_;
  std::vector<Use> uses_;
  std::vector<NodeId> users_;
  std::map<ValueId, Dim> packed_;
};

}  // namespace

std::vector<Origin> find_origins(const Graph& graph, const Inference& inference) {
  std::vector<Origin> origins(graph.values().size(), Origin::kData);
  for (const Scope& scope : graph.scopes()) {
    for (const ValueId id : scope.initializers) origins[id] = Origin::kStored;
    for (const NodeId id : scope.nodes) {
      const Node& node = graph.node(id);
      const Origin origin = origin_of_outputs(node, inference.rows[id], origins);
      for (const ValueId output : node.outputs) {
        if (output != kAbsent) origins[output] = origin;
      }
      for (const CarriedValue& value : unchanged_inputs(graph, node)) {
        if (origins[value.outside] > Origin::kConstant) continue;
        origins[value.inside] = Origin::kConstant;
        if (value.result != kAbsent) origins[value.result] = Origin::kConstant;
      }
    }
  }
  return origins;
}

Weights find_weights(const Graph& graph, const Inference& inference, const std::vector<Origin>& origins) {
  return WeightFinder(graph, inference, origins).weights();
}

}  // namespace onnxscope
