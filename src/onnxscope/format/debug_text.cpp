#include "onnxscope/format/debug_text.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "onnxscope/base/numbers.h"
#include "onnxscope/format/schema.h"

namespace onnxscope {
namespace {

std::string escaped_literal(std::string_view text, bool binary) {
  constexpr std::string_view kSpecial = "\n\r\t\"'\\", kLetters = "nrt\"'\\";
  std::string out = "\"";
  for (const unsigned char c : text) {
    if (const size_t special = kSpecial.find(c); special != std::string_view::npos) {
      out += {'\\', kLetters[special]};
    } else if (c < ' ' || c == 0x7f || (binary && c > 0x7f)) {
      out +=
          {'\\', static_cast<char>('0' + c / 64), static_cast<char>('0' + c / 8 % 8), static_cast<char>('0' + c % 8)};
    } else {
      out += static_cast<char>(c);
    }
  }
  return out + '"';
}

// Protobuf tries few digits, and falls back on all of them.
template <class T>
std::string float_literal(T value) {
  if (std::isnan(value)) return "nan";
  const std::string text = fmt::format("{:.{}g}", value, std::numeric_limits<T>::digits10);
  return parse_number<T>(text) == value ? text : fmt::format("{:.{}g}", value, std::numeric_limits<T>::max_digits10);
}

class DebugPrinter {
 public:
  void print_fields(const Message& message) {
    for (const Field& field : schema_of(message.kind()).fields) {
      field.visit(message, [&]<class T>(const T& member) {
        if constexpr (Scalar<T>) {
          if (!message.has(member)) return;
        }
        print(field, member);
      });
    }
  }

  std::string take() { return std::move(out_); }

 private:
  void line(const Field& field, std::string_view value) {
    out_.append(indent_, ' ').append(field.name).append(": ").append(value) += '\n';
  }

  template <Number T>
  void print(const Field& field, T value) {
    if constexpr (std::is_enum_v<T>) {
      line(field, enum_names(value)[static_cast<int>(value)]);
    } else if constexpr (std::is_floating_point_v<T>) {
      line(field, float_literal(value));
    } else {
      line(field, std::to_string(value));
    }
  }

  void print(const Field& field, const std::string& text) { line(field, escaped_literal(text, field.binary)); }
  void print(const Field& field, const Bytes& bytes) { line(field, escaped_literal(bytes.text(), true)); }

  void print(const Field& field, const MessagePtr& child) {
    if (!child) return;
    out_.append(indent_, ' ').append(field.name) += " {\n";
    indent_ += 2;
    print_fields(*child);
    indent_ -= 2;
    out_.append(indent_, ' ') += "}\n";
  }

  void print(const Field& field, const AnyChild& child) { print(field, child.pointer); }
  void print(const Field& field, const AnyRepeated& list) { print(field, list.pointers); }

  template <class List>
    requires(!Scalar<List>) && requires { typename List::value_type; }
  void print(const Field& field, const List& list) {
    for (size_t i = 0; i < list.size(); ++i) print(field, list[i]);
  }

  std::string out_;
  size_t indent_ = 0;
};

}  // namespace

std::string debug_text(const Message& message) {
  DebugPrinter printer;
  printer.print_fields(message);
  return printer.take();
}

}  // namespace onnxscope
