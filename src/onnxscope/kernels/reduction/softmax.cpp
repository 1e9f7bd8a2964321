#include "onnxscope/kernels/reduction/softmax.h"

#include <algorithm>
#include <cmath>
#include <utility>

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

KernelRow softmax_row(std::string_view name, void (*function)(const float*, float*, int64_t)) {
  const auto make = [function](KernelSetup& setup) -> Kernel {
    return [function, attributes = SoftmaxAttributes(setup.attributes(), setup.opset())](KernelCall& call) {
      const auto [first, last] = softmax_axes(attributes, call.input(0));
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
