#include "onnxscope/rewrite/passes/rounding.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>
#include <vector>

// Rounding matters before a step only for numbers that land right on it, as whole numbers do after plain arithmetic.
// Those that come out of Sigmoid, a normalisation or a sum with trained weights do so by chance alone, and no two
// engines agree on them anyway. So the search back from a step ends there, and the rest of a network keeps its edits.
namespace onnxscope {
namespace {

enum class Reach { kNone, kItself, kOnward };

bool is_among(const Node& node, std::initializer_list<std::string_view> op_types) {
  return node.domain.empty() && std::ranges::count(op_types, node.op_type) > 0;
}

bool may_be_float(const Editor& editor, ValueId value) {
  return value != kAbsent && (is_floating(editor.fact(value).type) || editor.fact(value).type == DataType::kUndefined);
}

// Scaling changes no sign, so a threshold of zero is none. QuantizeLinear is there to round, and is none either.
bool is_step(const Editor& editor, const Node& node) {
  if (!may_be_float(editor, input_of(node, 0)) || !node.has_output(0)) return false;
  if (node.is("Cast") || node.is("CastLike")) return !is_floating(editor.fact(node.outputs[0]).type);
  if (is_among(node, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}))
    return node.has_input(1) && editor.scalar(node, 0) != 0 && editor.scalar(node, 1) != 0;
  return is_among(node, {"Floor", "Ceil", "Round", "Mod", "Equal"});
}

// The first few tell: trained weights are no multiples of 1/256.
bool has_trained_weights(const Editor& editor, const Node& product) {
  constexpr int64_t kSample = 64;
  const Tensor* weights = editor.constant(input_of(product, 1));
  if (weights == nullptr || !is_floating(weights->type())) return false;
  for (int64_t i = 0; i < std::min(weights->size(), kSample); ++i) {
    if (std::fmod(weights->double_at(i), 1.0 / 256) != 0) return true;
  }
  return false;
}

Reach reach_of_step(const Editor& editor, ValueId result, const Node& node) {
  if (!may_be_float(editor, result)) return Reach::kNone;
  if (is_among(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}))
    return has_trained_weights(editor, node) ? Reach::kItself : Reach::kOnward;
  const bool computes = is_among(node, {"Add", "Sub", "Mul", "Div", "Neg", "Abs", "Sum", "Mean", "CumSum", "ReduceSum",
                                        "ReduceMean", "AveragePool", "GlobalAveragePool", "Cast", "CastLike"});
  const bool selects = is_among(node, {"Relu", "Clip", "Min", "Max", "ReduceMin", "ReduceMax", "MaxPool",
                                       "GlobalMaxPool", "Where", "If", "Loop", "Scan"});
  const bool moves = is_among(node, {"Identity", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",
                                     "Slice", "Split", "Concat", "Gather", "GatherElements", "GatherND", "Expand",
                                     "Tile", "Pad", "Resize", "DepthToSpace", "SpaceToDepth"});
  return computes || selects || moves ? Reach::kOnward : Reach::kNone;
}

// Marks the nodes that feed these values, as far as `reach_of` lets it.
void mark_sources(const Editor& editor, std::vector<ValueId> pending, std::vector<bool>& marked,
                  FunctionRef<Reach(ValueId, const Node&)> reach_of) {
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == kAbsent) continue;
    // A subgraph's input comes from its owner's, or from the trip before.
    const EditedValue& value = editor.value(id);
    const NodeId source = value.is_input ? editor.scope(value.scope).owner : value.producer;
    if (source == kAbsent || marked[source]) continue;
    const Node& node = editor.node(source);
    const Reach reach = reach_of(id, node);
    marked[source] = reach != Reach::kNone;
    if (reach != Reach::kOnward) continue;
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph == kAbsent) continue;
      for (const Port& port : editor.scope(attribute.subgraph).outputs) pending.push_back(port.value);
    }
  }
}

std::vector<bool> delicate_nodes(Editor& editor) {
  std::vector<ValueId> tangents, stepped;
  NodeId last = 0;
  editor.for_each_node([&](const Node& node) {
    last = std::max(last, node.id);
    if (node.is("Atan") && editor.producer_of_type(input_of(node, 0), "Div") != nullptr)
      tangents.push_back(node.inputs[0]);
    if (!is_step(editor, node)) return;
    stepped.push_back(node.inputs[0]);
    if (!node.is("CastLike")) stepped.push_back(input_of(node, 1));
  });
  std::vector<bool> delicate(last + 1);
  // Angles come first, since they reach further than a step from any node.
  mark_sources(editor, std::move(tangents), delicate,
               [](ValueId, const Node& node) { return node.is("Shape") ? Reach::kNone : Reach::kOnward; });
  mark_sources(editor, std::move(stepped), delicate,
               [&](ValueId result, const Node& node) { return reach_of_step(editor, result, node); });
  return delicate;
}

}  // namespace

int64_t edit_where_rounding_is_harmless(Editor& editor, FunctionRef<bool(const Node&)> edit) {
  const std::vector<bool> delicate = delicate_nodes(editor);
  return editor.edit_each_plain_node(
      [&](const Node& node) { return !(node.id < std::ssize(delicate) && delicate[node.id]) && edit(node); });
}

}  // namespace onnxscope
