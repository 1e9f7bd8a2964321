#include "onnxscope/kernels/movement/layout.h"
#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {

namespace {

Tensor rescaled(const Tensor& x, ByteScale from, ByteScale to) {
  constexpr int64_t kBytesPerThread = 128 * 1024;
  if (from == to) return x;
  Tensor y(to.type, x.shape());
  const simd::Rescaling rescaling{from.is_signed(), from.zero_point, from.scale, to.scale, to.rounding()};
  parallel_for("rescale bytes", x.size(), kBytesPerThread, [&](int64_t begin, int64_t end) {
    simd::rescale_bytes(x.data<uint8_t>() + begin, rescaling, y.mutable_data<uint8_t>() + begin, end - begin);
  });
  return y;
}

}  // namespace

Kernel make_quantized_concat(KernelSetup& setup, const std::vector<ByteScale>& parts, ByteScale y) {
  return [parts, y, axis = concat_axis(setup.attributes())](KernelCall& call) {
    Tensor& whole = call.output(0);
    const AxisSplit split(whole.shape(), normalize_axis(axis, whole.rank()));
    int64_t offset = 0;
    for (int i = 0; i < call.input_count(); ++i)
      offset += insert_part(rescaled(call.input(i), parts[i], y), split, offset, whole);
  };
}

}  // namespace onnxscope
