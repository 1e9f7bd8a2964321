#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "onnxscope/base/bytes.h"

// What the structs in messages.h are made of.
namespace onnxscope {

enum class MessageKind : uint8_t {
  kAttribute,
  kValueInfo,
  kNode,
  kIntIntListEntry,
  kNodeDeviceConfiguration,
  kShardingSpec,
  kShardedDim,
  kSimpleShardedDim,
  kTrainingInfo,
  kModel,
  kDeviceConfiguration,
  kStringStringEntry,
  kTensorAnnotation,
  kGraph,
  kTensor,
  kSegment,
  kSparseTensor,
  kTensorShape,
  kDimension,
  kType,
  kTensorType,
  kSequenceType,
  kMapType,
  kOptionalType,
  kSparseTensorType,
  kOpaqueType,
  kOperatorSetId,
  kFunction,
  kSequence,
  kMap,
  kOptional,
  kOperator,
  kOperatorSet,
};

// Messages are values: a copy is deep, except that it shares tensors' payloads.
//
// A number or string is present, and so is written, when it is not zero or empty, or when it was parsed or given
// through `set`. Plain assignment therefore serves, except for a zero that must be seen: `dim.set(dim.dim_value, 0)`.
class Message {
 public:
  MessageKind kind() const { return kind_; }

  // `field` is a number or string in this very message: `dim.has(dim.dim_value)`.
  template <class T>
  bool has(const T& field) const {
    if constexpr (requires { field.empty(); }) {
      return is_marked(&field) || !field.empty();
    } else {
      return is_marked(&field) || field != T{};
    }
  }

  template <class T>
  void set(T& field, std::type_identity_t<T> value) {
    field = std::move(value);
    mark(&field, true);
  }

  template <class T>
  void reset(T& field) {
    field = T{};
    mark(&field, false);
  }

  // Fields that the schema does not know, as they were on the wire.
  std::vector<char> unknown_fields;

  // Each four bytes at the start of a message have one mark, so numbers and strings come first in their structs.
  static constexpr size_t kMarkedBytes = 4 * 56;

 protected:
  explicit Message(MessageKind kind) : kind_(kind) {}

 private:
  uint64_t mark_of(const void* field) const {
    return uint64_t{1} << (static_cast<const char*>(field) - reinterpret_cast<const char*>(this)) / 4;
  }
  bool is_marked(const void* field) const { return (marks_ & mark_of(field)) != 0; }
  void mark(const void* field, bool present) { marks_ = present ? marks_ | mark_of(field) : marks_ & ~mark_of(field); }

  uint64_t marks_ : 56 = 0;
  MessageKind kind_ : 8;
};

template <MessageKind Kind>
struct MessageOf : Message {
  static constexpr MessageKind kKind = Kind;
  MessageOf() : Message(Kind) {}
};

// Sub-messages are shared so that one which Python holds outlives its removal from the model.
using MessagePtr = std::shared_ptr<Message>;

MessagePtr make_message(MessageKind kind);
MessagePtr clone(const Message& message);
const Message& empty_message(MessageKind kind);

// Child<T> and Repeated<T> without their T, which is how the field tables see them.
struct AnyChild {
  AnyChild() = default;
  AnyChild(const AnyChild& other) : pointer(other.pointer ? clone(*other.pointer) : nullptr) {}
  AnyChild(AnyChild&&) noexcept = default;
  AnyChild& operator=(AnyChild other) noexcept {
    pointer.swap(other.pointer);
    return *this;
  }

  MessagePtr pointer;
};

struct AnyRepeated {
  AnyRepeated() = default;
  AnyRepeated(const AnyRepeated& other);
  AnyRepeated(AnyRepeated&&) noexcept = default;
  AnyRepeated& operator=(AnyRepeated other) noexcept {
    pointers.swap(other.pointers);
    return *this;
  }
  ~AnyRepeated();

  std::vector<MessagePtr> pointers;
};

// An optional sub-message. An absent one reads as empty, so `value.type->tensor_type->shape->dim` is always safe.
template <class T>
struct Child : AnyChild {
  explicit operator bool() const { return pointer != nullptr; }
  const T& operator*() const { return static_cast<const T&>(pointer ? *pointer : empty_message(T::kKind)); }
  const T* operator->() const { return &**this; }

  // For writing. Makes it present.
  T& edit() {
    if (!pointer) pointer = make_message(T::kKind);
    return static_cast<T&>(*pointer);
  }
  void reset() { pointer.reset(); }
};

template <class T>
class MessageIterator {
 public:
  using iterator_category = std::forward_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  explicit MessageIterator(const MessagePtr* position) : position_(position) {}
  MessageIterator() = default;

  T& operator*() const { return static_cast<T&>(**position_); }
  T* operator->() const { return &**this; }
  MessageIterator& operator++() { return *this = MessageIterator(position_ + 1); }
  MessageIterator operator++(int) { return MessageIterator(position_++); }
  bool operator==(const MessageIterator&) const = default;

 private:
  const MessagePtr* position_ = nullptr;
};

// A list of sub-messages. Their addresses stay the same as it grows.
template <class T>
struct Repeated : AnyRepeated {
  size_t size() const { return pointers.size(); }
  bool empty() const { return pointers.empty(); }

  const T& operator[](size_t index) const { return static_cast<const T&>(*pointers[index]); }
  T& operator[](size_t index) { return static_cast<T&>(*pointers[index]); }

  MessageIterator<const T> begin() const { return MessageIterator<const T>(pointers.data()); }
  MessageIterator<const T> end() const { return MessageIterator<const T>(pointers.data() + size()); }
  MessageIterator<T> begin() { return MessageIterator<T>(pointers.data()); }
  MessageIterator<T> end() { return MessageIterator<T>(pointers.data() + size()); }

  T& add() { return static_cast<T&>(*pointers.emplace_back(make_message(T::kKind))); }
  T& add(T message) { return add() = std::move(message); }
  void clear() { pointers.clear(); }
};

// Floats or doubles that stay where they were parsed, as raw_data does, until they are edited.
template <class T>
class PackedList {
 public:
  using value_type = T;

  size_t size() const { return span().size() / sizeof(T); }
  bool empty() const { return span().empty(); }
  T operator[](size_t index) const {
    T value;
    std::memcpy(&value, span().data() + index * sizeof(T), sizeof(T));
    return value;
  }

  std::span<const std::byte> span() const { return view_.empty() ? std::as_bytes(std::span(edited_)) : view_.span(); }
  Bytes bytes() const { return view_.empty() ? Bytes::copy_of(span()) : view_; }

  void assign(Bytes bytes) {
    view_ = std::move(bytes);
    edited_ = {};
  }

  std::vector<T>& edit() {
    if (!view_.empty()) {
      edited_.resize(size());
      std::memcpy(edited_.data(), view_.data(), edited_.size() * sizeof(T));
      view_ = {};
    }
    return edited_;
  }

 private:
  Bytes view_;
  std::vector<T> edited_;
};

}  // namespace onnxscope
