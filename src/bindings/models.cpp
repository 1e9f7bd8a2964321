#include "bindings/models.h"

#include <nanobind/stl/string.h>

#include <string>
#include <utility>

#include "bindings/messages/live_message.h"
#include "bindings/python_bytes.h"
#include "onnxscope/base/error.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/wire_reader.h"

namespace onnxscope::python {
namespace {

bool is_protobuf_message(nb::handle object, MessageKind kind) {
  const nb::object name = nb::getattr(nb::getattr(object.type(), "DESCRIPTOR", nb::none()), "full_name", nb::none());
  return name.equal(nb::cast(fmt::format("onnx.{}", schema_of(kind).name)));
}

}  // namespace

ModelArgument model_argument(nb::handle model) {
  if (nb::isinstance<nb::str>(model) || nb::hasattr(model, "__fspath__")) {
    const Path path = path_from(model);
    const nb::gil_scoped_release released;
    return {map_model(path), path};
  }
  if (PyObject_CheckBuffer(model.ptr()) != 0) {
    const Bytes bytes = bytes_from(model);
    const nb::gil_scoped_release released;
    return {parse_model(bytes)};
  }
  if (!is_protobuf_message(model, MessageKind::kModel)) {
    throw nb::type_error(
        fmt::format("a model is a path, bytes or a ModelProto, not {}", nb::inst_name(model).c_str()).c_str());
  }
  auto snapshot = std::make_shared<const ModelProto>(*message_from<ModelProto>(model));
  require(static_cast<bool>(snapshot->graph), "the model has no graph");
  return {std::move(snapshot)};
}

std::shared_ptr<const Message> message_from(nb::handle object, MessageKind kind) {
  if (object.type().is(message_class(kind))) return LiveMessage::of(object).shared();
  if (!is_protobuf_message(object, kind)) {
    throw nb::type_error(
        fmt::format("expected {}, not {}", schema_of(kind).name, nb::inst_name(object).c_str()).c_str());
  }
  MessagePtr message = make_message(kind);
  parse_message(bytes_from(object.attr("SerializeToString")()), *message);
  return message;
}

Message& edited(nb::handle object, MessageKind kind) {
  message_from(object, kind);  // which checks the kind
  return LiveMessage::of(object).edit();
}

nb::object to_python(MessagePtr message) { return LiveMessage::wrap(std::move(message), 1); }

Path path_from(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

}  // namespace onnxscope::python
