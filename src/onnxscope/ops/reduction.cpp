#include "onnxscope/ops/reduction.h"

#include "onnxscope/base/limits.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

Dims without_reduced(const Dims& shape, uint64_t axes, bool keep_dims) {
  Dims result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if ((axes >> axis & 1) == 0) {
      result.push_back(shape[axis]);
    } else if (keep_dims) {
      result.emplace_back(1);
    }
  }
  return result;
}

// Nothing where only the number of axes is known.
std::optional<uint64_t> known_reduced_axes(const OpContext& context, int axes_input) {
  const std::optional<Shape> axes = to_constants(context.values("axes", axes_input).value_or(Dims{}));
  if (!axes) return std::nullopt;
  return reduced_axes(*axes, std::ssize(context.shape(0)), context.attributes().flag("noop_with_empty_axes"));
}

void arg_extreme_shape(OpContext& context) {
  context.set_type(0, DataType::kInt64);
  const Dims& shape = context.shape(0);
  const int64_t axis = normalize_axis(context.attributes().integer("axis", 0), std::ssize(shape));
  context.set_shape(0, without_reduced(shape, uint64_t{1} << axis, context.attributes().flag("keepdims", true)));
  require(shape[axis] != 0 || !surely_less(0, context.output_elements(0)), "axis {} is empty", axis);
}

void top_k_shape(OpContext& context) {
  context.set_type(1, DataType::kInt64);
  Dims shape = context.shape(0);
  Dim& extent = shape[normalize_axis(context.attributes().integer("axis", -1), std::ssize(shape))];
  const Dim k = context.has_input(1) ? context.scalar(1) : context.attributes().integer("k");
  require(!surely_less(extent, k), "k is {}, but the axis has only {} elements", k, extent);
  extent = k.is_unknown() ? context.data_dependent("k", extent) : k;
  context.set_shape(0, shape);
  context.set_shape(1, shape);
}

void log_cum_sum_exp_shape(OpContext& context) {
  same_shape(context);
  normalize_axis(context.attributes().integer("axis", 0), std::ssize(context.shape(0)));
}

CostRule reduction_cost(int per_input, int per_output) {
  return [=](const OpContext& context) {
    return Cost{.other_flops = context.elements(0) * per_input + context.output_elements(0) * per_output};
  };
}

void reduce_values(OpContext& context, Ratio (*combine)(const Ratio&, const Ratio&)) {
  const Fact& input = context.input(0);
  if (!input.symbolic) return;
  const std::optional<uint64_t> axes = known_reduced_axes(context, 1);
  if (!axes) return;
  std::vector<std::optional<Ratio>> results(input.symbolic->numerators.size());
  const Shape shape = *to_constants(*input.shape);
  for_each_position(shape, [&](const Shape& position) {
    int64_t index = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if ((*axes >> axis & 1) == 0) index = index * shape[axis] + position[axis];
    }
    const Ratio element = element_at(input, position);
    std::optional<Ratio>& result = results[index];
    result = result ? unless_rounded(combine(*result, element), input.type, {*result, element}) : element;
  });
  size_t next = 0;
  set_elements(context, 0, [&](const Shape&) { return results[next++].value_or(Ratio{}); });
}

void cum_sum_values(OpContext& context) {
  const Fact& input = context.input(0);
  if (!input.symbolic || input.shape->size() != 1) return;
  const bool exclusive = context.attributes().flag("exclusive");
  const bool reverse = context.attributes().flag("reverse");
  set_elements(context, 0, [&](const Shape& position) {
    Ratio sum{0};
    for (int64_t i = 0; i < std::ssize(input.symbolic->numerators); ++i) {
      if (i == position[0] ? exclusive : (i > position[0]) != reverse) continue;
      const Ratio element = element_at(input, i);
      sum = unless_rounded(sum + element, input.type, {sum, element});
    }
    return sum;
  });
}

}  // namespace

uint64_t reduced_axes(std::span<const int64_t> axes, int64_t rank, bool empty_means_none) {
  require(rank <= limits::kRank, "a rank of {} is too high", rank);
  uint64_t set = axes.empty() && !empty_means_none ? UINT64_MAX : 0;
  for (const int64_t axis : axes) {
    const uint64_t bit = uint64_t{1} << normalize_axis(axis, rank);
    require((set & bit) == 0, "axis {} is given twice", axis);
    set |= bit;
  }
  return set;
}

void reduce_shape(OpContext& context, int axes_input) {
  const Dims& shape = context.shape(0);
  const bool keep_dims = context.attributes().flag("keepdims", true);
  if (const std::optional<uint64_t> axes = known_reduced_axes(context, axes_input)) {
    return context.set_shape(0, without_reduced(shape, *axes, keep_dims));
  }
  const size_t dropped = keep_dims ? 0 : context.values(axes_input).size();
  require(dropped <= shape.size(), "{} axes cannot be reduced in the shape {}", dropped, text_of(shape));
  context.set_shape(0, Dims(shape.size() - dropped, Dim::unknown()));
}

void add_reduction_operators(OperatorTable& table) {
  const auto reduce = [&](std::string_view name, int per_input, int per_output, ValueRule values = nullptr) {
    const ShapeRule shape = [](OpContext& context) { reduce_shape(context, 1); };
    table.add({kOnnx, name, 1, {1, 2}, 1, shape, reduction_cost(per_input, per_output), inputs_at(1), values});
  };
  reduce("ReduceSum", 1, 0, [](OpContext& context) { reduce_values(context, operator+); });
  reduce("ReduceProd", 1, 0, [](OpContext& context) { reduce_values(context, operator*); });
  reduce("ReduceMin", 1, 0, [](OpContext& context) { reduce_values(context, smaller); });
  reduce("ReduceMax", 1, 0, [](OpContext& context) { reduce_values(context, larger); });
  reduce("ReduceMean", 1, 1);
  reduce("ReduceL1", 2, 0);
  reduce("ReduceL2", 2, 1);
  reduce("ReduceSumSquare", 2, 0);
  reduce("ReduceLogSum", 1, 1);
  reduce("ReduceLogSumExp", 2, 1);
  table.add({kOnnx, "ArgMax", 1, 1, 1, arg_extreme_shape, flops_per_input(1)});
  table.add({kOnnx, "ArgMin", 1, 1, 1, arg_extreme_shape, flops_per_input(1)});
  table.add({kOnnx, "TopK", 1, {1, 2}, 2, top_k_shape, flops_per_input(1), inputs_at(1)});
  table.add({kOnnx, "CumSum", 11, 2, 1, same_shape, flops_per_input(1), inputs_at(1), cum_sum_values});
  table.add({kOnnx, "CumProd", 26, 2, 1, same_shape, flops_per_input(1), inputs_at(1)});
  table.add({kOnnx, "LogCumSumExp", 29, 1, 1, log_cum_sum_exp_shape, flops_per_input(3)});
}

}  // namespace onnxscope
