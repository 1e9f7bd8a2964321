#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {

Kernel make_quantized_concat(KernelSetup& setup, const std::vector<ByteScale>& parts, ByteScale y) {
  return [parts, y, listed = concat_axis(setup.attributes())](KernelCall& call) {
    constexpr int64_t kBytesPerThread = 128 * 1024;
    Tensor& whole = call.output(0);
    if (whole.size() == 0) return;
    const int64_t rows = AxisSplit(whole.shape(), normalize_axis(listed, whole.rank())).outer;
    const int64_t width = whole.size() / rows;
    parallel_for("join bytes", rows, ceil_div(kBytesPerThread, width), [&](int64_t begin, int64_t end) {
      uint8_t* to = whole.mutable_data<uint8_t>() + begin * width;
      for (int i = 0; i < call.input_count(); ++i) {
        const int64_t length = call.input(i).size() / rows;
        const uint8_t* from = call.input(i).data<uint8_t>() + begin * length;
        const simd::Rescaling rescaling{parts[i].is_signed(), parts[i].zero_point, parts[i].scale, y.scale,
                                        y.rounding()};
        for (int64_t row = 0; row < end - begin; ++row) {
          parts[i] == y ? simd::copy_bytes(from + row * length, false, to + row * width, length)
                        : simd::rescale_bytes(from + row * length, rescaling, to + row * width, length);
        }
        to += length;
      }
    });
  };
}

}  // namespace onnxscope
