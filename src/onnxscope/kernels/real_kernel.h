#pragma once

#include <cstdint>
#include <source_location>
#include <string_view>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/kernels/kernel.h"

// For kernels that are written for one floating-point type, and serve the narrower ones by conversion.
namespace onnxscope {

// These rows refuse every other type of input, save at `other_inputs`, which are for `make` to check. Their kernels are
// not called when every output is empty.
KernelRow computed_in_float32(KernelRow row, uint32_t other_inputs = 0);
KernelRow computed_in_float64(KernelRow row, uint32_t other_inputs = 0);

const float* input_floats(const KernelCall& call, int index);
float* output_floats(const KernelCall& call, int index);
// Null where it is omitted.
const float* optional_input_floats(const KernelCall& call, int index);
float* optional_output_floats(const KernelCall& call, int index);

// A parallel loop over rows that each take about `steps` operations on single elements.
void for_each_row(std::string_view label, int64_t rows, int64_t steps, FunctionRef<void(int64_t row)> body,
                  std::source_location site = std::source_location::current());

// Maps each line along the axes [first, last] of input 0 to the same line of output 0. `x` and `y` may be one.
using LineFunction = FunctionRef<void(const float* x, float* y, int64_t size)>;
void map_lines(std::string_view label, const KernelCall& call, int64_t first, int64_t last, LineFunction function,
               std::source_location site = std::source_location::current());

}  // namespace onnxscope
