#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bindings/messages/field_values.h"
#include "bindings/messages/live_message.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/format/data_type.h"

namespace onnxscope::python {
namespace {

nb::handle message_base;
std::array<nb::handle, kMessageKindCount> message_classes;

PyObject* new_message(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return guarded<PyObject*>(nullptr, [&] {
    if (PyTuple_Size(arguments) != 0) throw nb::type_error("a message takes its fields as keywords");
    const auto found = std::ranges::find(message_classes, reinterpret_cast<PyObject*>(type),
                                         [](nb::handle known) { return known.ptr(); });
    if (found == message_classes.end()) throw nb::type_error("only ONNX's own messages can be made");
    nb::object message = to_python(make_message(static_cast<MessageKind>(found - message_classes.begin())));
    if (keywords != nullptr) initialize_fields(LiveMessage::of(message), nb::borrow<nb::dict>(keywords));
    return message.release().ptr();
  });
}

PyObject* get_message_field(PyObject* self, void* field) {
  return guarded<PyObject*>(nullptr, [&] {
    return get_field(*static_cast<LiveMessage*>(self), *static_cast<const Field*>(field)).release().ptr();
  });
}

int set_message_field(PyObject* self, PyObject* value, void* field) {
  return guarded(-1, [&] {
    if (value == nullptr) throw nb::attribute_error("a field cannot be deleted: use ClearField");
    set_field(*static_cast<LiveMessage*>(self), *static_cast<const Field*>(field), value);
    return 0;
  });
}

nb::handle make_message_base() {
  std::array slots{PyType_Slot{}};
  PyType_Spec spec{"onnxscope.onnx.Message", sizeof(PyObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  return own_result(PyType_FromSpec(&spec)).release();
}

// A class keeps pointers to its name and accessors for as long as the process lives.
nb::handle make_message_class(const Schema& schema) {
  const auto* name = new std::string(fmt::format("onnxscope.onnx.{}", schema.name));
  auto* accessors = new std::vector<PyGetSetDef>();
  for (const Field& field : schema.fields) {
    accessors->push_back(
        {field.name.data(), get_message_field, set_message_field, nullptr, const_cast<Field*>(&field)});
  }
  accessors->emplace_back();
  std::array slots{
      PyType_Slot{Py_tp_new, reinterpret_cast<void*>(new_message)},
      PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(LiveMessage::deallocate)},
      PyType_Slot{Py_tp_getset, accessors->data()},
      PyType_Slot{},
  };
  PyType_Spec spec{name->c_str(), sizeof(LiveMessage), 0, Py_TPFLAGS_DEFAULT, slots.data()};
  const nb::handle type = own_result(PyType_FromSpecWithBases(&spec, message_base.ptr())).release();
  type.attr("__module__") = "onnxscope.onnx";
  type.attr("__qualname__") = schema.name;
  return type;
}

// (name, number, is repeated, the class of its messages or None) for each field.
nb::tuple describe_fields(MessageKind kind) {
  nb::list rows;
  const MessagePtr sample = make_message(kind);
  for (const Field& field : schema_of(kind).fields) {
    const bool nested = field.in<AnyChild>(*sample) != nullptr || field.in<AnyRepeated>(*sample) != nullptr;
    rows.append(nb::make_tuple(field.name, field.number, field.repeated,
                               nested ? message_class(field.message_kind) : nb::none()));
  }
  return nb::tuple(rows);
}

nb::dict describe_enums() {
  nb::dict enums;
  const auto add = [&](const char* name, std::span<const std::string_view> values) {
    nb::list names;
    for (const std::string_view value : values) names.append(value);
    enums[name] = names;
  };
  std::array<std::string_view, kDataTypeCount> data_types;
  for (int i = 0; i < kDataTypeCount; ++i) data_types[i] = onnx_name_of(data_type_from(i));
  add("DataType", data_types);
  add("AttributeType", enum_names(AttributeType{}));
  add("DataLocation", enum_names(DataLocation{}));
  add("OperatorStatus", enum_names(OperatorStatus{}));
  return enums;
}

}  // namespace

nb::handle message_class(MessageKind kind) { return message_classes[static_cast<int>(kind)]; }

void bind_messages(nb::module_& core) {
  nb::set_leak_warnings(false);  // the classes, and so their methods, are never freed
  nb::module_ module = core.def_submodule("messages");
  module.attr("Message") = message_base = make_message_base();
  add_message_methods(message_base);
  bind_repeated_field(module);

  for (int i = 0; i < kMessageKindCount; ++i)
    message_classes[i] = make_message_class(schema_of(static_cast<MessageKind>(i)));
  nb::dict fields;
  for (int i = 0; i < kMessageKindCount; ++i) {
    const std::string name(schema_of(static_cast<MessageKind>(i)).name);
    const size_t dot = name.find('.');
    // An outer message comes before those inside it.
    const nb::object scope = dot == std::string::npos ? nb::object(module) : module.attr(name.substr(0, dot).c_str());
    scope.attr(name.substr(dot + 1).c_str()) = message_classes[i];
    fields[message_classes[i]] = describe_fields(static_cast<MessageKind>(i));
  }
  module.attr("FIELDS") = fields;
  module.attr("ENUMS") = describe_enums();
  module.attr("IR_VERSION") = kIrVersion;
}

}  // namespace onnxscope::python
