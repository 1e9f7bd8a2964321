#include "onnxscope/runtime/fusion/channels_last.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/window.h"

namespace onnxscope {
namespace {

// These treat all axes alike, given that the inputs besides the first have one element.
constexpr std::array<std::string_view, 20> kMapsOfOneImage = {"Cast",
                                                              "Clip",
                                                              "DequantizeLinear",
                                                              "Elu",
                                                              "Erf",
                                                              "Gelu",
                                                              "HardSigmoid",
                                                              "HardSwish",
                                                              "Identity",
                                                              "LeakyRelu",
                                                              "Mish",
                                                              "Neg",
                                                              "QLinearLeakyRelu",
                                                              "QLinearSigmoid",
                                                              "QuantizeLinear",
                                                              "Relu",
                                                              "Sigmoid",
                                                              "Softplus",
                                                              "Swish",
                                                              "Tanh"};
// And these, given that all their inputs are turned alike.
constexpr std::array<std::string_view, 11> kMapsOfSeveralImages = {
    "Add", "Concat", "Div", "Max", "Min", "Mul", "PRelu", "QLinearAdd", "QLinearMul", "Sub", "Sum"};

bool is_fused_concat(const Step& step) { return step.node->is("QLinearConcat") && step.op->domain == kOnnx; }

Fact permuted(const Fact& fact, Shape (*order_for)(int64_t rank)) {
  if (!fact.shape) return Fact::tensor(fact.type);
  Dims shape;
  for (const int64_t axis : order_for(std::ssize(*fact.shape))) shape.push_back((*fact.shape)[axis]);
  return Fact::tensor(fact.type, std::move(shape));
}

bool is_pixel_input(uint32_t pixel_inputs, size_t index) { return index < 32 && (pixel_inputs >> index & 1) != 0; }

// The rule sees the shapes that the model states, and its errors speak of those.
ShapeRule for_channels_last(ShapeRule rule, uint32_t pixel_inputs) {
  return [rule = std::move(rule), pixel_inputs](OpContext& context) {
    std::vector<Fact> stated(context.input_count());
    std::vector<const Fact*> inputs(stated.size());
    for (int i = 0; i < context.input_count(); ++i) {
      if (!context.has_input(i)) continue;
      stated[i] = is_pixel_input(pixel_inputs, i) ? permuted(context.input(i), channels_to_first) : context.input(i);
      inputs[i] = &stated[i];
    }
    Fact output;
    OpContext as_stated(context.node(), inputs, {&output, 1});
    rule(as_stated);
    context.set_output(0, permuted(output, channels_to_last));
  };
}

class BlockTurner {
 public:
  BlockTurner(Program& program, ScopeId scope) : program_(program), scope_(scope) {}

  void turn() {
    for (Step& step : std::exchange(program_.blocks[scope_].steps, {})) {
      if (step.pixel_inputs != 0) {
        add_on_pixels(std::move(step));
      } else if (follows_its_inputs(step)) {
        add_following(std::move(step));
      } else {
        for_each_read(*step.node, [&](ValueId value) { turn_back(value); });
        add(std::move(step));
      }
    }
    for (const ValueId output : program_.graph->scope(scope_).outputs) turn_back(output);
  }

 private:
  void add(Step step) { program_.blocks[scope_].steps.push_back(std::move(step)); }
  int64_t rank(ValueId value) const {
    return program_.facts[value].shape ? std::ssize(*program_.facts[value].shape) : -1;
  }
  bool is_single(ValueId value) const { return value == kAbsent || program_.facts[value].elements() == 1; }

  bool follows_its_inputs(const Step& step) const {
    const Node& node = *step.node;
    const auto image = std::ranges::find_if(node.inputs, [&](ValueId value) { return only_turned_.contains(value); });
    if (image == node.inputs.end() || node.outputs.size() != 1 || !node.has_output(0) ||
        rank(node.outputs[0]) != rank(*image))
      return false;
    const bool is_standard = step.row != nullptr && step.row == KernelTable::standard().find(*step.op) &&
                             (node.opset >= 7 || node.domain == kMicrosoft);
    if (is_standard && std::ranges::count(kMapsOfOneImage, node.op_type) > 0) {
      return image == node.inputs.begin() &&
             std::all_of(image + 1, node.inputs.end(), [&](ValueId value) { return is_single(value); });
    }
    const auto can_follow = [&](ValueId value) {
      return is_single(value) || rank(value) == rank(*image) || program_.facts[value].constant;
    };
    return (is_fused_concat(step) || (is_standard && std::ranges::count(kMapsOfSeveralImages, node.op_type) > 0)) &&
           std::ranges::all_of(node.inputs, can_follow);
  }

  void add_on_pixels(Step step) {
    Node node = *step.node;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.has_input(i) && is_pixel_input(step.pixel_inputs, i))
        node.inputs[i] = turned(node.inputs[i], rank(node.outputs[0]), node.id);
    }
    Operator& op = program_.made_operators.emplace_back(*step.op);
    op.shape = for_channels_last(op.shape, step.pixel_inputs);
    step.op = &op;
    add_with_turned_output(std::move(step), std::move(node));
  }

  void add_following(Step step) {
    Node node = *step.node;
    const int64_t axes = rank(node.outputs[0]);
    for (ValueId& input : node.inputs) {
      if (!is_single(input) || only_turned_.contains(input)) input = turned(input, axes, node.id);
    }
    if (node.is("Concat") || is_fused_concat(step)) {
      const int64_t axis = normalize_axis(concat_axis(Attributes(node)), axes);
      program_.set_attribute(node, "axis").i = channels_to_first(axes)[axis];
    }
    add_with_turned_output(std::move(step), std::move(node));
  }

  void add_with_turned_output(Step step, Node node) {
    const ValueId output = node.outputs[0];
    node.outputs[0] = twins_[output] = make_twin(output, permuted(program_.facts[output], channels_to_last));
    only_turned_.emplace(output, node.id);
    step.node = &program_.made_nodes.emplace_back(std::move(node));
    add(std::move(step));
  }

  // A constant of lower rank broadcasts, and gets the axes that it lacks first.
  ValueId turned(ValueId value, int64_t axes, NodeId reader) {
    if (const std::shared_ptr<const Tensor> constant = program_.facts[value].constant) {
      Shape shape = constant->shape();
      shape.insert(shape.begin(), axes - constant->rank(), 1);
      return make_twin(value, Fact::of(transposed(constant->reshaped(shape), channels_to_last(axes))));
    }
    if (const auto found = twins_.find(value); found != twins_.end()) return found->second;
    const ValueId twin = twins_[value] = make_twin(value, permuted(program_.facts[value], channels_to_last));
    add_transpose(value, twin, channels_to_last(axes), reader);
    return twin;
  }

  void turn_back(ValueId value) {
    if (const auto producer = only_turned_.extract(value))
      add_transpose(twins_[value], value, channels_to_first(rank(value)), producer.mapped());
  }

  ValueId make_twin(ValueId value, Fact fact) {
    program_.made_values.push_back({.name = program_.value(value).name, .scope = scope_});
    program_.facts.push_back(std::move(fact));
    return static_cast<ValueId>(program_.facts.size() - 1);
  }

  // It computes none of the model's nodes, and is named after the one that it serves.
  void add_transpose(ValueId from, ValueId to, Shape order, NodeId served) {
    Node& node = program_.made_nodes.emplace_back(Node{.id = served,
                                                       .scope = scope_,
                                                       .name = program_.graph->node(served).name,
                                                       .op_type = "Transpose",
                                                       .inputs = {from},
                                                       .outputs = {to}});
    program_.set_attribute(node, "perm").ints = std::move(order);
    const Operator* op = OperatorTable::standard().find(node);
    add({.node = &node, .op = op, .row = KernelTable::standard().find(*op)});
  }

  Program& program_;
  ScopeId scope_;
  std::unordered_map<ValueId, ValueId> twins_;       // of the model's values, with their channels last
  std::unordered_map<ValueId, NodeId> only_turned_;  // the values that exist only as a twin so far, and their producers
};

}  // namespace

void turn_channels_last(Program& program) {
  for (ScopeId scope = 0; scope < std::ssize(program.blocks); ++scope) {
    const std::vector<Step>& steps = program.blocks[scope].steps;
    if (std::ranges::any_of(steps, &Step::pixel_inputs)) BlockTurner(program, scope).turn();
  }
}

}  // namespace onnxscope
