#pragma once

#include <bit>
#include <type_traits>

// What the reader and the writer of protobuf's wire format agree on.
namespace onnxscope {

static_assert(std::endian::native == std::endian::little, "payloads are used in place, and ONNX's are little-endian");

enum class WireType { kVarint = 0, kFixed64 = 1, kLength = 2, kStartGroup = 3, kEndGroup = 4, kFixed32 = 5 };

inline constexpr int kWireTypeBits = 3;

// Of one number that is not packed.
template <class T>
constexpr WireType kWireTypeOf = !std::is_floating_point_v<T> ? WireType::kVarint
                                 : sizeof(T) == 4             ? WireType::kFixed32
                                                              : WireType::kFixed64;

}  // namespace onnxscope
