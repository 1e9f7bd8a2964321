#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/data_type.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

// False where the payload is in an external file that was not read, or was skipped.
bool is_loaded(const TensorProto& tensor);

// The payload as raw_data would hold it, whichever field does: little-endian, packed, and with no alignment. Floats,
// doubles and raw_data are not copied. Throws, naming the tensor, unless it is loaded, is not of strings, and has the
// size that its dims call for.
Bytes tensor_bytes(const TensorProto& tensor);

// Throws as tensor_bytes does where the size is wrong, without reading the payload. Takes strings too.
void check_payload_size(const TensorProto& tensor);

// Makes `bytes` the tensor's raw_data, in place of any other payload or reference to an external file.
void set_tensor_bytes(TensorProto& tensor, Bytes bytes);

// Between elements of 2, 4 or 6 bits, packed from the lowest bit up, and the low bits of one byte each.
void unpack_bits(std::span<const std::byte> packed, int bits, std::span<std::byte> elements);
void pack_bits(std::span<const std::byte> elements, int bits, std::span<std::byte> packed);

}  // namespace onnxscope
