#include "onnxscope/format/wire_writer.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/wire.h"

namespace onnxscope {
namespace {

constexpr size_t kSharedPayload = 16 << 10;
constexpr size_t kSmallestBlock = 256;
constexpr size_t kLargestBlock = 4 << 20;

// Writes from the last byte to the first, so that a sub-message's length is known when it is needed.
class WireWriter {
 public:
  void write_fields(const Message& message) {
    put(std::as_bytes(std::span(message.unknown_fields)));
    const std::span<const Field> fields = schema_of(message.kind()).fields;
    for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
      field->visit(message, [&]<class T>(const T& member) {
        if constexpr (Scalar<T>) {
          if (!message.has(member)) return;
        }
        write(*field, member);
      });
    }
  }

  Pieces finish() {
    end_piece();
    Pieces pieces;
    for (auto piece = reversed_.rbegin(); piece != reversed_.rend(); ++piece) pieces.append(std::move(*piece));
    return pieces;
  }

 private:
  void end_piece() {
    if (piece_end_ != free_) reversed_.push_back(block_.bytes().slice(free_, piece_end_ - free_));
    piece_end_ = free_;
  }

  std::byte* make_room(size_t size) {
    if (size > free_) {
      end_piece();
      block_ = Buffer(std::max(size, std::clamp(4 * block_.size(), kSmallestBlock, kLargestBlock)));
      piece_end_ = free_ = block_.size();
    }
    written_ += size;
    free_ -= size;
    return block_.data() + free_;
  }

  void put(std::span<const std::byte> bytes) {
    if (!bytes.empty()) std::memcpy(make_room(bytes.size()), bytes.data(), bytes.size());
  }

  void put_varint(uint64_t value) {
    std::byte* out = make_room((std::bit_width(value | 1) + 6) / 7);
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::byte>(value | 0x80);
    *out = static_cast<std::byte>(value);
  }

  template <Number T>
  void put_number(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      put(std::as_bytes(std::span(&value, 1)));
    } else {
      put_varint(static_cast<int64_t>(value));
    }
  }

  void put_tag(const Field& field, WireType type) {
    put_varint(field.number << kWireTypeBits | static_cast<int>(type));
  }

  void put_header(const Field& field, size_t length) {
    put_varint(length);
    put_tag(field, WireType::kLength);
  }

  template <Number T>
  void write(const Field& field, T value) {
    put_number(value);
    put_tag(field, kWireTypeOf<T>);
  }

  void write(const Field& field, const std::string& text) {
    put(std::as_bytes(std::span(text)));
    put_header(field, text.size());
  }

  void write(const Field& field, const Bytes& payload) {
    if (payload.size() < kSharedPayload) {
      put(payload.span());
    } else {
      end_piece();
      reversed_.push_back(payload);
      written_ += payload.size();
    }
    put_header(field, payload.size());
  }

  void write(const Field& field, const MessagePtr& child) {
    const size_t before = written_;
    write_fields(*child);
    put_header(field, written_ - before);
  }

  template <class T>
  void write(const Field& field, const std::vector<T>& list) {
    if constexpr (Number<T>) {
      if (field.packed && !list.empty()) {
        const size_t before = written_;
        std::for_each(list.rbegin(), list.rend(), [this](T value) { put_number(value); });
        return put_header(field, written_ - before);
      }
    }
    for (auto element = list.rbegin(); element != list.rend(); ++element) write(field, *element);
  }

  template <class T>
  void write(const Field& field, const PackedList<T>& list) {
    if (!list.empty()) write(field, list.bytes());
  }

  void write(const Field& field, const AnyChild& child) {
    if (child.pointer) write(field, child.pointer);
  }

  void write(const Field& field, const AnyRepeated& list) { write(field, list.pointers); }

  std::vector<Bytes> reversed_;
  Buffer block_;
  size_t free_ = 0, piece_end_ = 0;  // the piece being written is block_[free_, piece_end_)
  size_t written_ = 0;
};

}  // namespace

Pieces encode(const Message& message) {
  WireWriter writer;
  writer.write_fields(message);
  return writer.finish();
}

Bytes serialize(const Message& message) {
  const Pieces pieces = encode(message);
  const Buffer buffer(pieces.size());
  pieces.copy_to(buffer.span());
  return buffer.bytes();
}

void check_protobuf_limit(size_t size) {
  if (size <= kProtobufLimit) return;
  fail(ErrorKind::kLimit,
       "the model takes {:.2f} GiB, and other tools refuse a file of 2 GiB or more. Either keep the weights in a file "
       "of their own (save_as_external_data=True, or --external-data), or write one large file that only onnxscope "
       "reads (allow_large=True, or --allow-large)",
       static_cast<double>(size) / (1 << 30));
}

}  // namespace onnxscope
