#pragma once

#include <cstdint>
#include <optional>

#include "onnxscope/kernels/kernel.h"

namespace onnxscope {

// One fully connected layer of every expert, in float32 or quantised. An expert's weights have a row for each output.
// Early exporters declare the last two axes the other way round for the same bytes, so only sizes are looked at.
class ExpertLayer {
 public:
  struct Inputs {
    int weights, bias;
    std::optional<int> scales, zero_points;
  };

  ExpertLayer(KernelSetup& setup, Inputs inputs, int64_t bits);

  bool is_given(const KernelCall& call) const { return call.has_input(inputs_.weights); }

  // The number of one expert's weights.
  int64_t weights_each(const KernelCall& call, int64_t experts) const;

  struct Size {
    int64_t outputs, inputs;
  };

  // An error unless the weights and all that goes with them are of this size.
  void require_size(const KernelCall& call, int64_t experts, Size size) const;

  // Maps each of the rows of `x` to a row of `y`, in parallel.
  void apply(const KernelCall& call, int64_t expert, Size size, const float* x, int64_t rows, float* y) const;

 private:
  int64_t blocks_in_row(const KernelCall& call) const;
  void dequantize(const KernelCall& call, int64_t expert, Size size, int64_t first, int64_t count, float* to) const;

  Inputs inputs_;
  int bits_;
  std::optional<Tensor> constant_floats_;
};

}  // namespace onnxscope
