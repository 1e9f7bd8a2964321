#include "onnxscope/engines/onnxruntime/trace/event_tape.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <string_view>

#include "onnxscope/base/error.h"
#include "onnxscope/engines/onnxruntime/trace/event_names.h"
#include "onnxscope/engines/onnxruntime/trace/event_stream.h"

namespace onnxscope {
namespace {

class TapeBatch : public EventBatch {
 public:
  using Kind = EventTape::Kind;

  TapeBatch(std::span<const std::string> left_out, FunctionRef<void(const EventTape&)> receive)
      : left_out_(left_out), receive_(receive) {}

  void add(const simdjson::dom::object& event) override {
    const size_t record = open(Kind::kObject);
    std::optional<simdjson::dom::object> arguments;
    std::string_view name;
    for (const auto [key, value] : event) {
      if (key == "name" && value.is_string()) name = value.get_string().value_unsafe();
      if (key == "args" && value.is_object()) {
        arguments = value.get_object().value_unsafe();
      } else {
        add_member(record, key, value);
      }
    }
    if (arguments) add_arguments(record, *arguments);
    if (const std::string_view node = event_names::node_of(name); node != name) {
      ++tape_.tokens[record].value;
      add_text("op_name");
      add_text(node);
    }
  }

  void deliver() override { receive_(tape_); }

 private:
  size_t open(Kind container) {
    tape_.tokens.push_back({container, 0});
    return tape_.tokens.size() - 1;
  }

  void add_text(std::string_view text) { tape_.tokens.push_back({Kind::kText, tape_.texts.intern(text)}); }

  void add_arguments(size_t record, simdjson::dom::object arguments) {
    for (const auto [key, value] : arguments) {
      if (std::find(left_out_.begin(), left_out_.end(), key) != left_out_.end()) continue;
      add_member(record, key_.assign("args_").append(key), value);
    }
  }

  void add_member(size_t object, std::string_view key, simdjson::dom::element value) {
    ++tape_.tokens[object].value;
    add_text(key);
    add_value(value);
  }

  void add_list(simdjson::dom::array items) {
    const size_t list = open(Kind::kList);
    for (const simdjson::dom::element item : items) {
      ++tape_.tokens[list].value;
      add_value(item);
    }
  }

  void add_object(simdjson::dom::object members) {
    const size_t object = open(Kind::kObject);
    for (const auto [key, member] : members) add_member(object, key, member);
  }

  // simdjson refuses JSON that is nested more than 1,024 deep, which bounds this recursion.
  void add_value(simdjson::dom::element value) {
    using enum simdjson::dom::element_type;
    switch (value.type()) {
      case ARRAY: return add_list(value.get_array().value_unsafe());
      case OBJECT: return add_object(value.get_object().value_unsafe());
      case STRING: return add_text(value.get_string().value_unsafe());
      case INT64: return tape_.tokens.push_back({Kind::kInteger, value.get_int64().value_unsafe()});
      case UINT64:
        return tape_.tokens.push_back({Kind::kUnsigned, std::bit_cast<int64_t>(value.get_uint64().value_unsafe())});
      case DOUBLE:
        return tape_.tokens.push_back({Kind::kReal, std::bit_cast<int64_t>(value.get_double().value_unsafe())});
      case BOOL: return tape_.tokens.push_back({Kind::kBool, value.get_bool().value_unsafe() ? 1 : 0});
      default: return tape_.tokens.push_back({Kind::kNull});
    }
  }

  std::span<const std::string> left_out_;
  FunctionRef<void(const EventTape&)> receive_;
  EventTape tape_;
  std::string key_;
};

}  // namespace

std::vector<Warning> read_event_tapes(const Path& file, std::span<const std::string> left_out,
                                      FunctionRef<void(const EventTape&)> receive) {
  return naming_file(file, [&] {
    return stream_events(TraceText::open(file), [&] { return std::make_unique<TapeBatch>(left_out, receive); });
  });
}

}  // namespace onnxscope
