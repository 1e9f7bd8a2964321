#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bindings/arrays.h"
#include "bindings/bindings.h"
#include "bindings/keywords.h"
#include "bindings/messages/live_message.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/staged_file.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/model_folder.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/save_layout.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/format/text_forms.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope::python {
namespace {

using namespace nb::literals;

constexpr std::string_view kFormatNames[] = {"protobuf", "onnxtxt", "json", "textproto"};  // in ModelFormat's order

ModelFormat format_named(const std::string& name) {
  const auto* found = std::ranges::find(kFormatNames, name);
  if (found == std::end(kFormatNames))
    unsupported("the format is 'protobuf', 'onnxtxt', 'json' or 'textproto', not '{}'", name);
  return static_cast<ModelFormat>(found - kFormatNames);
}

std::optional<ModelFormat> format_option(const nb::dict& options) {
  const auto name = option_of<std::optional<std::string>>(options, "format");
  return name ? std::optional(format_named(*name)) : std::nullopt;
}

// From the file at `path`, or from `contents` if given. Those then came from that file if there is one, and through
// `descriptor` unless that is -1.
nb::object load_onnx(nb::handle path, nb::handle contents, int descriptor, const nb::kwargs& given) {
  const Path file = path_or_empty(path);
  const std::optional<Bytes> bytes = contents.is_none() ? std::nullopt : std::optional(bytes_from(contents));
  const LoadOptions options{
      .no_copy = option_of<bool>(given, "no_copy"),
      .external_data = option_of<bool>(given, "load_external_data") ? ExternalData::kLoad : ExternalData::kLeave,
      .location = path_or_empty(given["location"]),
      .skip_raw_data = option_of<bool>(given, "skip_raw_data"),
      .require_graph = false,
      .format = format_option(given),
  };
  const ThreadLimit limit(option_of<int>(given, "threads"));
  std::shared_ptr<ModelProto> model;
  {
    const nb::gil_scoped_release released;
    model = bytes ? load_opened_model(descriptor, *bytes, file, options) : load_model(file, options);
  }
  return to_python(std::move(model));
}

// Comes before any change, so that whoever makes warnings errors loses nothing.
void warn_of_weights(const std::optional<std::string>& warning) {
  constexpr int kUsersCall = 2;
  if (warning && PyErr_WarnFormat(PyExc_UserWarning, kUsersCall, "%s", warning->c_str()) != 0) throw nb::python_error();
}

// To the file at `path`, or through `write` if given.
void save_onnx(nb::handle model, nb::handle path, nb::handle write, const nb::kwargs& given) {
  SaveOptions options{
      .format = format_option(given),
      .external_data = option_of<bool>(given, "save_as_external_data"),
      .location = path_or_empty(given["location"]),
      .all_tensors_to_one_file = option_of<bool>(given, "all_tensors_to_one_file"),
      .size_threshold = option_of<int64_t>(given, "size_threshold"),
      .convert_attribute = option_of<bool>(given, "convert_attribute"),
      .alignment = option_of<int64_t>(given, "alignment"),
      .max_external_file_size = option_of<int64_t>(given, "max_external_file_size"),
      .allow_large = option_of<bool>(given, "allow_large"),
      .durable = option_of<bool>(given, "durable"),
  };
  const ThreadLimit limit(option_of<int>(given, "threads"));
  const Path file = path_or_empty(path);
  const auto proto = message_from<ModelProto>(model);
  const PendingSave pending(*proto, file, std::move(options));
  if (!file.empty() && !is_stream(file)) warn_of_weights(describe_weights_left_behind(*proto, file));
  {
    const nb::gil_scoped_release released;
    write.is_none() ? pending.commit() : pending.commit_data_files();
  }
  if (!write.is_none()) pending.write_model([&](const Bytes& part) { write(to_python_bytes(part)); });
}

// Reads into copies without the GIL, so that Python's tensors change together or not at all.
void load_tensors_data(const std::vector<nb::object>& tensors, nb::handle folder) {
  std::vector<TensorProto> copies;
  copies.reserve(tensors.size());
  for (const nb::object& tensor : tensors) copies.push_back(*message_from<TensorProto>(tensor));
  std::vector<TensorProto*> pointers;
  for (TensorProto& copy : copies) {
    if (copy.data_location == DataLocation::kExternal) copy.reset(copy.raw_data);
    pointers.push_back(&copy);
  }
  const ModelFolder base(path_from(folder));
  {
    const nb::gil_scoped_release released;
    load_external_data(pointers, base, {});
  }
  warn_of_weights(describe_replaced_weights(pointers, base.path()));
  for (size_t i = 0; i < tensors.size(); ++i) edited<TensorProto>(tensors[i]) = std::move(copies[i]);
}

// The tensors as Python would reach them, with their depths, so that it can edit them in place.
void collect_live_tensors(nb::handle parent, std::unordered_map<const Message*, nb::object>& wanted) {
  LiveMessage& live = LiveMessage::of(parent);
  const Message& message = live.read();
  if (message.kind() == MessageKind::kTensor) wanted[&message] = nb::borrow(parent);
  for (const Field& field : schema_of(message.kind()).fields) {
    for (const MessagePtr& child : children_in(message, field)) {
      collect_live_tensors(LiveMessage::wrap(child, live.depth() + 1), wanted);
    }
  }
}

nb::list live_tensors(nb::handle model, bool in_attributes_too) {
  std::unordered_map<const Message*, nb::object> objects;
  collect_live_tensors(model, objects);
  nb::list tensors;
  const TensorScope scope = in_attributes_too ? TensorScope::kAll : TensorScope::kInitializers;
  for (const TensorProto* tensor : stored_tensors(*message_from<ModelProto>(model), scope))
    tensors.append(objects[tensor]);
  return tensors;
}

void write_marked_tensors(nb::handle model, nb::handle folder) {
  const Path unwritten_model = unique_sibling(path_from(folder) / "");
  PendingSave(*message_from<ModelProto>(model), unwritten_model, {.allow_large = true}).commit_data_files();
  move_to_data_files(edited<ModelProto>(model), unwritten_model, {});
}

nb::object tensor_to_array(nb::handle message) {
  const TensorProto tensor = *message_from<TensorProto>(message);
  require(!tensor.segment, "tensor '{}' is only a segment of a tensor", tensor.name);
  const DataType type = data_type_from(tensor.data_type);
  if (type == DataType::kString) {
    check_payload_size(tensor);
    return array_of_strings(tensor.string_data, tensor.dims);
  }
  const Bytes bytes = tensor_bytes(tensor);
  if (bit_width(type) < 8) {
    const Buffer elements(checked_product(tensor.dims));
    unpack_bits(bytes.span(), bit_width(type), elements.span());
    return array_over(elements.bytes(), type, tensor.dims, true);
  }
  // As in the onnx package, only an array over raw_data is read-only.
  const bool shared = !tensor.raw_data.empty();
  return array_over(shared ? bytes : Bytes::copy_of(bytes.span()), type, tensor.dims, !shared);
}

nb::object tensor_from_array(nb::handle array) {
  ArrayContents contents = array_contents(array);
  auto tensor = std::make_shared<TensorProto>();
  tensor->data_type = static_cast<int32_t>(contents.type);
  tensor->dims = std::move(contents.shape);
  tensor->string_data = std::move(contents.strings);
  if (contents.type == DataType::kString) return to_python(std::move(tensor));
  const Buffer payload(byte_size(contents.type, checked_product(tensor->dims)));
  if (bit_width(contents.type) < 8) {
    pack_bits(contents.bytes.span(), bit_width(contents.type), payload.span());
  } else {
    Pieces whole;
    whole.append(contents.bytes);
    whole.copy_to(payload.span());
  }
  tensor->set(tensor->raw_data, payload.bytes());
  return to_python(std::move(tensor));
}

void parse_text_into(nb::handle text, nb::handle empty_message, const std::string& format) {
  const Bytes bytes = bytes_from(text);
  Message& message = LiveMessage::of(empty_message).edit();
  const nb::gil_scoped_release released;
  parse_text_form(format_named(format), as_utf8(bytes).text(), message);
}

// A copy of one of our messages, which may be read without the GIL.
MessagePtr snapshot_of(nb::handle message) { return clone(LiveMessage::of(message).read()); }

nb::str message_to_text(nb::handle message, const std::string& format) {
  const MessagePtr snapshot = snapshot_of(message);
  std::string text;
  {
    const nb::gil_scoped_release released;
    text = to_text_form(format_named(format), *snapshot);
  }
  // So that a string which is not UTF-8 is still the same after parsing.
  return nb::borrow<nb::str>(own_result(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape")));
}

}  // namespace

void bind_onnx(nb::module_& core) {
  nb::module_ module = core.def_submodule("onnx");
  module.def("load", load_onnx, "path"_a.none(), "contents"_a.none(), "descriptor"_a, "options"_a);
  module.def("save", save_onnx, "model"_a, "path"_a.none(), "write"_a.none(), "options"_a);
  module.def("write_file",
             [](nb::handle path, nb::handle contents) { write_file(path_from(path), bytes_from(contents).text()); });
  module.def("load_external_data", load_tensors_data);
  module.def("write_marked_tensors", write_marked_tensors);
  module.def("stored_tensors", live_tensors);
  module.def("raw_data_size", [](nb::handle tensor) { return message_from<TensorProto>(tensor)->raw_data.size(); });
  module.def("has_plain_file_name",
             [](nb::handle tensor) { return is_plain_file_name(message_from<TensorProto>(tensor)->name); });
  module.def("parse_text", parse_text_into);
  module.def("to_text", message_to_text);
  module.def("format_of", [](nb::handle path) {
    return to_python_text(kFormatNames[static_cast<int>(model_format_of(path_from(path)))]);
  });
  module.def("to_array", tensor_to_array);
  module.def("from_array", tensor_from_array);
  module.def("dtype_of", [](int64_t type) { return dtype_of(data_type_from(type)); });
  module.def("data_type_of", [](nb::handle dtype) { return static_cast<int>(data_type_of(dtype)); });
  module.def("byte_size", [](int64_t type, int64_t elements) { return byte_size(data_type_from(type), elements); });
}

}  // namespace onnxscope::python
