#include "onnxscope/format/tensor_data.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/skipped_data.h"
#include "onnxscope/format/typed_field.h"

namespace onnxscope {
namespace {

struct TypedEntries {
  std::string_view field;
  size_t count;
  int bits;  // of the payload in each
};

TypedEntries typed_entries(const TensorProto& tensor, DataType type) {
  switch (typed_field_of(type)) {
    case TypedField::kFloat: return {"float_data", tensor.float_data.size(), 32};
    case TypedField::kDouble: return {"double_data", tensor.double_data.size(), 64};
    case TypedField::kInt64: return {"int64_data", tensor.int64_data.size(), 64};
    case TypedField::kUint64: return {"uint64_data", tensor.uint64_data.size(), bit_width(type)};
    case TypedField::kString: return {"string_data", tensor.string_data.size(), 0};
    default: return {"int32_data", tensor.int32_data.size(), bit_width(type) <= 4 ? 8 : bit_width(type)};
  }
}

template <class T>
Bytes low_bytes(const std::vector<T>& entries, size_t width) {
  const Buffer buffer(entries.size() * width);
  for (size_t i = 0; i < entries.size(); ++i) std::memcpy(buffer.data() + i * width, &entries[i], width);
  return buffer.bytes();
}

Bytes typed_bytes(const TensorProto& tensor, DataType type) {
  const TypedEntries entries = typed_entries(tensor, type);
  switch (typed_field_of(type)) {
    case TypedField::kFloat: return tensor.float_data.bytes();
    case TypedField::kDouble: return tensor.double_data.bytes();
    case TypedField::kInt64: return low_bytes(tensor.int64_data, entries.bits / 8);
    case TypedField::kUint64: return low_bytes(tensor.uint64_data, entries.bits / 8);
    default: break;
  }
  if (entries.bits % 8 == 0) return low_bytes(tensor.int32_data, entries.bits / 8);
  const Buffer packed(byte_size(type, entries.count));
  pack_bits(low_bytes(tensor.int32_data, 1).span(), entries.bits, packed.span());
  return packed.bytes();
}

void check_loaded_size(const TensorProto& tensor) {
  const DataType type = data_type_from(tensor.data_type);
  require(type != DataType::kUndefined, "its element type is undefined");
  const int64_t elements = checked_product(tensor.dims);
  const auto expect = [&](std::string_view field, std::string_view unit, int64_t found, int64_t needed) {
    if (found == needed) return;
    fail("{} holds {} {}, but {}[{}] needs {}", field, found, unit, name_of(type),
         fmt::to_string(fmt::join(tensor.dims, ",")), needed);
  };
  if (!tensor.raw_data.empty()) {
    require(type != DataType::kString, "strings cannot be stored in raw_data");
    return expect("raw_data", "bytes", tensor.raw_data.size(), byte_size(type, elements));
  }
  const auto [field, count, bits] = typed_entries(tensor, type);
  expect(field, "values", count, bits == bit_width(type) ? elements : byte_size(type, elements) / (bits / 8));
}

}  // namespace

bool is_loaded(const TensorProto& tensor) {
  if (tensor.data_location == DataLocation::kExternal) return tensor.has(tensor.raw_data);
  return !data_was_skipped(tensor);
}

void check_payload_size(const TensorProto& tensor) {
  try {
    if (!is_loaded(tensor)) {
      require(tensor.data_location == DataLocation::kExternal, "its data was skipped on loading");
      fail("its data is in '{}', which was not loaded", external_reference(tensor).location);
    }
    check_loaded_size(tensor);
  } catch (Error& error) {
    error.at_tensor(tensor.name);
    throw;
  }
}

Bytes tensor_bytes(const TensorProto& tensor) {
  check_payload_size(tensor);
  const DataType type = data_type_from(tensor.data_type);
  require(type != DataType::kString, "tensor '{}' holds strings, not numbers", tensor.name);
  return tensor.raw_data.empty() ? typed_bytes(tensor, type) : tensor.raw_data;
}

void set_tensor_bytes(TensorProto& tensor, Bytes bytes) {
  tensor.set(tensor.raw_data, std::move(bytes));
  tensor.float_data = {};
  tensor.double_data = {};
  tensor.int32_data.clear();
  tensor.int64_data.clear();
  tensor.uint64_data.clear();
  tensor.external_data.clear();
  tensor.data_location = DataLocation::kDefault;
  remove_skip_mark(tensor);
}

void unpack_bits(std::span<const std::byte> packed, int bits, std::span<std::byte> elements) {
  require(elements.size() * bits <= packed.size() * 8, "{} bytes hold fewer than {} elements", packed.size(),
          elements.size());
  const std::byte* next = packed.data();
  unsigned pending = 0;
  int pending_bits = 0;
  for (std::byte& element : elements) {
    if (pending_bits < bits) {
      pending |= std::to_integer<unsigned>(*next++) << pending_bits;
      pending_bits += 8;
    }
    element = static_cast<std::byte>(pending & ((1U << bits) - 1));
    pending >>= bits;
    pending_bits -= bits;
  }
}

void pack_bits(std::span<const std::byte> elements, int bits, std::span<std::byte> packed) {
  require(elements.size() * bits <= packed.size() * 8, "{} elements do not fit in {} bytes", elements.size(),
          packed.size());
  std::byte* next = packed.data();
  unsigned pending = 0;
  int pending_bits = 0;
  for (const std::byte element : elements) {
    pending |= (std::to_integer<unsigned>(element) & ((1U << bits) - 1)) << pending_bits;
    pending_bits += bits;
    if (pending_bits >= 8) {
      *next++ = static_cast<std::byte>(pending);
      pending >>= 8;
      pending_bits -= 8;
    }
  }
  if (pending_bits > 0) *next = static_cast<std::byte>(pending);
}

}  // namespace onnxscope
