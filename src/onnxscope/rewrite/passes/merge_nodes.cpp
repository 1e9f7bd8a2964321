#include <algorithm>
#include <bit>
#include <unordered_map>

#include "onnxscope/format/reflection.h"
#include "onnxscope/rewrite/certainties.h"
#include "onnxscope/rewrite/passes/hashing.h"
#include "onnxscope/rewrite/passes/passes.h"

// Of nodes that do the same to the same inputs, the first serves for all. Its readers' twins come later in the same
// sweep, so whole chains merge at once.
namespace onnxscope {
namespace {

// An unknown operator may draw random numbers, or keep a state.
bool is_repeatable(const Editor& editor, const EditedNode& node) {
  if (node.row == nullptr || node.row->random || node.inputs.empty() || (node.is("Dropout") && node.has_input(2)))
    return false;
  const auto is_simple = [](const Attribute& attribute) {
    const AttributeProto& value = *attribute.proto;
    return !value.g && !value.sparse_tensor && !value.tp && value.tensors.empty() && value.sparse_tensors.empty() &&
           value.type_protos.empty();
  };
  return std::ranges::all_of(node.attributes, is_simple) && !marks_quantization(node.op_type) &&
         !editor.takes_dequantized(node);
}

bool commutes(const EditedNode& node) {
  return node.is_plain && (node.is("Add") || node.is("Mul") || node.is("Equal") || node.is("And") || node.is("Or"));
}

size_t hash_of_node(const EditedNode& node) {
  Hash hash = Hash().add(node.op_type).add(node.domain);
  if (commutes(node)) {
    hash.add(std::ranges::min(node.inputs)).add(std::ranges::max(node.inputs));
  } else {
    hash.add_all(node.inputs);
  }
  for (const ValueId output : node.outputs) hash.add(output == kAbsent ? 0 : 1);
  size_t in_any_order = 0;
  for (const auto& [name, value, subgraph] : node.attributes) {
    Hash own = Hash().add(name).add(value->i).add(std::bit_cast<uint32_t>(value->f)).add(value->s);
    own.add_all(value->ints)
        .add_all(value->floats)
        .add(value->t->data_type)
        .add(value->t->raw_data.text().substr(0, 16));
    for (const std::string& text : value->strings) own.add(text);
    in_any_order += own.value();
  }
  return hash.add(in_any_order).value();
}

// By their bits, so that 0 and -0 differ.
bool have_same_value(const AttributeProto& a, const AttributeProto& b) {
  const auto bits = [](float number) { return std::bit_cast<uint32_t>(number); };
  return a.i == b.i && bits(a.f) == bits(b.f) && a.s == b.s && a.ints == b.ints && a.strings == b.strings &&
         std::ranges::equal(a.floats, b.floats, {}, bits, bits) && equal_messages(*a.t, *b.t);
}

bool are_twins(const EditedNode& a, const EditedNode& b) {
  const auto is_absent = [](ValueId value) { return value == kAbsent; };
  const auto is_in_b = [&](const Attribute& attribute) {
    const auto other = std::ranges::find(b.attributes, attribute.name, &Attribute::name);
    return other != b.attributes.end() && have_same_value(*attribute.proto, *other->proto);
  };
  return a.row == b.row && a.domain == b.domain &&
         (a.inputs == b.inputs || (commutes(a) && std::ranges::is_permutation(a.inputs, b.inputs))) &&
         std::ranges::equal(a.outputs, b.outputs, {}, is_absent, is_absent) &&
         a.attributes.size() == b.attributes.size() && std::ranges::all_of(a.attributes, is_in_b);
}

bool serves(const Editor& editor, const EditedNode& first, const EditedNode& node) {
  const auto is_visible = [&](ValueId output) { return output == kAbsent || editor.is_visible(output, node.scope); };
  return !first.removed && are_twins(first, node) && std::ranges::all_of(first.outputs, is_visible);
}

}  // namespace

int64_t merge_nodes(Editor& editor) {
  int64_t merged = 0;
  std::unordered_map<size_t, NodeId> firsts;
  firsts.reserve(editor.scope(kMainScope).nodes.size());
  editor.for_each_node([&](const EditedNode& node) {
    if (node.is("Identity") || node.outputs.empty() || !is_repeatable(editor, node)) return;
    NodeId& first = firsts.try_emplace(hash_of_node(node), node.id).first->second;
    if (first == node.id || !serves(editor, editor.node(first), node)) {
      first = node.id;
    } else if (editor.bypass(node, std::vector(editor.node(first).outputs))) {
      ++merged;
    }
  });
  return merged;
}

}  // namespace onnxscope
