#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <optional>
#include <string_view>

#include "bindings/messages/field_values.h"
#include "bindings/messages/live_message.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/format/debug_text.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/wire_reader.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope::python {
namespace {

using namespace nb::literals;

// Below this, letting go of the GIL costs more than parsing.
constexpr size_t kLongParse = 1 << 16;

// Of a ParseOptions or SerializeOptions.
ThreadLimit thread_limit_of(nb::handle options) {
  return ThreadLimit(options.is_none() ? 0 : nb::cast<int>(options.attr("_threads")));
}

const Field* member_of_oneof(const Message& message) {
  for (const Field& field : schema_of(message.kind()).fields) {
    if (field.in_oneof && count_of(message, field) > 0) return &field;
  }
  return nullptr;
}

bool names_oneof(const Message& message, const nb::str& name) {
  const std::string_view oneof = schema_of(message.kind()).oneof;
  return !oneof.empty() && oneof == name.c_str();
}

bool has_field(nb::handle self, const nb::str& name) {
  const Message& message = LiveMessage::of(self).read();
  if (names_oneof(message, name)) return member_of_oneof(message) != nullptr;
  const Field& field = field_named(message, name);
  if (field.repeated)
    throw nb::value_error(fmt::format("{} is repeated, and has no presence: use len", field.name).c_str());
  return count_of(message, field) > 0;
}

void clear_named_field(nb::handle self, const nb::str& name) {
  LiveMessage& live = LiveMessage::of(self);
  const Message& message = live.edit();
  const Field* field = names_oneof(message, name) ? member_of_oneof(message) : &field_named(message, name);
  if (field != nullptr) live.clear(*field);
}

std::optional<std::string_view> which_oneof(nb::handle self, const nb::str& name) {
  const Message& message = LiveMessage::of(self).read();
  if (!names_oneof(message, name)) {
    throw nb::value_error(fmt::format("{} has no oneof '{}'", schema_of(message.kind()).name, name.c_str()).c_str());
  }
  const Field* field = member_of_oneof(message);
  return field != nullptr ? std::optional(field->name) : std::nullopt;
}

void clear_message(nb::handle self) {
  LiveMessage& live = LiveMessage::of(self);
  for (const Field& field : schema_of(live.read().kind()).fields) live.clear(field);
  schema_of(live.read().kind()).move_assign(live.edit(), *make_message(live.read().kind()));
}

enum class Intake { kReplace, kMerge };

void take_in(nb::handle self, Message& contents, Intake intake) {
  LiveMessage& live = LiveMessage::of(self);
  if (live.depth() > 1) live.check_room_for(contents, 0);
  if (intake == Intake::kMerge) return merge_message(live.edit(), contents);
  // As in protobuf, what is held for an absent or empty field goes on to show the new contents.
  for (const Field& field : schema_of(contents.kind()).fields) {
    if (count_of(live.read(), field) > 0) live.clear(field);
  }
  schema_of(contents.kind()).move_assign(live.edit(), contents);
}

void take_in_message(nb::handle self, nb::handle other, Intake intake) {
  if (intake == Intake::kReplace && self.is(other)) return;
  take_in(self, *clone(*message_from(other, LiveMessage::of(self).read().kind())), intake);
}

size_t take_in_bytes(nb::handle self, nb::handle encoded, nb::handle options, Intake intake) {
  const ThreadLimit limit = thread_limit_of(options);
  const Bytes bytes = bytes_from(encoded);
  const MessagePtr parsed = make_message(LiveMessage::of(self).read().kind());
  {
    std::optional<nb::gil_scoped_release> released;
    if (bytes.size() >= kLongParse) released.emplace();
    parse_message(bytes, *parsed);
  }
  if (intake == Intake::kReplace) clear_message(self);
  take_in(self, *parsed, intake);
  return bytes.size();
}

nb::object serialize_to_string(nb::handle self, nb::handle options, nb::handle /*deterministic: it always is*/) {
  const ThreadLimit limit = thread_limit_of(options);
  const Pieces pieces = encode(LiveMessage::of(self).read());
  if (options.is_none() || !nb::cast<bool>(options.attr("allow_large"))) check_protobuf_limit(pieces.size());
  return to_python_bytes(pieces);
}

nb::object message_equals(nb::handle self, nb::handle other) {
  if (!self.type().is(other.type())) return nb::not_implemented();
  return nb::bool_(self.is(other) || equal_messages(LiveMessage::of(self).read(), LiveMessage::of(other).read()));
}

nb::list list_fields(nb::handle self) {
  LiveMessage& live = LiveMessage::of(self);
  const nb::object descriptors = self.attr("DESCRIPTOR").attr("fields_by_number");
  nb::list present;
  for (const Field& field : schema_of(live.read().kind()).fields) {
    if (count_of(live.read(), field) == 0) continue;
    present.append(nb::make_tuple(descriptors[nb::int_(field.number)], get_field(live, field)));
  }
  return present;
}

}  // namespace

void add_message_methods(nb::handle type) {
  using Self = nb::handle;
  add_method(type, "HasField", has_field);
  add_method(type, "ClearField", clear_named_field);
  add_method(type, "WhichOneof", which_oneof);
  add_method(type, "ListFields", list_fields);
  add_method(type, "Clear", clear_message);
  add_method(type, "SetInParent", [](Self self) { LiveMessage::of(self).edit(); });
  add_method(type, "IsInitialized", [](Self /*self*/) { return true; });  // ONNX has no required fields
  add_method(type, "DiscardUnknownFields", [](Self self) { discard_unknown_fields(LiveMessage::of(self).edit()); });
  add_method(type, "ByteSize", [](Self self) { return encode(LiveMessage::of(self).read()).size(); });
  add_method(type, "CopyFrom", [](Self self, nb::handle other) { take_in_message(self, other, Intake::kReplace); });
  add_method(type, "MergeFrom", [](Self self, nb::handle other) { take_in_message(self, other, Intake::kMerge); });
  for (const Intake intake : {Intake::kReplace, Intake::kMerge}) {
    add_method(
        type, intake == Intake::kReplace ? "ParseFromString" : "MergeFromString",
        [intake](Self self, nb::handle encoded, nb::handle options) {
          return take_in_bytes(self, encoded, options, intake);
        },
        "serialized"_a, "options"_a = nb::none());
  }
  add_method(type, "SerializeToString", serialize_to_string, "options"_a = nb::none(), "deterministic"_a = nb::none());

  const auto copy = [](Self self) { return to_python(clone(LiveMessage::of(self).read())); };
  add_method(type, "__copy__", copy);
  add_method(type, "__deepcopy__", [copy](Self self, nb::handle /*memo*/) { return copy(self); });
  add_method(type, "__reduce__", [](Self self) {
    return nb::make_tuple(self.type().attr("FromString"),
                          nb::make_tuple(to_python_bytes(encode(LiveMessage::of(self).read()))));
  });
  add_method(type, "__eq__", message_equals, "other"_a.none());
  const auto show = [](Self self) { return to_python_text(debug_text(LiveMessage::of(self).read())); };
  add_method(type, "__str__", show);
  add_method(type, "__repr__", show);
  type.attr("__hash__") = nb::none();
}

}  // namespace onnxscope::python
