#include "onnxscope/runtime/fusion/rewriter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "onnxscope/runtime/fusion/quantized_values.h"

namespace onnxscope {
namespace {

constexpr size_t kLargestGroup = 64;

// A node with an attribute that no pattern knows is left for its own kernel to take or refuse.
constexpr std::array<std::string_view, 20> kUnderstoodAttributes = {
    "block_size", "output_dtype", "saturate", "alpha", "approximate",   "axes", "axis",
    "beta",       "epsilon",      "keepdims", "max",   "min",           "mode", "momentum",
    "pads",       "perm",         "spatial",  "to",    "training_mode", "value"};

bool keeps_its_own_kernel(const Node& node) {
  return node.is("Conv") || node.is("ConvTranspose") || node.is("Gemm") || node.is("MaxPool") ||
         node.is("AveragePool") || is_qlinear(node);
}

bool can_be_fused(const Step& step) {
  const Node& node = *step.node;
  const auto is_understood = [](const Attribute& attribute) {
    return std::ranges::count(kUnderstoodAttributes, attribute.name) > 0;
  };
  if (node.inputs.size() == 2 && !node.has_input(1)) return false;  // patterns take both operands for granted
  return step.row != nullptr && step.row == KernelTable::standard().find(*step.op) &&
         ((step.op->domain == kOnnx && node.opset >= 7) || is_qlinear(node)) && node.outputs.size() == 1 &&
         node.has_input(0) && node.has_output(0) &&
         (keeps_its_own_kernel(node) || std::ranges::all_of(node.attributes, is_understood));
}

}  // namespace

Rewriter::Rewriter(Program& program)
    : program_(program),
      producers_(program.facts.size()),
      readers_(program.facts.size()),
      fusable_(program.graph->nodes().size()) {
  for (const Scope& scope : program.graph->scopes()) {
    for (const ValueId output : scope.outputs) readers_[output].insert(nullptr);
  }
  for (Block& block : program.blocks) {
    for (Step& step : block.steps) {
      for_each_read(*step.node, [&](ValueId input) { readers_[input].insert(&step); });
      fusable_[step.node->id] = can_be_fused(step);
      if (is_fusable(step)) producers_[output_of(step)] = &step;
    }
  }
}

Step* Rewriter::producer(ValueId value) const { return value == kAbsent ? nullptr : producers_[value]; }

Step* Rewriter::sole_reader(ValueId value) const {
  Step* reader = readers_[value].size() == 1 ? *readers_[value].begin() : nullptr;
  return reader != nullptr && is_fusable(*reader) && reader->node->scope == program_.graph->value(value).scope
             ? reader
             : nullptr;
}

std::optional<std::vector<Step*>> Rewriter::enclosed_steps(Step& last, std::span<const ValueId> inputs) const {
  std::vector<Step*> group{&last};
  const auto is_inside = [&](const Step* step) { return std::ranges::count(group, step) > 0; };
  for (size_t next = 0; next < group.size(); ++next) {
    for (const ValueId value : group[next]->node->inputs) {
      if (value == kAbsent || constant(value) != nullptr || std::ranges::count(inputs, value) > 0) continue;
      Step* step = producer(value);
      if (step == nullptr || step->node->scope != last.node->scope || group.size() == kLargestGroup)
        return std::nullopt;
      if (!is_inside(step)) group.push_back(step);
    }
  }
  std::vector<Step*> enclosed{&last};
  for (Step* step : std::span(group).subspan(1)) {
    const ValueId source = input_of(*step, 0);
    if (std::ranges::all_of(readers_[output_of(*step)], is_inside)) {
      enclosed.push_back(step);
    } else if (!step->node->is("DequantizeLinear") || std::ranges::count(inputs, source) == 0) {
      return std::nullopt;
    }
  }
  return enclosed;
}

void Rewriter::remove(Step& step) {
  for_each_read(*step.node, [&](ValueId input) { readers_[input].erase(&step); });
  producers_[output_of(step)] = nullptr;
  step = {};
}

void Rewriter::fold(Step& step) {
  const std::vector<const Fact*> inputs = program_.input_facts(*step.node);
  if (!std::ranges::all_of(inputs, [](const Fact* input) { return input == nullptr || input->constant; })) return;
  Fact& output = program_.facts[output_of(step)];
  output = Fact::of(evaluate(*step.row, *step.node, inputs, {&output, 1})[0]);
  remove(step);
}

bool Rewriter::replace(Step& last, Node node, std::optional<Implementation> implementation) {
  const std::optional<std::vector<Step*>> group = enclosed_steps(last, node.inputs);
  if (!group) return false;
  Step fused{.node = &program_.made_nodes.emplace_back(std::move(node))};
  const std::string_view name = fused.node->op_type;
  if (implementation) {
    auto& [shape, make, aliasing, pixel_inputs] = *implementation;
    fused.pixel_inputs = pixel_inputs;
    fused.op = &program_.made_operators.emplace_back(Operator{kOnnx, name, 1, {0, Arity::kAny}, 1, std::move(shape)});
    fused.row = &program_.made_kernels.emplace_back(KernelRow{kOnnx, name, std::move(make), aliasing});
  } else {
    fused.op = OperatorTable::standard().find(*fused.node);
    fused.row = KernelTable::standard().find(*fused.op);
  }
  fusable_[fused.node->id] = !implementation;
  for (Step* step : *group) {
    fused.sources.insert(fused.sources.end(), step->sources.begin(), step->sources.end());
    remove(*step);
  }
  std::ranges::sort(fused.sources);
  last = std::move(fused);
  for_each_read(*last.node, [&](ValueId input) { readers_[input].insert(&last); });
  if (is_fusable(last)) producers_[output_of(last)] = &last;
  return true;
}

Node Rewriter::node_like(const Step& principal, std::string_view op_type, std::vector<ValueId> inputs,
                         const Step& last) {
  Node node = *principal.node;
  if (op_type != node.op_type) node.attributes.clear();
  node.op_type = op_type;
  node.inputs = std::move(inputs);
  node.outputs = last.node->outputs;
  return node;
}

}  // namespace onnxscope
