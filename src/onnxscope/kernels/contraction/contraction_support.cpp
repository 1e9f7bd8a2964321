#include "onnxscope/kernels/contraction/contraction_support.h"

#include <algorithm>

#include "onnxscope/kernels/simd/convert.h"

namespace onnxscope {
namespace {

template <class T>
const T* line_values(const Tensor* parameter, T fallback, int64_t matrix, int64_t lines, simd::Scratch& scratch) {
  T* values = scratch.get<T>(lines);
  if (parameter == nullptr || parameter->size() == 1 || lines == 0) {
    std::fill_n(values, lines, parameter && lines > 0 ? static_cast<T>(parameter->double_at(0)) : fallback);
    return values;
  }
  // Matrices that were stacked into a tall one repeat their values.
  const int64_t size = parameter->size(), period = std::min(size, lines), start = size > lines ? matrix * lines : 0;
  if (period == 0 || std::max(size, lines) % period != 0 || start + period > size) {
    fail("a scale or zero point of shape {} does not suit {} rows or columns", text_of(parameter->shape()), lines);
  }
  for (T* line = values; line < values + lines; line += period) {
    switch (parameter->type()) {
      case DataType::kFloat32: std::copy_n(parameter->data<float>() + start, period, line); break;
      case DataType::kInt8: std::copy_n(parameter->data<int8_t>() + start, period, line); break;
      default: std::copy_n(parameter->data<uint8_t>() + start, period, line);
    }
  }
  return values;
}

}  // namespace

int64_t number_of(const Dim& dim) { return dim.constant().value(); }

Dims spatial_dims(const Shape& shape) { return to_dims(std::span(shape).subspan(2)); }

std::vector<simd::SlidingAxis> sliding_axes(const WindowAxes& axes) {
  std::vector<simd::SlidingAxis> numbers;
  numbers.reserve(axes.size());
  for (const WindowAxis& axis : axes) {
    numbers.push_back({number_of(axis.input), number_of(axis.output), number_of(axis.taps), axis.stride, axis.dilation,
                       number_of(axis.pad_begin)});
  }
  return numbers;
}

void require_one_type(const KernelSetup& setup, int count, const Fused& fused, std::initializer_list<DataType> types) {
  setup.require_type(0, types);
  for (int i = 1; i < count; ++i) setup.require_type(i, {setup.type(0)});
  if (fused.residual) setup.require_type(*fused.residual, {setup.type(0)});
  const bool fuses =
      !fused.scale.empty() || !fused.shift.empty() || fused.residual || fused.activation.kind != simd::Unary::kIdentity;
  if (fuses) setup.require_type(0, {DataType::kFloat32, DataType::kFloat16, DataType::kBfloat16});
}

void require_bytes(const KernelSetup& setup, int values, int zero_points) {
  setup.require_type(values, {DataType::kUint8, DataType::kInt8});
  setup.require_type(zero_points, {setup.type(values)});
}

std::optional<Tensor> take_weights(KernelSetup& setup, int index) {
  const Tensor* weights = setup.constant(index);
  if (weights == nullptr) return std::nullopt;
  setup.mark_packed(index);
  return *weights;
}

const float* floats_or_null(const KernelCall& call, std::optional<int> index) {
  return index && call.has_input(*index) ? call.input(*index).data<float>() : nullptr;
}

simd::Activation named_activation(const Attributes& attributes, float alpha, float beta) {
  using enum simd::Unary;
  static constexpr std::pair<std::string_view, simd::Unary> kKinds[] = {
      {"", kIdentity},           {"Relu", kRelu},       {"Clip", kClip},
      {"LeakyRelu", kLeakyRelu}, {"Sigmoid", kSigmoid}, {"HardSigmoid", kHardSigmoid},
      {"HardSwish", kHardSwish}, {"Tanh", kTanh}};
  const std::string_view name = attributes.text("activation", "");
  for (const auto& [known, kind] : kKinds) {
    if (name == known) return {kind, alpha, beta};
  }
  unsupported("no kernel takes the activation '{}'", name);
}

ChannelTerms::ChannelTerms(const Fused& fused, const float* bias, int64_t channels)
    : scale(fused.scale.empty() ? nullptr : fused.scale.data()),
      shift(fused.shift.empty() ? bias : fused.shift.data()) {
  for (const std::vector<float>* terms : {&fused.scale, &fused.shift}) {
    require(terms->empty() || terms->size() == channels, "{} values were fused into {} channels", terms->size(),
            channels);
  }
  if (bias == nullptr || (fused.scale.empty() && fused.shift.empty())) return;
  thread_local simd::Scratch scratch;
  auto* sums = scratch.get<float>(channels);
  std::copy_n(bias, channels, sums);
  if (scale) simd::binary(simd::Binary::kMul, sums, scale, sums, channels);
  if (!fused.shift.empty()) simd::binary(simd::Binary::kAdd, sums, shift, sums, channels);
  shift = sums;
}

const int32_t* zero_points_of(const Tensor* parameter, int64_t matrix, int64_t lines, simd::Scratch& scratch) {
  return line_values<int32_t>(parameter, 0, matrix, lines, scratch);
}

const float* scales_of(const Tensor* parameter, int64_t matrix, int64_t lines, simd::Scratch& scratch) {
  return line_values<float>(parameter, 1, matrix, lines, scratch);
}

void store_quantized(const float* values, int32_t zero_point, Tensor& y, int64_t start, int64_t count) {
  if (y.type() == DataType::kInt8)
    return simd::quantize(values, 1, zero_point, y.mutable_data<int8_t>() + start, count);
  simd::quantize(values, 1, zero_point, y.mutable_data<uint8_t>() + start, count);
}

void load_quantized(const Tensor& x, float scale, int32_t zero_point, float* values) {
  if (x.type() == DataType::kInt8) return simd::dequantize(x.data<int8_t>(), scale, zero_point, values, x.size());
  simd::dequantize(x.data<uint8_t>(), scale, zero_point, values, x.size());
}

}  // namespace onnxscope
