#include <fmt/format.h>

#include <cmath>

#include "onnxscope/base/base64.h"
#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/format/json_form.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope {
namespace {

class JsonFormWriter {
 public:
  void write_fields(const Message& message) {
    for (const Field& field : schema_of(message.kind()).fields) {
      if (count_of(message, field) == 0) continue;
      json_.key(field.name);
      field.visit(message, [&](const auto& member) { write(field, member); });
    }
  }

  std::string finish() && { return std::move(json_).finish(); }

 private:
  template <Number T>
  void write(const Field& /*field*/, T value) {
    if constexpr (std::is_enum_v<T>) {
      json_.value(enum_names(value)[static_cast<int>(value)]);
    } else if constexpr (std::is_same_v<T, int32_t>) {
      json_.value(value);
    } else if constexpr (std::is_integral_v<T>) {
      json_.value(std::to_string(value));
    } else if (!std::isfinite(value)) {
      json_.value(std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
    } else if (value == 0 && std::signbit(value)) {
      json_.value("-0.0");  // as a number, readers would take it for the integer
    } else {
      json_.value(*parse_number<double>(fmt::to_string(value)));  // a float keeps its own shortest digits
    }
  }

  void write(const Field& field, const std::string& text) { json_.value(field.binary ? to_base64(text) : text); }
  void write(const Field& /*field*/, const Bytes& bytes) { json_.value(to_base64(bytes.text())); }

  void write(const Field& /*field*/, const MessagePtr& child) {
    json_.object([&] { write_fields(*child); });
  }
  void write(const Field& field, const AnyChild& child) { write(field, child.pointer); }
  void write(const Field& field, const AnyRepeated& list) { write(field, list.pointers); }

  template <class List>
    requires(!Scalar<List>) && requires { typename List::value_type; }
  void write(const Field& field, const List& list) {
    json_.list([&] {
      for (size_t i = 0; i < list.size(); ++i) write(field, list[i]);
    });
  }

  JsonWriter json_{JsonWriter::Layout::kEveryMemberOnItsLine};
};

}  // namespace

std::string to_json_form(const Message& message) {
  JsonFormWriter writer;
  writer.write_fields(message);
  return std::move(writer).finish();
}

}  // namespace onnxscope
