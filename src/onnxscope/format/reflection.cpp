#include "onnxscope/format/reflection.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace onnxscope {
namespace {

// Numbers are compared by their bits, so that a message with a NaN equals itself.
template <class T>
std::string_view bits_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <Number T>
bool same_contents(const T& a, const T& b) {
  return bits_of(std::span(&a, 1)) == bits_of(std::span(&b, 1));
}
template <Number T>
bool same_contents(const std::vector<T>& a, const std::vector<T>& b) {
  return bits_of(std::span(a)) == bits_of(std::span(b));
}
template <class T>
bool same_contents(const PackedList<T>& a, const PackedList<T>& b) {
  return bits_of(a.span()) == bits_of(b.span());
}
bool same_contents(const std::string& a, const std::string& b) { return a == b; }
bool same_contents(const std::vector<std::string>& a, const std::vector<std::string>& b) { return a == b; }
bool same_contents(const Bytes& a, const Bytes& b) {
  return (a.data() == b.data() && a.size() == b.size()) || a.text() == b.text();
}
bool same_contents(const AnyChild& a, const AnyChild& b) { return equal_messages(*a.pointer, *b.pointer); }
bool same_contents(const AnyRepeated& a, const AnyRepeated& b) {
  return std::ranges::equal(a.pointers, b.pointers,
                            [](const auto& x, const auto& y) { return equal_messages(*x, *y); });
}

template <class T>
void move_append(std::vector<T>& to, std::vector<T>& from) {
  if (to.empty()) return to.swap(from);
  std::ranges::move(from, std::back_inserter(to));
}

struct MemberMerger {
  Message& into;

  template <Scalar T>
  void operator()(T& to, T& from) const {
    into.set(to, std::move(from));
  }
  template <class T>
  void operator()(std::vector<T>& to, std::vector<T>& from) const {
    move_append(to, from);
  }
  template <class T>
  void operator()(PackedList<T>& to, PackedList<T>& from) const {
    if (to.empty()) return std::swap(to, from);
    move_append(to.edit(), from.edit());
  }
  void operator()(AnyChild& to, AnyChild& from) const {
    if (!to.pointer) return to.pointer.swap(from.pointer);
    merge_message(*to.pointer, *from.pointer);
  }
  void operator()(AnyRepeated& to, AnyRepeated& from) const { move_append(to.pointers, from.pointers); }
};

}  // namespace

size_t count_of(const Message& message, const Field& field) {
  return field.visit(message, Overloaded{
                                  [&]<Scalar T>(const T& value) -> size_t { return message.has(value); },
                                  [](const AnyChild& child) -> size_t { return child.pointer != nullptr; },
                                  [](const AnyRepeated& list) { return list.pointers.size(); },
                                  []<class T>(const std::vector<T>& list) { return list.size(); },
                                  []<class T>(const PackedList<T>& list) { return list.size(); },
                              });
}

void clear_field(Message& message, const Field& field) {
  field.visit(message, [&]<class T>(T& member) {
    if constexpr (Scalar<T>) {
      message.reset(member);
    } else {
      member = T();
    }
  });
}

void clear_alternatives(Message& message, const Field& field) {
  if (!field.in_oneof) return;
  for (const Field& other : schema_of(message.kind()).fields) {
    if (other.in_oneof && &other != &field) clear_field(message, other);
  }
}

bool equal_messages(const Message& a, const Message& b) {
  const auto same_field = [&](const Field& field) {
    const size_t count = count_of(a, field);
    if (count != count_of(b, field)) return false;
    return count == 0 || field.visit(a, [&]<class T>(const T& member) {
      return same_contents(member, *field.in<T>(const_cast<Message&>(b)));
    });
  };
  return std::ranges::all_of(schema_of(a.kind()).fields, same_field) && a.unknown_fields == b.unknown_fields;
}

void merge_message(Message& into, Message& from) {
  for (const Field& field : schema_of(into.kind()).fields) {
    if (count_of(from, field) == 0) continue;
    clear_alternatives(into, field);
    field.visit(into, [&]<class T>(T& member) { MemberMerger{into}(member, *field.in<T>(from)); });
  }
  move_append(into.unknown_fields, from.unknown_fields);
}

std::span<const MessagePtr> children_in(const Message& message, const Field& field) {
  if (const auto* list = field.in<AnyRepeated>(const_cast<Message&>(message))) return list->pointers;
  const auto* child = field.in<AnyChild>(const_cast<Message&>(message));
  if (child != nullptr && child->pointer) return {&child->pointer, 1};
  return {};
}

void discard_unknown_fields(Message& message) {
  message.unknown_fields.clear();
  for (const Field& field : schema_of(message.kind()).fields) {
    for (const MessagePtr& child : children_in(message, field)) discard_unknown_fields(*child);
  }
}

int nesting_depth(const Message& message) {
  int below = 0;
  for (const Field& field : schema_of(message.kind()).fields) {
    for (const MessagePtr& child : children_in(message, field)) below = std::max(below, nesting_depth(*child));
  }
  return below + 1;
}

}  // namespace onnxscope
