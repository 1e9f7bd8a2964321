#include "onnxscope/kernels/quantized/requantization.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/kernels/contraction/contraction_support.h"

namespace onnxscope {

// Rounding keeps the order of numbers, so to clamp them before it is to clamp them to the rounded bounds.
simd::Rounding ByteScale::rounding(simd::Activation clamp) const {
  const auto least = static_cast<float>(-unsigned_zero()), most = least + 255;
  const auto steps = [&](float bound) { return std::clamp(std::nearbyint(bound / scale), least, most); };
  if (clamp.kind == simd::Unary::kClip) return {steps(clamp.alpha), steps(clamp.beta), zero_point};
  return {clamp.kind == simd::Unary::kRelu ? 0 : least, most, zero_point};
}

SumFinisher::SumFinisher(Requantization requantization)
    : given_(std::move(requantization)), scales_(given_.real.scale), shifts_(given_.real.shift) {
  for (std::vector<float>* terms : {&scales_, &shifts_}) {
    for (float& term : *terms) term /= given_.result ? given_.result->scale : 1;
    terms->resize(given_.real.scale.size() + simd::kWidestVector);
  }
}

simd::SumSink SumFinisher::sink(const KernelCall& call, Tensor& y) const {
  simd::SumSink sink{.stride = std::ssize(given_.real.scale), .scales = scales_.data(), .shifts = shifts_.data()};
  if (!given_.result) {
    sink.result =
        simd::ToFloats{y.mutable_data<float>(), floats_or_null(call, given_.real.residual), given_.real.activation};
    return sink;
  }
  simd::ToBytes bytes{y.mutable_data<uint8_t>(), given_.result->rounding(given_.real.activation)};
  if (const std::optional<Requantization::Addend>& addend = given_.addend) {
    bytes.addend = {.data = call.input(addend->input).data<uint8_t>(),
                    .is_signed = addend->scale.is_signed(),
                    .zero_point = addend->scale.zero_point,
                    .own_scale = given_.result->scale / addend->sum.scale,
                    .scale = addend->scale.scale / addend->sum.scale,
                    .rounding = addend->sum.rounding(addend->clamp)};
  }
  sink.result = bytes;
  return sink;
}

}  // namespace onnxscope
