#pragma once

#include <cstddef>

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/message.h"
#include "onnxscope/format/pieces.h"

namespace onnxscope {

// The bytes that protobuf would write. Large payloads are shared rather than copied, and later changes to the message
// do not show in the result.
Pieces encode(const Message& message);

// The same, in one buffer.
Bytes serialize(const Message& message);

// Protobuf's own libraries read nothing larger.
inline constexpr size_t kProtobufLimit = (size_t{2} << 30) - 1;

// Throws where `size` is past that limit, and names the ways out.
void check_protobuf_limit(size_t size);

}  // namespace onnxscope
