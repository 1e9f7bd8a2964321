#include "onnxscope/ops/reshape.h"

#include <numeric>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

void shape_of_shape(OpContext& context) {
  context.set_type(0, DataType::kInt64);
  context.set_shape(0, {Dim::unknown()});
  context.set_shape(0, {ShapeWindow(context.attributes()).count(std::ssize(context.shape(0)))});
}

void shape_values(OpContext& context) {
  const Dims& shape = context.shape(0);
  const ShapeWindow window(context.attributes());
  const auto first = shape.begin() + window.first(std::ssize(shape));
  context.output(0).set_values({first, first + window.count(std::ssize(shape))});
}

void size_shape(OpContext& context) {
  context.set_type(0, DataType::kInt64);
  context.set_shape(0, {});
}

void size_values(OpContext& context) {
  if (context.has_shape(0)) context.output(0).set_values({context.elements(0)});
}

// The size that makes `target` hold as many elements as `source`. Sizes that both have cancel first, so that one which
// is unknown, or that would not divide in the algebra, does no harm.
Dim remaining_size(Dims source, const Dims& target, size_t open_axis, const std::vector<bool>& copied) {
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (copied[axis]) source[axis] = 1;
  }
  Dim divisor = 1;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (axis == open_axis || copied[axis]) continue;
    const auto same = target[axis] == 0 ? source.end() : std::ranges::find(source, target[axis]);
    if (same != source.end()) {
      *same = 1;
    } else {
      divisor *= target[axis];
    }
  }
  return divisor == 0 ? divisor : floor_div(product(source), divisor);
}

std::optional<size_t> open_axis_of(const Dims& target) {
  const auto wildcards = std::ranges::count(target, Dim(-1));
  if (wildcards > 1) fail("the shape {} has more than one -1", text_of(target));
  if (wildcards == 1) return std::ranges::find(target, Dim(-1)) - target.begin();
  // A lone size is left open, so that the runtime reads it and can find it wrong.
  if (target.size() == 1 || std::ranges::count_if(target, &Dim::is_unknown) != 1) return std::nullopt;
  return std::ranges::find_if(target, &Dim::is_unknown) - target.begin();
}

// Whether a computed size could be a 0 that copies another size, or a -1. Where a 0 would empty the input and nothing
// can make up for the copy, the node fails instead.
bool may_be_special(const Dim& size, const Dims* source, size_t axis, bool zero_copies, bool has_open_axis) {
  if (size.is_constant() || size.is_unknown() || surely_at_least(size, 1)) return false;
  if (source == nullptr) return true;
  if (axis < source->size() && surely_empty_together(size, (*source)[axis])) return false;
  const bool may_copy = zero_copies && axis < source->size();
  if (floor_mod(product(*source), size) == 0) return may_copy && has_open_axis;
  return may_copy || !surely_at_least(size, 0);
}

void reshape_shape(OpContext& context) {
  const std::optional<Dims> requested = context.values("shape", 1);
  require(requested.has_value(), "it has no shape");
  Dims target = *requested;
  const std::optional<size_t> open_axis = open_axis_of(target);
  const Dims* source = context.has_shape(0) ? &context.shape(0) : nullptr;
  const bool zero_copies = !context.attributes().flag("allowzero");
  for (size_t axis = 0; !context.in_analysis() && axis < target.size(); ++axis) {
    if (may_be_special(target[axis], source, axis, zero_copies, open_axis.has_value())) target[axis] = Dim::unknown();
  }
  std::vector<bool> copied(target.size());
  for (size_t axis = 0; zero_copies && axis < target.size(); ++axis) {
    if (target[axis] != 0) continue;
    require(source == nullptr || axis < source->size(), "the input has no axis {} for a 0 to copy", axis);
    copied[axis] = true;
    target[axis] = source != nullptr ? (*source)[axis] : Dim::unknown();
  }
  if (open_axis) {
    target[*open_axis] = source != nullptr ? remaining_size(*source, target, *open_axis, copied) : Dim::unknown();
  }
  if (source != nullptr && surely_differ(product(*source), product(target))) {
    fail("the shape {} cannot become {}", text_of(*source), text_of(*requested));
  }
  context.set_shape(0, std::move(target));
}

void flatten_shape(OpContext& context) {
  context.set_shape(0, Dims(2, Dim::unknown()));
  const std::span<const Dim> shape = context.shape(0);
  int64_t axis = context.attributes().integer("axis", 1);
  if (axis != std::ssize(shape)) axis = normalize_axis(axis, std::ssize(shape));
  context.set_shape(0, {product(shape.first(axis)), product(shape.subspan(axis))});
}

Shape axes_of_size_one(const Dims& shape) {
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) {
      axes.push_back(axis);
    } else if (!surely_differ(shape[axis], 1)) {
      throw NotKnown(fmt::format("a Squeeze without axes needs to know whether {} is 1", shape[axis]));
    }
  }
  return axes;
}

void squeeze_shape(OpContext& context) {
  const Dims& shape = context.shape(0);
  const Dims listed = context.values("axes", 1).value_or(Dims{});
  require(listed.size() <= shape.size(), "{} axes cannot leave a rank of {}", listed.size(), shape.size());
  std::optional<Shape> known = listed.empty() ? axes_of_size_one(shape) : to_constants(listed);
  if (!known && listed.size() == shape.size()) known = first_axes(shape.size());
  if (!known) return context.set_shape(0, Dims(shape.size() - listed.size(), Dim::unknown()));
  const Shape axes = normalize_axes(*known, std::ssize(shape));
  Dims result;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) {
      result.push_back(shape[axis]);
    } else if (surely_differ(shape[axis], 1)) {
      fail("axis {} of the shape {} cannot be squeezed", axis, text_of(shape));
    }
  }
  context.set_shape(0, std::move(result));
}

void unsqueeze_shape(OpContext& context) {
  Dims shape = context.shape(0);
  const std::optional<Dims> listed = context.values("axes", 1);
  require(listed.has_value(), "it has no axes");
  const int64_t rank = std::ssize(shape) + std::ssize(*listed);
  context.set_shape(0, Dims(rank, Dim::unknown()));
  const std::optional<Shape> known = to_constants(*listed);
  if (!known) return;
  Shape axes = normalize_axes(*known, rank);
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  context.set_shape(0, std::move(shape));
}

void identity_shape(OpContext& context) {
  if (context.has_shape(0)) return same_shape(context);
  context.set_output(0, context.input(0));
}

}  // namespace

Shape first_axes(size_t count) {
  Shape axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void add_reshape_operators(OperatorTable& table) {
  table.add({kOnnx, "Shape", 1, 1, 1, shape_of_shape, costs_nothing, inputs_at(0), shape_values});
  table.add({kOnnx, "Size", 1, 1, 1, size_shape, costs_nothing, inputs_at(0), size_values});
  table.add({kOnnx, "Reshape", 1, {1, 2}, 1, reshape_shape, costs_nothing, inputs_at(1), same_values});
  table.add({kOnnx, "Flatten", 1, 1, 1, flatten_shape, costs_nothing, 0, same_values});
  table.add({kOnnx, "Squeeze", 1, {1, 2}, 1, squeeze_shape, costs_nothing, inputs_at(1), same_values});
  table.add({kOnnx, "Unsqueeze", 1, {1, 2}, 1, unsqueeze_shape, costs_nothing, inputs_at(1), same_values});
  table.add({kOnnx, "Identity", 1, 1, 1, identity_shape, costs_nothing, 0, same_values});
  // onnxruntime inserts these between devices.
  table.add({kOnnx, "MemcpyFromHost", 1, 1, 1, identity_shape, moves_data, 0, same_values});
  table.add({kOnnx, "MemcpyToHost", 1, 1, 1, identity_shape, moves_data, 0, same_values});
}

}  // namespace onnxscope
