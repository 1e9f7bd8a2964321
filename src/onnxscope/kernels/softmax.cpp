#include "onnxscope/ops/softmax.h"

#include <algorithm>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

void hardmax(const float* x, float* y, int64_t size) {
  const int64_t largest = std::max_element(x, x + size) - x;
  std::fill_n(y, size, 0);
  y[largest] = 1;
}

KernelRow softmax_row(std::string_view name, void (*function)(const float*, float*, int64_t)) {
  const auto make = [function](KernelSetup& setup) -> Kernel {
    return [function, attributes = SoftmaxAttributes(setup.attributes(), setup.opset())](KernelCall& call) {
      const int64_t rank = call.input(0).rank(), axis = normalize_axis(attributes.axis, rank);
      map_lines("softmax", call, axis, attributes.flattens ? rank - 1 : axis, function);
    };
  };
  return computed_in_float32({kOnnx, name, make, Aliasing::kInPlace});
}

}  // namespace

void add_softmax_kernels(KernelTable& table) {
  table.add(softmax_row("Softmax", simd::softmax));
  table.add(softmax_row("LogSoftmax", simd::log_softmax));
  table.add(softmax_row("Hardmax", hardmax));
}

}  // namespace onnxscope
