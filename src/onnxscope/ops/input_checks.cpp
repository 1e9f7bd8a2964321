#include "onnxscope/ops/input_checks.h"

#include <algorithm>

#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

bool is_checkable(const OpContext& context, int index) { return context.has_input(index) && context.has_shape(index); }

}  // namespace

void require_shape(const OpContext& context, int index, std::initializer_list<Dim> expected) {
  if (!is_checkable(context, index)) return;
  const Dims& shape = context.shape(index);
  if (!std::ranges::equal(shape, expected, [](const Dim& a, const Dim& b) { return !surely_differ(a, b); })) {
    fail("input {} must have the shape {}, but has {}", index, text_of(expected), text_of(shape));
  }
}

void require_elements(const OpContext& context, int index, const Dim& expected) {
  if (!is_checkable(context, index) || !surely_differ(context.elements(index), expected)) return;
  fail("input {} must hold {} elements, but its shape is {}", index, expected, text_of(context.shape(index)));
}

void require_broadcast_to(const OpContext& context, int index, const Dims& target) {
  if (is_checkable(context, index)) require_broadcastable(context.shape(index), target);
}

void require_together(const OpContext& context, int first, int second) {
  require(context.has_input(first) == context.has_input(second), "inputs {} and {} must be given together", first,
          second);
}

int64_t positive_attribute(const Attributes& attributes, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = attributes.integer(name, fallback);
  require(value > 0, "{} must be positive, but is {}", name, value);
  return value;
}

Dim divide_evenly(const Dim& whole, const Dim& parts, std::string_view what) {
  require(parts != 0 && !surely_differ(floor_mod(whole, parts), 0), "{} does not divide into {} {}", whole, parts,
          what);
  return floor_div(whole, parts);
}

int64_t count_inputs(const OpContext& context, std::initializer_list<int> indices) {
  return std::ranges::count_if(indices, [&](int index) { return context.has_input(index); });
}

Dim bytes_with_lookups(const OpContext& context, std::initializer_list<int> tables, const Dim& rows) {
  Dim bytes = output_bytes(context);
  for (int i = 0; i < context.input_count(); ++i) {
    const Dim whole = input_bytes(context, i);
    if (whole == 0 || std::ranges::count(tables, i) == 0) {
      bytes += whole;
    } else {
      const Dim& stored_rows = context.shape_of_rank_at_least(i, 1).front();
      bytes += floor_div(whole, stored_rows) * min(rows, stored_rows);
    }
  }
  return bytes;
}

}  // namespace onnxscope
