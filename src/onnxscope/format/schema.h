#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/value_messages.h"

// The description of every field, from which messages are parsed, written, compared, printed and shown to Python.
namespace onnxscope {

inline constexpr int kMessageKindCount = static_cast<int>(MessageKind::kOperatorSet) + 1;

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
concept Scalar = Number<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>;

template <class... Types>
using AccessorOf = std::variant<Types& (*)(Message&)...>;

struct Field {
  int number;
  std::string_view name;
  AccessorOf<int32_t, int64_t, float, AttributeType, DataLocation, OperatorStatus, std::string, Bytes, AnyChild,
             std::vector<int32_t>, std::vector<int64_t>, std::vector<uint64_t>, std::vector<float>,
             std::vector<std::string>, PackedList<float>, PackedList<double>, AnyRepeated>
      accessor;
  MessageKind message_kind{};  // of an AnyChild or AnyRepeated
  bool repeated = false;
  bool packed = false;
  bool binary = false;  // a string that is not text
  bool in_oneof = false;

  // The member that holds this field, or null where it is no T.
  template <class T>
  T* in(Message& message) const {
    const auto* access = std::get_if<T& (*)(Message&)>(&accessor);
    return access != nullptr ? &(*access)(message) : nullptr;
  }

  // Calls `visitor` with the member that holds this field.
  template <class Visitor>
  decltype(auto) visit(Message& message, const Visitor& visitor) const {
    return std::visit([&](auto access) -> decltype(auto) { return visitor(access(message)); }, accessor);
  }

  template <class Visitor>
  decltype(auto) visit(const Message& message, const Visitor& visitor) const {
    return visit(const_cast<Message&>(message), [&](const auto& member) -> decltype(auto) { return visitor(member); });
  }
};

struct Schema {
  static constexpr int kFieldNumbers = 32;

  std::string_view name;          // "TypeProto.Tensor"
  std::span<const Field> fields;  // by rising number
  std::array<const Field*, kFieldNumbers> by_number{};
  std::string_view oneof;  // no message has two
  MessagePtr (*make)();
  void (*move_assign)(Message& to, Message& from);
  MessagePtr (*clone)(const Message&);

  const Field* find(uint64_t number) const { return number < by_number.size() ? by_number[number] : nullptr; }
  const Field* find(std::string_view field_name) const;
};

const Schema& schema_of(MessageKind kind);

// The names of an enum's values, which run from 0 without a gap.
std::span<const std::string_view> enum_names(AttributeType);
std::span<const std::string_view> enum_names(DataLocation);
std::span<const std::string_view> enum_names(OperatorStatus);

template <class... Callables>
struct Overloaded : Callables... {
  using Callables::operator()...;
};
template <class... Callables>
Overloaded(Callables...) -> Overloaded<Callables...>;

}  // namespace onnxscope
