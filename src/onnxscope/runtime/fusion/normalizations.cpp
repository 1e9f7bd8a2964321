#include <utility>
#include <vector>

#include "onnxscope/runtime/fusion/patterns.h"

// LayerNormalization and RMSNormalization over the last axis, as exporters spelled them before they were operators.
namespace onnxscope {
namespace {

// What `value` is the mean of, along the last axis.
ValueId averaged_value(const Rewriter& rewriter, ValueId value) {
  const Step* mean = rewriter.producer(value, "ReduceMean");
  if (mean == nullptr) return kAbsent;
  const Attributes attributes(*mean->node);
  const Tensor* given = rewriter.constant(input_of(*mean, 1));
  const std::vector<int64_t> axes = given != nullptr ? given->to_ints() : attributes.integers("axes");
  const ValueId x = input_of(*mean, 0);
  const bool last = axes.size() == 1 && (axes[0] == -1 || axes[0] + 1 == rewriter.rank(x));
  return last && attributes.flag("keepdims", true) ? x : kAbsent;
}

bool is_square_of(const Rewriter& rewriter, ValueId value, ValueId x) {
  const Step* step = rewriter.producer(value);
  if (step == nullptr || input_of(*step, 0) != x) return false;
  const ValueId second = input_of(*step, 1);
  return (step->node->is("Pow") && rewriter.scalar(second, x) == 2) || (step->node->is("Mul") && second == x);
}

// For sqrt(mean(x^2) + epsilon).
std::optional<double> epsilon_of_deviation(const Rewriter& rewriter, ValueId value, ValueId x) {
  const Step* root = rewriter.producer(value, "Sqrt");
  const Step* sum = root != nullptr ? rewriter.producer(input_of(*root, 0), "Add") : nullptr;
  if (sum == nullptr) return std::nullopt;
  for (const ValueId mean : sum->node->inputs) {
    if (is_square_of(rewriter, averaged_value(rewriter, mean), x)) return rewriter.scalar(other_input(*sum, mean), x);
  }
  return std::nullopt;
}

ValueId inverted_value(const Rewriter& rewriter, ValueId value) {
  if (const Step* step = rewriter.producer(value, "Reciprocal")) return input_of(*step, 0);
  const Step* step = rewriter.producer(value, "Div");
  return step != nullptr && rewriter.scalar(input_of(*step, 0), value) == 1 ? input_of(*step, 1) : kAbsent;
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
