#include <simdjson.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <vector>

#include "onnxscope/base/base64.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/json_syntax.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/field_builder.h"
#include "onnxscope/format/json_form.h"

namespace onnxscope {
namespace {

using JsonElement = simdjson::dom::element;

std::string snake_case(std::string_view name) {
  std::string result;
  for (const unsigned char c : name) result.append(std::isupper(c) != 0 ? "_" : "") += static_cast<char>(c);
  return lowercase(result);
}

template <class T>
T json_as(JsonElement element, std::string_view expected) {
  T value;
  require(element.get(value) == simdjson::SUCCESS, "expected {}", expected);
  return value;
}

// Any number may be in quotes, and a whole one may have a fraction of zero.
std::string number_text_of(JsonElement element) {
  if (element.is_string()) return std::string(json_as<std::string_view>(element, "a string"));
  if (element.is_int64()) return std::to_string(json_as<int64_t>(element, "an integer"));
  if (element.is_uint64()) return std::to_string(json_as<uint64_t>(element, "an integer"));
  return fmt::to_string(json_as<double>(element, "a number"));
}

class JsonFormReader {
 public:
  void read(JsonElement root, Message& message) {
    try {
      read_fields(root, message);
    } catch (const Error& error) {
      std::string place;
      for (const auto& [name, index] : path_)
        place += fmt::format("{}{}{}", place.empty() ? "" : ".", name, index < 0 ? "" : fmt::format("[{}]", index));
      fail(error.kind(), "{}{}{}", place, place.empty() ? "" : ": ", error.cause());
    }
  }

 private:
  struct Step {
    std::string_view name;
    int64_t index = -1;
  };

  void read_fields(JsonElement element, Message& message) {
    const Schema& schema = schema_of(message.kind());
    std::array<bool, Schema::kFieldNumbers> seen{};
    for (const auto [name, value] : json_as<simdjson::dom::object>(element, "an object")) {
      const Field* field = schema.find(snake_case(name));
      require(field != nullptr, "{} has no field '{}'", schema.name, name);
      require(!std::exchange(seen[field->number], true), "{} is given twice", field->name);
      if (value.is_null()) continue;
      path_.push_back({name});
      if (field->repeated) {
        for (const JsonElement item : json_as<simdjson::dom::array>(value, "a list")) {
          ++path_.back().index;
          read_value(item, message, *field);
        }
      } else {
        read_value(value, message, *field);
      }
      path_.pop_back();
    }
  }

  void read_value(JsonElement element, Message& message, const Field& field) {
    switch (FieldBuilder::what_it_takes(message, field)) {
      case FieldBuilder::Takes::kMessage:
        return read_fields(element, builder_.add_message(message, field, static_cast<int>(path_.size())));
      case FieldBuilder::Takes::kNumber: return FieldBuilder::add_number(message, field, number_text_of(element));
      case FieldBuilder::Takes::kString: break;
    }
    const auto text = json_as<std::string_view>(element, "a string");
    const bool is_binary = field.binary || field.in<Bytes>(message) != nullptr;
    std::optional<std::string> value = is_binary ? from_base64(text) : std::string(text);
    require(value.has_value(), "expected bytes in base 64");
    FieldBuilder::add_string(message, field, std::move(*value));
  }

  FieldBuilder builder_;
  std::vector<Step> path_;  // which an error leaves as it is
};

}  // namespace

void parse_json_form(std::string_view json, Message& message) {
  simdjson::dom::parser parser;
  JsonFormReader().read(parse_json(parser, json), message);
}

bool opens_like_json(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (text[first] == '{' || text[first] == '[');
}

bool looks_like_json_model(std::string_view text) {
  return opens_like_json(text) && text[text.find_first_of("{[")] == '{' && contains_any(text, {"\"graph\""}) &&
         contains_any(text, {"\"ir_version\"", "\"irVersion\"", "\"op_type\"", "\"opType\""}) &&
         !contains_any(text, {"\"onnxscope-report\"", "\"traceEvents\""});
}

}  // namespace onnxscope
