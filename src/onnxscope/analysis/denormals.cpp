#include "onnxscope/analysis/denormals.h"

#include <cstring>

namespace onnxscope {
namespace {

// By its bits, since comparing it as a float is the slow thing.
bool is_denormal_at(const Tensor& tensor, int64_t index) {
  constexpr uint32_t kExponent = 0x7f80'0000, kFraction = 0x007f'ffff;
  uint32_t bits = 0;
  std::memcpy(&bits, tensor.data() + index * sizeof(bits), sizeof(bits));
  return (bits & kExponent) == 0 && (bits & kFraction) != 0;
}

}  // namespace

int64_t count_denormals(const Tensor& tensor) {
  if (tensor.type() != DataType::kFloat32) return 0;
  int64_t count = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) count += is_denormal_at(tensor, i) ? 1 : 0;
  return count;
}

Tensor without_denormals(const Tensor& tensor) {
  Tensor flushed = tensor.clone();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_denormal_at(tensor, i)) flushed.mutable_data<float>()[i] = 0;
  }
  return flushed;
}

}  // namespace onnxscope
