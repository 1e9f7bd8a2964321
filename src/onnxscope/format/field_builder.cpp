#include "onnxscope/format/field_builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope {
namespace {

constexpr size_t kLongestQuotedNumber = 40;

// A single field is given once, and so is a oneof.
void require_vacant(const Message& message, const Field& field) {
  if (field.repeated) return;
  require(count_of(message, field) == 0, "{} is given twice", field.name);
  for (const Field& other : schema_of(message.kind()).fields) {
    require(!field.in_oneof || !other.in_oneof || count_of(message, other) == 0, "{} and {} exclude each other",
            other.name, field.name);
  }
}

template <class T>
std::optional<T> number_in(std::string_view text) {
  if constexpr (std::is_enum_v<T>) {
    const std::span<const std::string_view> names = enum_names(T{});
    const int64_t number = parse_number<int32_t>(text).value_or(std::ranges::find(names, text) - names.begin());
    return number >= 0 && number < std::ssize(names) ? std::optional(static_cast<T>(number)) : std::nullopt;
  } else {
    return parse_number<T>(text);
  }
}

template <class T>
T number_for(const Field& field, std::string_view text) {
  const std::optional<T> number = number_in<T>(text);
  if (number) return *number;
  fail("{} takes {}, not '{}'", field.name,
       std::is_enum_v<T>       ? "the name of one of its values"
       : std::is_integral_v<T> ? fmt::format("an integer of {} bits", 8 * sizeof(T))
                               : "a number",
       text.substr(0, kLongestQuotedNumber));
}

}  // namespace

FieldBuilder::Takes FieldBuilder::what_it_takes(Message& message, const Field& field) {
  if (field.in<AnyChild>(message) != nullptr || field.in<AnyRepeated>(message) != nullptr) return Takes::kMessage;
  const bool is_string = field.in<std::string>(message) != nullptr || field.in<Bytes>(message) != nullptr ||
                         field.in<std::vector<std::string>>(message) != nullptr;
  return is_string ? Takes::kString : Takes::kNumber;
}

Message& FieldBuilder::add_message(Message& message, const Field& field, int depth) {
  if (depth >= limits::kMessageDepth) fail(ErrorKind::kLimit, "messages are nested more than {} deep", depth);
  if (++messages_ > limits::kMessages) fail(ErrorKind::kLimit, "there are more than {} messages", limits::kMessages);
  if (messages_ % 4096 == 0) check_interrupt();
  require_vacant(message, field);
  MessagePtr& child =
      field.repeated ? field.in<AnyRepeated>(message)->pointers.emplace_back() : field.in<AnyChild>(message)->pointer;
  child = make_message(field.message_kind);
  return *child;
}

void FieldBuilder::add_string(Message& message, const Field& field, std::string value) {
  require_vacant(message, field);
  field.visit(message, Overloaded{[&](std::string& member) { message.set(member, std::move(value)); },
                                  [&](Bytes& member) { message.set(member, Bytes::from_string(std::move(value))); },
                                  [&](std::vector<std::string>& list) { list.push_back(std::move(value)); },
                                  [&](auto&) { fail("{} does not take a string", field.name); }});
}

void FieldBuilder::add_number(Message& message, const Field& field, std::string_view text) {
  require_vacant(message, field);
  field.visit(message,
              Overloaded{[&]<Number T>(T& member) { message.set(member, number_for<T>(field, text)); },
                         [&]<Number T>(std::vector<T>& list) { list.push_back(number_for<T>(field, text)); },
                         [&]<Number T>(PackedList<T>& list) { list.edit().push_back(number_for<T>(field, text)); },
                         [&]<class T>(T&) { fail("{} does not take a number", field.name); }});
}

}  // namespace onnxscope
