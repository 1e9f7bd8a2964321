#include "onnxscope/ops/rules.h"

#include <algorithm>

namespace onnxscope {
namespace {

std::optional<Dim> broadcast_dim(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() && b.is_constant()) return std::nullopt;
  return broadcast_size(a, b);
}

}  // namespace

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

std::vector<int64_t> normalize_axes(std::vector<int64_t> axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    require(std::find(axes.begin(), axis, *axis) == axis, "axis {} is given twice", *axis);
  }
  return axes;
}

Dims broadcast(std::span<const Dim> a, std::span<const Dim> b) {
  Dims result(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= result.size(); ++i) {
    const std::optional<Dim> dim =
        broadcast_dim(i <= a.size() ? a[a.size() - i] : 1, i <= b.size() ? b[b.size() - i] : 1);
    if (!dim) fail("the shapes {} and {} do not broadcast", text_of(a), text_of(b));
    result[result.size() - i] = *dim;
  }
  return result;
}

void require_broadcastable(std::span<const Dim> shape, std::span<const Dim> target) {
  bool fits = shape.size() <= target.size();
  for (size_t i = 1; fits && i <= shape.size(); ++i) {
    const Dim& dim = shape[shape.size() - i];
    fits = !surely_differ(dim, 1) || !surely_differ(dim, target[target.size() - i]);
  }
  if (!fits) fail("the shape {} does not broadcast to {}", text_of(shape), text_of(target));
}

Dim agree(const Dim& a, const Dim& b, std::string_view what) {
  require(!surely_differ(a, b), "{} differ: {} and {}", what, a, b);
  return b.is_constant() || a.is_unknown() ? b : a;
}

int64_t fixed(const Dim& dim, std::string_view what) {
  if (!dim.is_constant()) throw NotKnown(fmt::format("{} must be a number, but is {}", what, dim));
  return *dim.constant();
}

void same_shape(OpContext& context) {
  for (int i = 0; i < context.output_count(); ++i) context.set_shape(i, context.shape(0));
}

Cost costs_nothing(const OpContext& /*context*/) { return {.bytes = 0}; }

Cost moves_data(const OpContext& /*context*/) { return {}; }

Cost moves_selection(const OpContext& context) {
  Dim bytes = output_bytes(context) + min(output_bytes(context), input_bytes(context, 0));
  for (int i = 1; i < context.input_count(); ++i) bytes += input_bytes(context, i);
  return {.bytes = bytes};
}

CostRule flops_per_output(int64_t steps) {
  return [steps](const OpContext& context) { return Cost{.other_flops = context.output_elements(0) * steps}; };
}

CostRule flops_per_input(int64_t steps) {
  return [steps](const OpContext& context) { return Cost{.other_flops = context.elements(0) * steps}; };
}

Dim input_bytes(const OpContext& context, int index) {
  return context.has_input(index) ? context.input(index).bytes() : 0;
}

Dim output_bytes(const OpContext& context) {
  Dim bytes;
  for (int i = 0; i < context.output_count(); ++i) {
    if (context.has_output(i)) bytes += context.output(i).bytes();
  }
  return bytes;
}

}  // namespace onnxscope
