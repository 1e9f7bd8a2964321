#include "onnxscope/graph/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/narrow_float.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope {
namespace {

// Assumes a little-endian machine, as the file format does.
uint64_t element_bits(const std::byte* data, int width, int64_t index) {
  const int64_t first = index * width;
  uint64_t bits = 0;
  std::memcpy(&bits, data + first / 8, ceil_div(first % 8 + width, 8));
  return width == 64 ? bits : (bits >> first % 8) & ((uint64_t{1} << width) - 1);
}

void require_real(DataType type) {
  if (bit_width(type) == 0 || is_complex(type)) fail("expected real numbers, not {}", name_of(type));
}

Tensor from_bits(DataType type, Shape shape, size_t count, FunctionRef<uint64_t(int64_t)> bits_at) {
  require_real(type);
  if (bit_width(type) < 8) unsupported("cannot make {} values from numbers", name_of(type));
  Tensor tensor(type, std::move(shape));
  if (count != tensor.size()) fail("{} values do not fill the shape {}", count, text_of(tensor.shape()));
  const int width = bit_width(type) / 8;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const uint64_t bits = bits_at(i);
    std::memcpy(tensor.mutable_data() + i * width, &bits, width);
  }
  return tensor;
}

int64_t saturated_int(double value) {
  if (std::isnan(value)) return 0;
  return value >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(value, -0x1p63));
}

uint64_t encoded(DataType type, double value) {
  if (type == DataType::kFloat64) return std::bit_cast<uint64_t>(value);
  if (type == DataType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (is_narrow_float(type)) return encode_narrow_float(type, value);
  return type == DataType::kBool ? value != 0 : saturated_int(value);
}

}  // namespace

Tensor::Tensor(DataType type, Shape shape) : type_(type), shape_(std::move(shape)), size_(checked_product(shape_)) {
  require(type != DataType::kUndefined, "a tensor has no element type");
  const int64_t bytes = type == DataType::kString ? checked_mul(size_, sizeof(std::string)) : byte_size(type, size_);
  if (bytes > limits::kTensorBytes) {
    fail(ErrorKind::kLimit, "a {} tensor of shape {} passes the limit of {} GiB", name_of(type), text_of(shape_),
         limits::kTensorBytes >> 30);
  }
  if (type == DataType::kString) {
    const auto strings = std::make_shared<std::vector<std::string>>(size_);
    data_ = {strings, strings->data()};
  } else {
    data_ = std::const_pointer_cast<void>(Buffer(bytes).bytes().owner());
  }
}

Tensor::Tensor(DataType type, Shape shape, const Bytes& bytes)
    : type_(type),
      shape_(std::move(shape)),
      size_(checked_product(shape_)),
      data_(std::const_pointer_cast<void>(bytes.owner())) {
  if (bit_width(type) == 0 || byte_size(type, size_) > bytes.size()) {
    fail("{} bytes do not hold a {} tensor of shape {}", bytes.size(), name_of(type), text_of(shape_));
  }
}

Tensor Tensor::from_proto(const TensorProto& proto) {
  const DataType type = data_type_from(proto.data_type);
  if (type != DataType::kString) return {type, proto.dims, tensor_bytes(proto)};
  check_payload_size(proto);
  Tensor tensor(type, proto.dims);
  std::ranges::copy(proto.string_data, tensor.mutable_data<std::string>());
  return tensor;
}

Tensor Tensor::from_proto(const SparseTensorProto& proto) {
  const Tensor values = from_proto(*proto.values);
  const Tensor indices = from_proto(*proto.indices);
  const int width = bit_width(values.type()) / 8;
  if (width == 0) unsupported("sparse tensors of {} are not supported", name_of(values.type()));
  Tensor dense(values.type(), proto.dims);
  std::memset(dense.mutable_data(), 0, dense.size() * width);
  const Shape extents = indices.rank() == 1 ? Shape{dense.size()} : dense.shape();
  require(indices.size() == values.size() * extents.size(), "a sparse tensor's indices do not match its values");
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t index = indices.int_at(next++);
      require(index >= 0 && index < extent, "a sparse tensor's index {} is outside its size {}", index, extent);
      position = position * extent + index;
    }
    std::memcpy(dense.mutable_data() + position * width, values.data() + i * width, width);
  }
  return dense;
}

Tensor Tensor::from_ints(std::span<const int64_t> values, Shape shape, DataType type) {
  return from_bits(type, std::move(shape), values.size(), [&](int64_t i) -> uint64_t {
    return is_integer(type) ? values[i] : encoded(type, static_cast<double>(values[i]));
  });
}

Tensor Tensor::from_doubles(std::span<const double> values, Shape shape, DataType type) {
  return from_bits(type, std::move(shape), values.size(), [&](int64_t i) { return encoded(type, values[i]); });
}

Bytes Tensor::bytes() const { return {data_, data_.get(), static_cast<size_t>(byte_size(type_, size_))}; }

int64_t Tensor::int_at(int64_t index) const {
  if (is_floating(type_)) return saturated_int(double_at(index));
  require_real(type_);
  require(index >= 0 && index < size_, "expected at least {} elements, not {}", index + 1, size_);
  const int width = bit_width(type_);
  const uint64_t bits = element_bits(data(), width, index);
  return is_signed(type_) ? static_cast<int64_t>(bits << (64 - width)) >> (64 - width) : static_cast<int64_t>(bits);
}

double Tensor::double_at(int64_t index) const {
  if (type_ == DataType::kUint64) return static_cast<double>(static_cast<uint64_t>(int_at(index)));
  if (!is_floating(type_)) return static_cast<double>(int_at(index));
  require(index >= 0 && index < size_, "expected at least {} elements, not {}", index + 1, size_);
  const uint64_t bits = element_bits(data(), bit_width(type_), index);
  if (type_ == DataType::kFloat64) return std::bit_cast<double>(bits);
  if (type_ == DataType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return decode_narrow_float(type_, bits);
}

std::vector<int64_t> Tensor::to_ints() const {
  std::vector<int64_t> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = int_at(i);
  return values;
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = double_at(i);
  return values;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (checked_product(shape) != size_) fail("cannot reshape {} to {}", text_of(shape_), text_of(shape));
  Tensor view = *this;
  view.shape_ = std::move(shape);
  return view;
}

Tensor Tensor::clone() const {
  Tensor copy(type_, shape_);
  if (type_ == DataType::kString) {
    std::copy_n(data<std::string>(), size_, copy.mutable_data<std::string>());
  } else {
    std::copy_n(data(), byte_size(type_, size_), copy.mutable_data());
  }
  return copy;
}

bool Tensor::is_aligned() const {
  const int alignment = std::clamp(bit_width(type_) / 8, 1, 8);
  return reinterpret_cast<uintptr_t>(data()) % alignment == 0;
}

std::string text_of(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace onnxscope
