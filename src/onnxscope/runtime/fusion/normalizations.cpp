#include <utility>
#include <vector>

#include "onnxscope/runtime/fusion/patterns.h"

// Softmax, LayerNormalization and RMSNormalization, where an exporter spelled them out.
namespace onnxscope {
namespace {

struct AxisReduction {
  ValueId input = kAbsent;
  int64_t axis = 0;  // from the end, where the rank is known

  bool operator==(const AxisReduction&) const = default;
};

// Where `value` is that reduction along one axis, which it keeps.
AxisReduction reduction_behind(const Rewriter& rewriter, ValueId value, std::string_view op_type) {
  const Step* step = rewriter.producer(value, op_type);
  if (step == nullptr) return {};
  const Attributes attributes(*step->node);
  const Tensor* given = rewriter.constant(input_of(*step, 1));
  const std::vector<int64_t> axes = given != nullptr ? given->to_ints() : attributes.integers("axes");
  if (axes.size() != 1 || !attributes.flag("keepdims", true)) return {};
  const ValueId x = input_of(*step, 0);
  return {x, axes[0] < 0 ? axes[0] : axes[0] - rewriter.rank(x).value_or(0)};
}

// What `value` is the mean of, along the last axis.
ValueId averaged_value(const Rewriter& rewriter, ValueId value) {
  const AxisReduction mean = reduction_behind(rewriter, value, "ReduceMean");
  return mean.axis == -1 ? mean.input : kAbsent;
}

ValueId argument_of(const Rewriter& rewriter, ValueId value, std::string_view function) {
  const Step* step = rewriter.producer(value, function);
  return step != nullptr ? input_of(*step, 0) : kAbsent;
}

bool is_square_of(const Rewriter& rewriter, ValueId value, ValueId x) {
  const Step* step = rewriter.producer(value);
  if (step == nullptr || input_of(*step, 0) != x) return false;
  const ValueId second = input_of(*step, 1);
  return (step->node->is("Pow") && rewriter.scalar(second, x) == 2) || (step->node->is("Mul") && second == x);
}

// For sqrt(mean(x^2) + epsilon).
std::optional<double> epsilon_of_deviation(const Rewriter& rewriter, ValueId value, ValueId x) {
  const Step* sum = rewriter.producer(argument_of(rewriter, value, "Sqrt"), "Add");
  if (sum == nullptr) return std::nullopt;
  for (const ValueId mean : sum->node->inputs) {
    if (is_square_of(rewriter, averaged_value(rewriter, mean), x)) return rewriter.scalar(other_input(*sum, mean), x);
  }
  return std::nullopt;
}

ValueId inverted_value(const Rewriter& rewriter, ValueId value) {
  if (const Step* step = rewriter.producer(value, "Reciprocal")) return input_of(*step, 0);
  const Step* step = rewriter.producer(value, "Div");
  const ValueId divisor = step != nullptr ? input_of(*step, 1) : kAbsent;
  return divisor != kAbsent && rewriter.scalar(input_of(*step, 0), divisor) == 1 ? divisor : kAbsent;
}

// The next step, where it combines `value` with a constant that has an element for each along the last axis.
Step* reader_with_row(const Rewriter& rewriter, ValueId value, std::string_view op_type) {
  Step* step = rewriter.sole_reader(value);
  if (step == nullptr || !step->node->is(op_type) || rewriter.rank(value).value_or(0) == 0) return nullptr;
  const Tensor* row = rewriter.constant(other_input(*step, value));
  const bool fits = row != nullptr && row->rank() == 1 && row->type() == DataType::kFloat32 &&
                    rewriter.fact(value).shape->back() == row->size();
  return fits ? step : nullptr;
}

}  // namespace

// Of 16 bits or more: LogSoftmax keeps small logarithms that its parts round to zero.
void fuse_softmax(Rewriter& rewriter, Step& step) {
  const bool logarithmic = step.node->is("Sub");
  const DataType type = rewriter.fact(output_of(step)).type;
  if ((!logarithmic && !step.node->is("Div")) || !is_floating(type) || bit_width(type) < 16) return;
  const ValueId total = logarithmic ? argument_of(rewriter, input_of(step, 1), "Log") : input_of(step, 1);
  const AxisReduction sum = reduction_behind(rewriter, total, "ReduceSum");
  const ValueId shifted = argument_of(rewriter, sum.input, "Exp");
  const Step* shifting = rewriter.producer(shifted, "Sub");
  if (shifting == nullptr || input_of(step, 0) != (logarithmic ? shifted : sum.input)) return;
  const ValueId x = input_of(*shifting, 0);
  if (reduction_behind(rewriter, input_of(*shifting, 1), "ReduceMax") != AxisReduction{x, sum.axis}) return;

  Node node = Rewriter::node_like(step, logarithmic ? "LogSoftmax" : "Softmax", {x}, step);
  node.opset = 13;  // the first to take one axis
  rewriter.add_attribute(node, "axis").i = sum.axis;
  rewriter.replace(step, std::move(node));
}

void fuse_normalization(Rewriter& rewriter, Step& step) {
  if (!(step.node->is("Div") || step.node->is("Mul")) || !rewriter.is_float(output_of(step))) return;
  const ValueId centred = input_of(step, 0);
  const ValueId deviation = step.node->is("Div") ? input_of(step, 1) : inverted_value(rewriter, input_of(step, 1));
  const std::optional<double> epsilon = epsilon_of_deviation(rewriter, deviation, centred);
  Step* scaling = epsilon ? reader_with_row(rewriter, output_of(step), "Mul") : nullptr;
  if (scaling == nullptr) return;

  const auto replace_with = [&](std::string_view op_type, ValueId x, Step* shifting) {
    Step& last = shifting != nullptr ? *shifting : *scaling;
    Node node = Rewriter::node_like(step, op_type, {x, other_input(*scaling, output_of(step))}, last);
    if (shifting != nullptr) node.inputs.push_back(other_input(*shifting, output_of(*scaling)));
    rewriter.add_attribute(node, "epsilon").f = static_cast<float>(*epsilon);
    return rewriter.replace(last, std::move(node));
  };
  const Step* centring = rewriter.producer(centred, "Sub");
  if (centring != nullptr && averaged_value(rewriter, input_of(*centring, 1)) == input_of(*centring, 0) &&
      replace_with("LayerNormalization", input_of(*centring, 0),
                   reader_with_row(rewriter, output_of(*scaling), "Add"))) {
    return;
  }
  replace_with("RMSNormalization", centred, nullptr);
}

}  // namespace onnxscope
