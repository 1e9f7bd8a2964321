#include "onnxscope/kernels/reduction/softmax.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/softmax.h"

namespace onnxscope {
namespace {

void hardmax(const float* x, float* y, int64_t size) {
  const int64_t largest = std::max_element(x, x + size) - x;
  std::fill_n(y, size, 0);
  y[largest] = 1;
}

std::pair<int64_t, int64_t> softmax_axes(const SoftmaxAttributes& attributes, const Tensor& x) {
  const int64_t axis = normalize_axis(attributes.axis, x.rank());
  return {axis, attributes.flattens ? x.rank() - 1 : axis};
}

Kernel make_double_softmax(KernelSetup& setup) {
  return [attributes = SoftmaxAttributes(setup.attributes(), setup.opset()),
          logarithmic = setup.node().is("LogSoftmax")](KernelCall& call) {
    const auto [first, last] = softmax_axes(attributes, call.input(0));
    log_softmax_in_double(call.input(0), first, last, call.output(0));
    auto* y = call.output(0).mutable_data<double>();
    if (!logarithmic) std::transform(y, y + call.output(0).size(), y, [](double x) { return std::exp(x); });
  };
}

// False for long lines, and for a few, which are faster one by one.
bool softmax_across_lines(const KernelCall& call, const AxisSplit& split) {
  constexpr int64_t kLongest = 48, kFewest = 8, kLinesAtOnce = 128;
  const bool contiguous = split.inner == 1;
  const int64_t runs = contiguous ? 1 : split.outer, lines = contiguous ? split.outer : split.inner;
  if (split.extent > kLongest || lines < kFewest) return false;
  const int64_t blocks = ceil_div(lines, kLinesAtOnce);
  for_each_row("softmax", runs * blocks, 2 * split.extent * std::min(lines, kLinesAtOnce), [&](int64_t block) {
    const int64_t line = block % blocks * kLinesAtOnce;
    const int64_t start = contiguous ? line * split.extent : block / blocks * split.extent * split.inner + line;
    simd::softmax_across(input_floats(call, 0) + start, output_floats(call, 0) + start, split.extent, split.inner,
                         std::min(kLinesAtOnce, lines - line));
  });
  return true;
}

KernelRow softmax_row(std::string_view name, void (*function)(const float*, float*, int64_t)) {
  const auto make = [function](KernelSetup& setup) -> Kernel {
    return [function, attributes = SoftmaxAttributes(setup.attributes(), setup.opset())](KernelCall& call) {
      const auto [first, last] = softmax_axes(attributes, call.input(0));
      if (function == simd::softmax && softmax_across_lines(call, {call.input(0).shape(), first, last})) return;
      map_lines("softmax", call, first, last, function);
    };
  };
  return computed_in_float32({kOnnx, name, make, Aliasing::kInPlace});
}

KernelRow also_in_double(KernelRow row) {
  row.make = [make = std::move(row.make)](KernelSetup& setup) {
    return setup.type(0) == DataType::kFloat64 ? make_double_softmax(setup) : make(setup);
  };
  return row;
}

}  // namespace

// The largest term is exactly 1, and is kept out of the sum so as not to swallow the others.
void log_softmax_in_double(const Tensor& scores, int64_t first, int64_t last, Tensor& result) {
  if (scores.size() == 0) return;
  const AxisSplit split(scores.shape(), first, last);
  const int64_t step = split.inner, end = split.extent * step;
  for_each_row("log softmax", split.outer * step, 32 * split.extent, [&](int64_t line) {
    const int64_t start = line / step * end + line % step;
    const double* x = scores.data<double>() + start;
    int64_t top = 0;
    for (int64_t i = 0; i < end; i += step) top = x[i] > x[top] ? i : top;
    const double largest = x[top];
    double others = 0;
    for (int64_t i = 0; i < end; i += step) others += i == top ? 0 : std::exp(x[i] - largest);
    const double logarithm = std::log1p(others);
    double* y = result.mutable_data<double>() + start;
    for (int64_t i = 0; i < end; i += step) y[i] = x[i] - largest - logarithm;
  });
}

void add_softmax_kernels(KernelTable& table) {
  table.add(also_in_double(softmax_row("Softmax", simd::softmax)));
  table.add(also_in_double(softmax_row("LogSoftmax", simd::log_softmax)));
  table.add(softmax_row("Hardmax", hardmax));
}

}  // namespace onnxscope
