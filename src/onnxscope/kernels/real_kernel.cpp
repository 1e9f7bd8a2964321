#include "onnxscope/kernels/real_kernel.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

constexpr int64_t kRowStepsPerThread = 32768;

template <DataType Wide>
DataType widened_to(DataType type) {
  return type == DataType::kFloat16 || type == DataType::kBfloat16 || type == DataType::kFloat32 ? Wide : type;
}

bool has_elements_to_write(const KernelCall& call) {
  for (int i = 0; i < call.output_count(); ++i) {
    if (call.has_output(i) && call.output(i).size() > 0) return true;
  }
  return false;
}

KernelRow computed_in(ComputeType compute_type, KernelRow row, uint32_t other_inputs) {
  row.make = [=, make = std::move(row.make)](KernelSetup& setup) {
    for (int i = 0; i < setup.input_count(); ++i) {
      if (!setup.has_input(i) || (i < 32 && (other_inputs >> i & 1) != 0)) continue;
      if (compute_type(setup.type(i)) != compute_type(DataType::kFloat32)) setup.refuse_type(i);
    }
    return computing_in(compute_type, setup, [kernel = make(setup)](KernelCall& call) {
      if (has_elements_to_write(call)) kernel(call);
    });
  };
  return row;
}

}  // namespace

KernelRow computed_in_float32(KernelRow row, uint32_t other_inputs) {
  return computed_in(widened_to<DataType::kFloat32>, std::move(row), other_inputs);
}

KernelRow computed_in_float64(KernelRow row, uint32_t other_inputs) {
  return computed_in(widened_to<DataType::kFloat64>, std::move(row), other_inputs);
}

const float* input_floats(const KernelCall& call, int index) { return call.input(index).data<float>(); }

float* output_floats(const KernelCall& call, int index) { return call.output(index).mutable_data<float>(); }

const float* optional_input_floats(const KernelCall& call, int index) {
  return call.has_input(index) ? input_floats(call, index) : nullptr;
}

float* optional_output_floats(const KernelCall& call, int index) {
  return call.has_output(index) ? output_floats(call, index) : nullptr;
}

void for_each_row(std::string_view label, int64_t rows, int64_t steps, FunctionRef<void(int64_t row)> body,
                  std::source_location site) {
  constexpr int64_t kCallSteps = 32;
  const auto run = [body](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  };
  parallel_for(label, rows, ceil_div(kRowStepsPerThread, steps + kCallSteps), run, site);
}

// Lines that are not contiguous are turned upright a few at a time.
void map_lines(std::string_view label, const KernelCall& call, int64_t first, int64_t last, LineFunction function,
               std::source_location site) {
  constexpr int64_t kLines = 32;
  const AxisSplit split(call.input(0).shape(), first, last);
  const float* x = input_floats(call, 0);
  float* y = output_floats(call, 0);
  const int64_t size = split.extent, blocks = ceil_div(split.inner, kLines);
  const auto map_block = [&](int64_t block) {
    if (split.inner == 1) return function(x + block * size, y + block * size, size);
    const int64_t column = block % blocks * kLines, count = std::min(kLines, split.inner - column);
    const int64_t start = block / blocks * size * split.inner + column;
    thread_local simd::Scratch scratch;
    auto* lines = scratch.get<float>(count * size);
    simd::transpose32(x + start, split.inner, size, count, lines, size);
    for (int64_t i = 0; i < count; ++i) function(lines + i * size, lines + i * size, size);
    simd::transpose32(lines, size, count, size, y + start, split.inner);
  };
  for_each_row(label, split.outer * blocks, 4 * size * std::min(kLines, split.inner), map_block, site);
}

}  // namespace onnxscope
