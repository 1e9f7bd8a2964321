#include "onnxscope/ops/values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "onnxscope/base/checked.h"

namespace onnxscope {
namespace {

constexpr int64_t kFollowedElements = 256;
constexpr int64_t kLargestDenominator = 1 << 24;

// The simplest fraction that rounds to the same float: the author wrote 0.1 or 1/3, whatever the file can hold.
Ratio simplest_ratio(double value, DataType type) {
  const auto rounded = [&](double x) { return type == DataType::kFloat64 ? x : static_cast<float>(x); };
  if (!(std::abs(value) < 0x1p62) || (value == 0 && std::signbit(value))) return {};
  if (value == std::floor(value)) return {static_cast<int64_t>(value)};
  double top = std::floor(value);
  double bottom = 1;
  double previous_top = 1;
  double previous_bottom = 0;
  for (double rest = value - top; rounded(top / bottom) != value;) {
    const double term = std::floor(1 / rest);
    rest = 1 / rest - term;
    previous_top = std::exchange(top, term * top + previous_top);
    previous_bottom = std::exchange(bottom, term * bottom + previous_bottom);
    if (!(bottom <= kLargestDenominator)) return {};
  }
  return {static_cast<int64_t>(top), static_cast<int64_t>(bottom)};
}

Ratio in_lowest_terms(Ratio ratio) {
  if (ratio.bottom == 1) return ratio;
  if (ratio.top.is_unknown()) return {};
  if (Dim whole = floor_div(ratio.top, ratio.bottom); whole * ratio.bottom == ratio.top) return {std::move(whole)};
  return ratio.bottom <= kLargestDenominator ? ratio : Ratio{};
}

// Combines two numerators over their common denominator.
Ratio over_common_denominator(const Ratio& a, const Ratio& b, Dim (*combine)(const Dim&, const Dim&)) {
  const int64_t bottom = std::lcm(a.bottom, b.bottom);
  return in_lowest_terms({combine(a.top * (bottom / a.bottom), b.top * (bottom / b.bottom)), bottom});
}

bool is_held_exactly(const Ratio& number, DataType type) {
  const int64_t top = *number.top.constant(), common = std::gcd(top % number.bottom, number.bottom);
  if (!std::has_single_bit(static_cast<uint64_t>(number.bottom / common)) ||
      !(std::abs(static_cast<double>(top)) < 0x1p53)) {
    return false;
  }
  const double value = static_cast<double>(top) / static_cast<double>(number.bottom);
  return bit_width(type) >= 8 && Tensor::from_doubles({{value}}, {}, type).double_at(0) == value;
}

}  // namespace

bool has_contents(const Fact& fact) {
  return fact.symbolic || (fact.constant && bit_width(fact.type) != 0 && !is_complex(fact.type));
}

bool any_input_has_contents(const OpContext& context) {
  for (int i = 0; i < context.input_count(); ++i) {
    if (context.has_input(i) && has_contents(context.input(i))) return true;
  }
  return false;
}

Ratio element_at(const Fact& fact, int64_t index) {
  if (!has_contents(fact) || index < 0) return {};
  if (fact.symbolic) {
    const auto& [numerators, denominator] = *fact.symbolic;
    return index < std::ssize(numerators) ? in_lowest_terms({numerators[index], denominator}) : Ratio{};
  }
  if (index >= fact.constant->size()) return {};
  return is_floating(fact.type) ? simplest_ratio(fact.constant->double_at(index), fact.type)
                                : Ratio{fact.constant->int_at(index)};
}

Ratio element_at(const Fact& fact, const Shape& position) {
  if (!has_contents(fact) || fact.shape->size() != position.size()) return {};
  int64_t index = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    const int64_t extent = (*fact.shape)[axis].constant().value_or(0);
    if (position[axis] < 0 || position[axis] >= extent) return {};
    index = index * extent + position[axis];
  }
  return element_at(fact, index);
}

Ratio broadcast_element_at(const Fact& fact, const Shape& position) {
  if (!has_contents(fact) || fact.shape->size() > position.size()) return {};
  Shape own(position.end() - std::ssize(*fact.shape), position.end());
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if ((*fact.shape)[axis] == 1) own[axis] = 0;
  }
  return element_at(fact, own);
}

void for_each_position(const Shape& shape, FunctionRef<void(const Shape&)> visit) {
  Shape position(shape.size());
  for (int64_t left = checked_product(shape); left > 0; --left) {
    visit(position);
    for (size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];) position[axis] = 0;
  }
}

void set_elements(OpContext& context, int output, FunctionRef<Ratio(Shape)> element) {
  Fact& fact = context.output(output);
  if (!fact.shape || !std::ranges::all_of(*fact.shape, &Dim::is_constant)) return;
  if (!surely_at_least(kFollowedElements, fact.elements())) return;
  std::vector<Ratio> ratios;
  int64_t denominator = 1;
  for_each_position(*to_constants(*fact.shape), [&](const Shape& position) {
    try {
      Ratio ratio = element(position);
      if (std::lcm(denominator, ratio.bottom) > kLargestDenominator) ratio = {};
      denominator = std::lcm(denominator, ratio.bottom);
      ratios.push_back(std::move(ratio));
    } catch (const Error&) {
      ratios.emplace_back();
    }
  });
  Dims numerators;
  for (const Ratio& ratio : ratios) {
    const bool fits = denominator == 1 || std::abs(ratio.top.constant().value_or(0)) <= INT32_MAX;
    numerators.push_back(fits ? ratio.top * (denominator / ratio.bottom) : Dim::unknown());
  }
  fact.set_values(std::move(numerators), denominator);
}

void same_values(OpContext& context) {
  const Fact& input = context.input(0);
  Fact& output = context.output(0);
  if (!input.constant && !input.symbolic) return;
  std::optional<Shape> shape = output.shape ? to_constants(*output.shape) : std::nullopt;
  if (!shape || output.elements() != input.elements()) return;
  output.symbolic = input.symbolic;
  if (input.constant) output.constant = std::make_shared<const Tensor>(input.constant->reshaped(std::move(*shape)));
}

Ratio operator+(const Ratio& a, const Ratio& b) {
  return over_common_denominator(a, b, [](const Dim& x, const Dim& y) { return x + y; });
}

Ratio operator-(const Ratio& a) { return {-a.top, a.bottom}; }

Ratio operator*(const Ratio& a, const Ratio& b) { return in_lowest_terms({a.top * b.top, a.bottom * b.bottom}); }

Ratio operator/(const Ratio& a, const Ratio& b) {
  if (const std::optional<int64_t> divisor = b.top.constant()) {
    if (*divisor == 0 || *divisor > kLargestDenominator || *divisor < -kLargestDenominator) return {};
    return a * Ratio{*divisor < 0 ? -b.bottom : b.bottom, std::abs(*divisor)};
  }
  const Dim top = a.top * b.bottom;
  const Dim quotient = floor_div(top, b.top);
  return quotient * b.top == top ? in_lowest_terms({quotient, a.bottom}) : Ratio{};
}

Ratio smaller(const Ratio& a, const Ratio& b) { return over_common_denominator(a, b, min); }
Ratio larger(const Ratio& a, const Ratio& b) { return over_common_denominator(a, b, max); }

Dim truncated_div(const Dim& a, const Dim& b) {
  if (surely_less(b, 0)) return -truncated_div(a, -b);
  if (!surely_at_least(b, 0)) return Dim::unknown();
  Dim floor = floor_div(a, b);
  if (surely_at_least(a, 0) || floor * b == a) return floor;
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

Ratio unless_rounded(Ratio result, DataType type, std::initializer_list<Ratio> operands) {
  if (!is_floating(type) || !result.top.is_constant()) return result;
  const auto is_exact = [&](const Ratio& x) { return !x.top.is_constant() || is_held_exactly(x, type); };
  return is_exact(result) && std::ranges::all_of(operands, is_exact) ? std::move(result) : Ratio{};
}

Ratio is_less(const Ratio& a, const Ratio& b) {
  const Dim x = a.top * b.bottom;
  const Dim y = b.top * a.bottom;
  return surely_less(x, y) ? Ratio{1} : surely_at_least(x, y) ? Ratio{0} : Ratio{};
}

Ratio is_equal(const Ratio& a, const Ratio& b) {
  const Dim x = a.top * b.bottom;
  const Dim y = b.top * a.bottom;
  return x == y ? Ratio{1} : surely_differ(x, y) ? Ratio{0} : Ratio{};
}

Ratio negation(const Ratio& truth) { return {1 - truth.top}; }

}  // namespace onnxscope
