#pragma once

#include <cstdint>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/ops/context.h"

// What value rules share. They follow the small tensors that are computed from shapes, element by element.
namespace onnxscope {

// One element. The denominator is positive, and other than one only for floating-point types.
struct Ratio {
  Dim top = Dim::unknown();
  int64_t bottom = 1;
};

// Whether anything is known of the elements, and they are real numbers.
bool has_contents(const Fact& fact);
bool any_input_has_contents(const OpContext& context);

// Unknown where the contents are, or where there is no such element.
Ratio element_at(const Fact& fact, int64_t index);
Ratio element_at(const Fact& fact, const Shape& position);
// `position` is one in a shape that the fact's broadcasts to.
Ratio broadcast_element_at(const Fact& fact, const Shape& position);

// Asks for each element of an output, unless its shape is large or symbolic. One that overflows is unknown.
void set_elements(OpContext& context, int output, FunctionRef<Ratio(Shape position)> element);

// Visits every position of a shape, in order.
void for_each_position(const Shape& shape, FunctionRef<void(const Shape&)> visit);

// The value rule of an operator that leaves its first input's elements as they are, and in their order.
void same_values(OpContext& context);

// Arithmetic. `truncated` rounds toward zero.
Ratio operator+(const Ratio& a, const Ratio& b);
Ratio operator-(const Ratio& a);
Ratio operator*(const Ratio& a, const Ratio& b);
Ratio operator/(const Ratio& a, const Ratio& b);
Ratio smaller(const Ratio& a, const Ratio& b);
Ratio larger(const Ratio& a, const Ratio& b);
Dim truncated_div(const Dim& a, const Dim& b);

// Ratios are exact and floats are not. So a step in `type` that ends in a number is unknown if the number, or one that
// it was computed from, would have been rounded.
Ratio unless_rounded(Ratio result, DataType type, std::initializer_list<Ratio> operands);

// Truth values: 0, 1, or unknown where that depends on the symbols.
Ratio is_less(const Ratio& a, const Ratio& b);
Ratio is_equal(const Ratio& a, const Ratio& b);
Ratio negation(const Ratio& truth);

}  // namespace onnxscope
