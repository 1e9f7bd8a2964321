#include "onnxscope/runtime/folding.h"

#include <algorithm>
#include <string>
#include <utility>

#include "onnxscope/base/limits.h"
#include "onnxscope/ops/generators.h"

namespace onnxscope {
namespace {

int64_t bytes_held_by(const Tensor& tensor) {
  if (tensor.type() != DataType::kString) return byte_size(tensor.type(), tensor.size());
  int64_t bytes = 0;
  for (const std::string& text : std::span(tensor.data<std::string>(), tensor.size())) bytes += std::ssize(text);
  return bytes;
}

int64_t bytes_held_by(std::span<const Fact* const> constants) {
  int64_t bytes = 0;
  for (const Fact* fact : constants) bytes += fact != nullptr ? bytes_held_by(*fact->constant) : 0;
  return bytes;
}

// A size that only the data tells is taken to be that of the largest input.
int64_t expected_elements(const Fact& output, std::span<const Fact* const> inputs) {
  if (const std::optional<int64_t> stated = output.elements().constant()) return *stated;
  int64_t largest = 0;
  for (const Fact* input : inputs) largest = std::max(largest, input != nullptr ? input->constant->size() : 0);
  return largest;
}

// Where the cost is not known, the output's size depends on the data, and the work is that of reading it.
bool is_quick(const Operator& op, const OpContext& context) {
  try {
    const Cost cost = op.cost(context);
    return !surely_less(limits::kSpeculativeFoldingSteps, cost.macs + cost.other_flops);
  } catch (const NotKnown&) {
    return true;
  }
}

}  // namespace

ConstantFolder::ConstantFolder(const Graph& graph)
    : graph_(graph),
      needs_(graph.values().size()),
      folded_readers_(needs_.size()),
      charged_bytes_(needs_.size()),
      spare_bytes_(limits::kSessionConstantBytes) {
  find_needs(graph.main(), Need::kContents);
}

void ConstantFolder::find_needs(const Scope& scope, Need of_outputs) {
  const auto raise = [&](ValueId value, Need need) { needs_[value] = std::max(needs_[value], need); };
  for (const ValueId output : scope.outputs) raise(output, of_outputs);
  for (size_t left = scope.nodes.size(); left > 0; --left) {
    const Node& node = graph_.node(scope.nodes[left - 1]);
    const Need need = need_for(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.has_input(i)) raise(node.inputs[i], reads_contents(node, i) ? need : std::min(need, Need::kShape));
    }
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph != kAbsent) find_needs(graph_.scope(attribute.subgraph), need);
    }
  }
}

ConstantFolder::Need ConstantFolder::need_for(const Node& node) const {
  Need need = Need::kNothing;
  for (const ValueId output : node.outputs) need = std::max(need, output != kAbsent ? needs_[output] : Need::kNothing);
  return need;
}

void ConstantFolder::note_stored(const Tensor& tensor) {
  spare_bytes_ += limits::kSessionConstantGrowth * bytes_held_by(tensor);
}

bool ConstantFolder::is_read_for_contents(ValueId value) const {
  const auto only_measures = [&](NodeId reader) { return reads_only_shape(graph_.node(reader)); };
  if (needs_[value] == Need::kNothing) return false;
  return graph_.value(value).is_output || !std::ranges::all_of(graph_.consumers(value), only_measures);
}

bool ConstantFolder::is_worth_folding(const Step& step, const OpContext& context,
                                      std::span<const Fact* const> inputs) const {
  const Node& node = *step.node;
  const Need need = need_for(node);
  if (need == Need::kNothing) return false;
  Dim bytes;
  bool like_shapes = true;
  for (int i = 0; i < context.output_count(); ++i) {
    if (!node.has_output(i)) continue;
    const Fact& output = context.output(i);
    const int64_t elements = expected_elements(output, inputs);
    const bool numeric = bit_width(output.type) > 0;
    like_shapes = like_shapes && numeric && elements <= limits::kFoldedElements;
    bytes += numeric ? byte_size(output.type, elements) : Dim(elements) * sizeof(std::string) + bytes_held_by(inputs);
  }
  if (!like_shapes && (need == Need::kShape || surely_less(spare_bytes_, bytes))) return false;
  const bool every_run_needs_it = need == Need::kContents && node.scope == kMainScope;
  return every_run_needs_it || is_quick(*step.op, context);
}

bool ConstantFolder::fold(const Step& step, const OpContext& context, std::span<const Fact* const> inputs,
                          std::span<Fact> outputs) {
  const Node& node = *step.node;
  const auto is_constant = [](const Fact* input) { return input == nullptr || input->constant; };
  if (!std::ranges::all_of(inputs, is_constant) || draws_at_random(*step.op, node, inputs)) return false;
  try {
    if (!is_worth_folding(step, context, inputs)) return false;
  } catch (const Error&) {
    return false;  // too large even to count
  }
  try {
    const std::vector<Datum> results = evaluate(*step.row, node, inputs, outputs);
    for (size_t i = 0; i < results.size(); ++i) {
      if (outputs[i].kind != Fact::Kind::kTensor || !node.has_output(i)) continue;
      outputs[i] = Fact::of(results[i]);
      spare_bytes_ -= charged_bytes_[node.outputs[i]] = bytes_held_by(results[i].tensor);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;  // a bad index is an error only for a run that reaches it
  }
  return true;
}

void ConstantFolder::forget_spent_inputs(const Node& node, std::vector<Fact>& facts) {
  for (const ValueId input : node.inputs) {
    if (input == kAbsent || graph_.value(input).is_output) continue;
    if (++folded_readers_[input] != graph_.consumers(input).size()) continue;
    facts[input].constant = nullptr;
    spare_bytes_ += std::exchange(charged_bytes_[input], 0);
  }
}

}  // namespace onnxscope
