#include "onnxscope/engines/onnxruntime/matching/operand_fit.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace onnxscope {
namespace {

constexpr int64_t kWidestChannelBlock = 16;

double element_count(const Shape& shape) { return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()); }

bool is_padded(const Shape& blocked, const Shape& plain) {
  return blocked.size() == 4 && plain.size() == 4 && blocked[0] == plain[0] && blocked[2] == plain[2] &&
         blocked[3] == plain[3] && plain[1] >= 0 && blocked[1] > plain[1] && blocked[1] % 4 == 0 &&
         blocked[1] - plain[1] < kWidestChannelBlock;
}

}  // namespace

OperandFit fit_of(const Timeline::Operand& operand, const Fact& fact) {
  const std::optional<Shape> shape = fact.shape ? to_constants(*fact.shape) : std::nullopt;
  if (!shape) return OperandFit::kUnknown;
  if (*shape == operand.shape) return OperandFit::kExact;
  const bool rearranged = element_count(*shape) == element_count(operand.shape) || is_padded(operand.shape, *shape);
  return rearranged ? OperandFit::kRearranged : OperandFit::kDiffers;
}

bool lacks_fixed_size(const Timeline::Operand& operand, const Fact& symbolic) {
  if (!symbolic.shape || symbolic.shape->size() != operand.shape.size()) return false;
  const int64_t padding = operand.shape.size() == 4 ? kWidestChannelBlock - 1 : 0;
  return std::ranges::any_of(*symbolic.shape, [&](const Dim& dim) {
    const std::optional<int64_t> fixed = dim.constant();
    return fixed >= 0 && std::ranges::none_of(operand.shape,
                                              [&](int64_t size) { return size >= *fixed && size - *fixed <= padding; });
  });
}

DataType type_of(const Timeline::Operand& operand) {
  if (operand.dtype == "float") return DataType::kFloat32;
  if (operand.dtype == "double") return DataType::kFloat64;
  return data_type_named(operand.dtype).value_or(DataType::kUndefined);
}

const Timeline::Signature& signature_of(const Timeline& timeline, const Timeline::Kernel& kernel) {
  static const Timeline::Signature none;
  return kernel.signature == Timeline::kNone ? none : timeline.signatures[kernel.signature];
}

}  // namespace onnxscope
