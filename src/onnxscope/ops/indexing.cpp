#include "onnxscope/ops/indexing.h"

#include <algorithm>
#include <functional>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

int64_t indexed_axis(const OpContext& context, int64_t fallback = 0) {
  return normalize_axis(context.attributes().integer("axis", fallback), std::ssize(context.shape(0)));
}

// An element of the second input, as a position on an axis of the first. NotKnown unless both are numbers.
int64_t known_index(const OpContext& context, const Shape& position, int64_t axis) {
  const Dim index = element_at(context.input(1), position).top;
  return fixed(surely_less(index, 0) ? index + context.shape(0)[axis] : index, "an index");
}

bool follows_gather(const OpContext& context) { return context.input(0).symbolic && has_contents(context.input(1)); }

void gather_shape(OpContext& context) {
  context.set_shape(0, gathered_shape(context.shape(0), context.shape(1), indexed_axis(context)));
}

void gather_values(OpContext& context) {
  if (!follows_gather(context)) return;
  const int64_t axis = indexed_axis(context);
  set_elements(context, 0, [&](Shape position) {
    const auto first = position.begin() + axis;
    const auto last = first + std::ssize(context.shape(1));
    const int64_t index = known_index(context, {first, last}, axis);
    position.insert(position.erase(first, last), index);
    return element_at(context.input(0), position);
  });
}

void check_element_indices(const OpContext& context) {
  const Dims& data = context.shape(0);
  const Dims& indices = context.shape(1, std::ssize(data));
  const int64_t axis = indexed_axis(context);
  for (int64_t i = 0; i < std::ssize(data); ++i) {
    if (i != axis && surely_less(data[i], indices[i])) {
      fail("indices of shape {} do not fit data of shape {}", text_of(indices), text_of(data));
    }
  }
}

void gather_elements_shape(OpContext& context) {
  context.set_shape(0, context.shape(1));
  if (context.has_shape(0)) check_element_indices(context);
}

void gather_elements_values(OpContext& context) {
  if (!follows_gather(context)) return;
  const int64_t axis = indexed_axis(context);
  set_elements(context, 0, [&](Shape position) {
    position[axis] = known_index(context, position, axis);
    return element_at(context.input(0), position);
  });
}

// What the index tuples of GatherND and ScatterND select.
Dims tuple_selection_shape(const OpContext& context, int64_t batch_dims) {
  const Dims& data = context.shape(0);
  Dims shape = context.shape_of_rank_at_least(1, 1);
  const int64_t tuple = fixed(shape.back(), "the length of an index tuple");
  shape.pop_back();
  if (batch_dims < 0 || batch_dims > std::ssize(shape) || tuple > std::ssize(data) - batch_dims) {
    fail("indices of shape {} do not fit data of shape {}", text_of(context.shape(1)), text_of(data));
  }
  for (int64_t i = 0; i < batch_dims; ++i) shape[i] = agree(shape[i], data[i], "the batch sizes");
  shape.insert(shape.end(), data.begin() + batch_dims + tuple, data.end());
  return shape;
}

void gather_nd_shape(OpContext& context) {
  context.set_shape(0, tuple_selection_shape(context, context.attributes().integer("batch_dims", 0)));
}

void check_updates(const OpContext& context, const Dims& expected) {
  const Dims& updates = context.shape(2);
  if (!std::ranges::equal(updates, expected, std::not_fn(surely_differ))) {
    fail("the updates must have the shape {}, not {}", text_of(expected), text_of(updates));
  }
}

bool knows_indices_and_updates(const OpContext& context) { return context.has_shape(1) && context.has_shape(2); }

void scatter_elements_shape(OpContext& context) {
  same_shape(context);
  if (!knows_indices_and_updates(context)) return;
  check_element_indices(context);
  check_updates(context, context.shape(1));
}

void scatter_nd_shape(OpContext& context) {
  same_shape(context);
  if (knows_indices_and_updates(context) && context.shape_of_rank_at_least(1, 1).back().is_constant()) {
    check_updates(context, tuple_selection_shape(context, 0));
  }
}

// `target_of` gives the position in the data that an update goes to.
void scatter_values(OpContext& context, FunctionRef<Shape(const Shape&)> target_of) {
  const Fact& updates = context.input(2);
  if (!context.input(0).symbolic && !updates.symbolic) return;
  const std::optional<Shape> shape = updates.shape ? to_constants(*updates.shape) : std::nullopt;
  if (!shape || !context.input(1).constant || scatter_reduction(context.attributes()) != ScatterReduction::kNone)
    return;
  if (!surely_at_least(context.elements(0), updates.elements())) return;
  set_elements(context, 0, [&](const Shape& position) {
    Ratio result = element_at(context.input(0), position);
    for_each_position(*shape, [&](const Shape& update) {
      if (target_of(update) == position) result = element_at(updates, update);
    });
    return result;
  });
}

void scatter_elements_values(OpContext& context) {
  scatter_values(context, [&](Shape position) {
    const int64_t axis = indexed_axis(context);
    position[axis] = known_index(context, position, axis);
    return position;
  });
}

void scatter_nd_values(OpContext& context) {
  scatter_values(context, [&](const Shape& position) {
    const auto rest = position.begin() + std::ssize(context.shape(1)) - 1;
    Shape component(position.begin(), rest);
    Shape target;
    for (component.push_back(0); context.shape(1).back() != component.back(); ++component.back()) {
      target.push_back(known_index(context, component, component.back()));
    }
    target.insert(target.end(), rest, position.end());
    return target;
  });
}

Cost scatter_cost(const OpContext& context) {
  return {.other_flops = scatter_reduction(context.attributes()) == ScatterReduction::kNone ? 0 : context.elements(2)};
}

void tensor_scatter_shape(OpContext& context) {
  same_shape(context);
  const Dims& cache = context.shape(0);
  const int64_t axis = indexed_axis(context, -2);
  require(axis != 0, "the sequence axis cannot be the batch axis");
  if (context.has_input(2) && context.has_shape(2)) agree(context.shape(2, 1)[0], cache[0], "the batch sizes");
  if (!context.has_shape(1)) return;
  const Dims& update = context.shape(1, std::ssize(cache));
  for (int64_t i = 0; i < std::ssize(cache); ++i) {
    if (i == axis ? surely_less(cache[i], update[i]) : surely_differ(cache[i], update[i])) {
      fail("an update of shape {} does not fit a cache of shape {}", text_of(update), text_of(cache));
    }
  }
}

// The operator stands for an update in place.
Cost tensor_scatter_cost(const OpContext& context) {
  return {.bytes = 2 * input_bytes(context, 1) + input_bytes(context, 2)};
}

void one_hot_shape(OpContext& context) {
  context.set_type(0, context.type(2));
  Dims shape = context.shape(0);
  if (context.has_shape(2)) agree(context.elements(2), 2, "the numbers of values given and needed");
  const Tensor* stored = context.demand_constant(1);  // it may be a fraction
  const Dim depth = stored != nullptr && stored->size() == 1 ? stored->int_at(0) : context.scalar(1);
  shape.insert(shape.begin() + normalize_axis(context.attributes().integer("axis", -1), std::ssize(shape) + 1), depth);
  context.set_shape(0, std::move(shape));
}

// How many of an input's elements are not zero, of which there are at most so many.
Dim count_of_nonzero(const OpContext& context, int index, const Dim& at_most) {
  if (const Tensor* known = context.demand_constant(index); known != nullptr && has_contents(context.input(index))) {
    int64_t count = 0;
    for (int64_t i = 0; i < known->size(); ++i) count += known->double_at(i) != 0 ? 1 : 0;
    return count;
  }
  if (!context.input(index).symbolic) return context.data_dependent("count", at_most);
  Dim count;
  for (const Dim& element : context.input(index).symbolic->numerators) count += negation(is_equal({element}, {0})).top;
  return count.is_unknown() ? context.data_dependent("count", at_most) : count;
}

void non_zero_shape(OpContext& context) {
  context.set_type(0, DataType::kInt64);
  context.set_shape(0, Dims(2, Dim::unknown()));
  context.set_shape(0, {std::ssize(context.shape(0)), count_of_nonzero(context, 0, context.elements(0))});
}

// The input, flattened unless the node has an axis, and the axis along which slices are selected.
std::pair<Dims, int64_t> slices_of_input(const OpContext& context) {
  if (context.attributes().has("axis")) return {context.shape(0), indexed_axis(context)};
  return {{context.has_shape(0) ? context.elements(0) : Dim::unknown()}, 0};
}

void compress_shape(OpContext& context) {
  auto [shape, axis] = slices_of_input(context);
  shape[axis] = count_of_nonzero(context, 1, min(shape[axis], context.shape(1, 1)[0]));
  context.set_shape(0, std::move(shape));
}

void unique_shape(OpContext& context) {
  for (int i = 1; i < context.output_count(); ++i) context.set_type(i, DataType::kInt64);
  auto [shape, axis] = slices_of_input(context);
  const Dim count = context.data_dependent("count", shape[axis]);
  context.set_shape(1, {count});
  context.set_shape(2, {shape[axis]});
  context.set_shape(3, {count});
  shape[axis] = count;
  context.set_shape(0, std::move(shape));
}

}  // namespace

Dims gathered_shape(const Dims& data, const Dims& indices, int64_t axis) {
  Dims shape = data;
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
  return shape;
}

void add_indexing_operators(OperatorTable& table) {
  const uint32_t indices = inputs_at(1);
  table.add({kOnnx, "Gather", 1, 2, 1, gather_shape, moves_selection, indices, gather_values});
  table.add(
      {kOnnx, "GatherElements", 11, 2, 1, gather_elements_shape, moves_selection, indices, gather_elements_values});
  table.add({kOnnx, "GatherND", 11, 2, 1, gather_nd_shape, moves_selection, indices});
  table.add({kMicrosoft, "GatherND", 1, 2, 1, gather_nd_shape, moves_selection, indices});
  table.add({kOnnx, "Scatter", 9, 3, 1, scatter_elements_shape, scatter_cost, indices, scatter_elements_values});
  table.add(
      {kOnnx, "ScatterElements", 11, 3, 1, scatter_elements_shape, scatter_cost, indices, scatter_elements_values});
  table.add({kOnnx, "ScatterND", 11, 3, 1, scatter_nd_shape, scatter_cost, indices, scatter_nd_values});
  table.add({kOnnx, "TensorScatter", 24, {2, 3}, 1, tensor_scatter_shape, tensor_scatter_cost, inputs_at(2)});
  table.add({kOnnx, "OneHot", 9, 3, 1, one_hot_shape, moves_data, inputs_at(0, 1, 2)});
  table.add({kOnnx, "Compress", 9, 2, 1, compress_shape, moves_selection, indices});
  table.add({kOnnx, "NonZero", 9, 1, 1, non_zero_shape, flops_per_input(1)});
  table.add({kOnnx, "Unique", 11, 1, {1, 4}, unique_shape, flops_per_input(1)});
}

}  // namespace onnxscope
