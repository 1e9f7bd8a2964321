#include "onnxscope/rewrite/disputed.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

// NaN is between no bounds.
bool lies_between(const Tensor& tensor, double below, double above) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double number = tensor.double_at(i);
    if (!(number > below && number < above)) return false;
  }
  return true;
}

bool is_all_finite(const Tensor& tensor) {
  if (tensor.type() != DataType::kFloat16)
    return !is_floating(tensor.type()) || lies_between(tensor, -HUGE_VAL, HUGE_VAL);
  constexpr uint16_t kExponent = 0x7c00;  // by their bits, since whole weights pass through here
  bool finite = true;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, tensor.data() + i * sizeof(bits), sizeof(bits));
    finite &= (bits & kExponent) != kExponent;
  }
  return finite;
}

bool cast_is_defined(const Tensor& from, DataType to) {
  if (!is_floating(from.type()) || to == DataType::kBool || (is_floating(to) && bit_width(to) >= 16)) return true;
  if (!is_integer(to)) return is_all_finite(from);
  const double limit = std::ldexp(1.0, bit_width(to) - (is_signed(to) ? 1 : 0));
  return lies_between(from, is_signed(to) ? -limit - 1 : -1, limit);
}

// Infinities that are only moved about, as those of a mask, are the same everywhere.
bool overflows(const Node& node, std::span<const Fact* const> inputs, const Tensor& output) {
  if (output.type() != DataType::kFloat16 || node.is("Constant") || node.is("ConstantOfShape") || is_all_finite(output))
    return false;
  const auto is_finite = [](const Fact* input) {
    return input == nullptr || (input->constant ? is_all_finite(*input->constant) : input->symbolic != nullptr);
  };
  return node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div") || node.is("Pow") ||
         std::ranges::all_of(inputs, is_finite);
}

struct Doubt {
  ValueId value;
  bool is_whole;  // its shape too, and not only its contents
};

std::vector<Doubt> disputed_values(const Graph& graph, std::span<const Fact> facts) {
  std::vector<Doubt> found;
  std::vector<const Fact*> inputs;
  for (const Node& node : graph.nodes()) {
    for (const ValueId output : node.outputs) {
      if (output == kAbsent || !facts[output].constant) continue;
      inputs.clear();
      for (const ValueId input : node.inputs) inputs.push_back(input == kAbsent ? nullptr : &facts[input]);
      if (is_disputed(node, inputs, *facts[output].constant)) found.push_back({output, false});
    }
  }
  return found;
}

}  // namespace

bool is_disputed(const Node& node, std::span<const Fact* const> inputs, const Tensor& output) {
  const bool casts = (node.is("Cast") || node.is("CastLike")) && node.has_input(0) && inputs[0]->constant;
  return (casts && !cast_is_defined(*inputs[0]->constant, output.type())) || overflows(node, inputs, output);
}

// The doubt about a float ends where no contents are known. Any other may have steered a shape or a branch.
void forget_disputed(const Graph& graph, std::span<Fact> facts) {
  std::vector<Doubt> pending = disputed_values(graph, facts);
  std::vector<bool> forgotten(pending.empty() ? 0 : facts.size());
  while (!pending.empty()) {
    const auto [id, is_whole] = pending.back();
    pending.pop_back();
    if (id == kAbsent || forgotten[id] || (!is_whole && !has_contents(facts[id]))) continue;
    const bool steers = is_whole || !is_floating(facts[id].type);
    forgotten[id] = is_whole;
    facts[id] = is_whole ? Fact{} : Fact::tensor(facts[id].type, facts[id].shape);
    const auto spread_past = [&](const Node& node) {
      for (const ValueId output : node.outputs) pending.push_back({output, steers});
      for (const Attribute& attribute : node.attributes) {
        if (attribute.subgraph == kAbsent) continue;
        for (const ValueId input : graph.scope(attribute.subgraph).inputs) pending.push_back({input, steers});
      }
    };
    for (const NodeId reader : graph.consumers(id)) {
      const Node& node = graph.node(reader);
      if (is_whole || !(node.is("Shape") || node.is("Size"))) spread_past(node);
    }
    const Value& value = graph.value(id);
    if (value.is_output && value.scope != kMainScope) spread_past(graph.node(graph.scope(value.scope).owner));
  }
}

}  // namespace onnxscope
