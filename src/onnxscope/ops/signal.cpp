#include "onnxscope/ops/signal.h"

#include <bit>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

Dim onesided_bins(const Dim& length) { return floor_div(length, 2) + 1; }

void require_real_or_complex(const Dim& parts) {
  require(!surely_differ(parts, 1) || !surely_differ(parts, 2), "the last size must be 1 or 2, but is {}", parts);
}

// The radix-2 transform's 5n log2(n), with the logarithm rounded up.
Dim transform_flops(const Dim& length) {
  if (!length.is_constant()) return Dim::unknown();
  return 5 * length * static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(*length.constant() - 1)));
}

struct DftSizes {
  explicit DftSizes(const OpContext& context) : attributes(context.attributes(), context.opset()) {
    const Dims& x = context.shape_of_rank_at_least(0, 2);
    axis = normalize_axis(context.has_input(2) ? fixed(context.scalar(2), "the axis") : attributes.axis, std::ssize(x));
    require(axis + 1 < std::ssize(x), "the last axis holds real and imaginary parts, and cannot be transformed");
    if (context.has_input(1)) {
      length = context.scalar(1);
    } else {
      length = attributes.gives_real() ? 2 * (x[axis] - 1) : x[axis];
    }
    require(!surely_less(length, 1), "the transform's length is {}", length);
  }

  DftAttributes attributes;
  int64_t axis;
  Dim length;
};

void dft_shape(OpContext& context) {
  Dims shape = context.shape_of_rank_at_least(0, 2);
  context.set_shape(0, Dims(shape.size(), Dim::unknown()));
  const DftSizes sizes(context);
  require_real_or_complex(shape.back());
  shape[sizes.axis] =
      sizes.attributes.onesided && !sizes.attributes.inverse ? onesided_bins(sizes.length) : sizes.length;
  shape.back() = sizes.attributes.gives_real() ? 1 : 2;
  context.set_shape(0, std::move(shape));
}

Cost dft_cost(const OpContext& context) {
  const DftSizes sizes(context);
  Dims others = context.shape(0);
  others[sizes.axis] = others.back() = 1;
  return {.other_flops = product(others) * transform_flops(sizes.length)};
}

Dim frame_length(const OpContext& context) {
  if (!context.has_input(2)) return context.has_input(3) ? context.scalar(3) : context.shape(0)[1];
  const Dim& window = context.shape(2, 1)[0];
  return context.has_input(3) ? agree(window, context.scalar(3), "the lengths of window and frame") : window;
}

// PyTorch's exporter leaves out the last axis of a real signal.
void stft_shape(OpContext& context) {
  const Dims& x = context.shape(0);
  if (x.size() != 2) require_real_or_complex(context.shape(0, 3)[2]);
  const Dim length = frame_length(context);
  const Dim step = context.scalar(1);
  require(!surely_less(step, 1) && !surely_less(length, 1) && !surely_less(x[1], length),
          "frames of {} samples, {} apart, do not fit a signal of {}", length, step, x[1]);
  const Dim bins = context.attributes().flag("onesided", true) ? onesided_bins(length) : length;
  context.set_shape(0, {x[0], floor_div(x[1] - length, step) + 1, bins, 2});
}

Cost stft_cost(const OpContext& context) {
  const Dims& output = context.output_shape(0);
  const Dim length = frame_length(context);
  return {.other_flops = output[0] * output[1] * (transform_flops(length) + length * count_inputs(context, {2}))};
}

void set_generated_type(OpContext& context) {
  context.set_type(0, context.attributes().type("output_datatype", DataType::kFloat32));
}

void window_function_shape(OpContext& context) {
  set_generated_type(context);
  context.set_shape(0, {context.scalar(0)});
}

void mel_matrix_shape(OpContext& context) {
  set_generated_type(context);
  context.set_shape(0, {onesided_bins(context.scalar(1)), context.scalar(0)});
  for (const int i : {2, 3, 4}) require_elements(context, i, 1);
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
  table.add({kOnnx, "DFT", 17, {1, 3}, 1, dft_shape, dft_cost, inputs_at(1, 2)});
  table.add({kOnnx, "STFT", 17, {2, 4}, 1, stft_shape, stft_cost, inputs_at(1, 3)});
  table.add({kOnnx, "HannWindow", 17, 1, 1, window_function_shape, flops_per_output(4), inputs_at(0)});
  table.add({kOnnx, "HammingWindow", 17, 1, 1, window_function_shape, flops_per_output(4), inputs_at(0)});
  table.add({kOnnx, "BlackmanWindow", 17, 1, 1, window_function_shape, flops_per_output(8), inputs_at(0)});
  table.add({kOnnx, "MelWeightMatrix", 17, 5, 1, mel_matrix_shape, flops_per_output(2), inputs_at(0, 1, 2, 3, 4)});
}

}  // namespace onnxscope
