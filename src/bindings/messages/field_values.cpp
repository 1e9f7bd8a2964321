#include "bindings/messages/field_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope::python {
namespace {

// Converts single values of one field.
struct FieldCodec {
  LiveMessage& owner;
  const Field& field;

  template <Number T>
  nb::object get(T value) const {
    if constexpr (std::is_enum_v<T>) {
      return nb::int_(static_cast<int32_t>(value));
    } else {
      return nb::cast(value);
    }
  }

  // Like protobuf, this gives bytes for a text field that is not UTF-8.
  nb::object get(const std::string& text) const {
    if (!field.binary) {
      if (PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), nullptr)) return nb::steal(decoded);
      PyErr_Clear();
    }
    return nb::bytes(text.data(), text.size());
  }

  nb::object get(const Bytes& bytes) const { return to_python_bytes(bytes); }
  nb::object get(const MessagePtr& message) const { return LiveMessage::wrap(message, owner.depth() + 1); }

  [[noreturn]] void reject_type(nb::handle value, std::string_view expected) const {
    throw nb::type_error(
        fmt::format("{} takes {}, not {}", field.name, expected, nb::inst_name(value).c_str()).c_str());
  }

  [[noreturn]] void reject_value(nb::handle value) const {
    throw nb::value_error(fmt::format("{} is out of range for {}", nb::repr(value).c_str(), field.name).c_str());
  }

  template <std::integral T>
  void convert(nb::handle value, T& out) const {
    if (PyIndex_Check(value.ptr()) == 0) reject_type(value, "an integer");
    if (!nb::try_cast(own_result(PyNumber_Index(value.ptr())), out)) reject_value(value);
  }

  template <std::floating_point T>
  void convert(nb::handle value, T& out) const {
    const double number = PyFloat_AsDouble(value.ptr());
    if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    out = static_cast<T>(number);
  }

  template <class T>
    requires std::is_enum_v<T>
  void convert(nb::handle value, T& out) const {
    const std::span<const std::string_view> names = enum_names(out);
    int64_t number = 0;
    if (nb::isinstance<nb::str>(value)) {
      number = std::ranges::find(names, nb::str(value).c_str()) - names.begin();
    } else {
      convert(value, number);
    }
    if (number < 0 || number >= std::ssize(names)) reject_value(value);
    out = static_cast<T>(number);
  }

  void convert(nb::handle value, std::string& out) const {
    if (PyBytes_Check(value.ptr())) {
      out.assign(PyBytes_AsString(value.ptr()), PyBytes_Size(value.ptr()));
      return;
    }
    if (field.binary || !nb::isinstance<nb::str>(value)) reject_type(value, field.binary ? "bytes" : "a str");
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
    if (text == nullptr) throw nb::python_error();
    out.assign(text, size);
  }

  void convert(nb::handle value, Bytes& out) const {
    if (PyObject_CheckBuffer(value.ptr()) == 0) reject_type(value, "bytes");
    out = bytes_from(value);
  }

  void convert(nb::handle value, MessagePtr& out) const {
    if (nb::isinstance<nb::dict>(value)) {
      out = make_message(field.message_kind);
      return initialize_fields(LiveMessage::of(get(out)), nb::borrow<nb::dict>(value));
    }
    out = clone(*message_from(value, field.message_kind));
    owner.check_room_for(*out, 1);
  }
};

template <class T>
std::vector<T>& elements_of(std::vector<T>& list) {
  return list;
}
template <class T>
std::vector<T>& elements_of(PackedList<T>& list) {
  return list.edit();
}
std::vector<MessagePtr>& elements_of(AnyRepeated& list) { return list.pointers; }

template <class T>
concept Listed = requires(T& member) { elements_of(member); };

// Converting may run Python code, so the list is looked at only afterwards.
template <Listed List>
void splice_list(const FieldCodec& codec, size_t begin, size_t end, nb::handle values) {
  std::remove_reference_t<decltype(elements_of(std::declval<List&>()))> converted;
  for (const nb::handle value : values) codec.convert(value, converted.emplace_back());
  auto& list = elements_of(*codec.field.in<List>(codec.owner.edit()));
  end = std::min(end, list.size());
  const auto gap = list.erase(list.begin() + std::min(begin, end), list.begin() + end);
  list.insert(gap, std::make_move_iterator(converted.begin()), std::make_move_iterator(converted.end()));
}

}  // namespace

nb::object get_field(LiveMessage& owner, const Field& field) {
  return field.visit(owner.read(), [&]<class T>(const T& member) {
    if constexpr (Scalar<T>) {
      return FieldCodec{owner, field}.get(member);
    } else {
      return owner.view_of(field);
    }
  });
}

void set_field(LiveMessage& owner, const Field& field, nb::handle value) {
  field.visit(owner.read(), [&]<class T>(const T& /*member*/) {
    if constexpr (Scalar<T>) {
      T converted{};
      FieldCodec{owner, field}.convert(value, converted);
      Message& message = owner.edit();
      clear_alternatives(message, field);
      message.set(*field.in<T>(message), std::move(converted));
    } else {
      const char* remedy = field.repeated ? "use del [:] and extend" : "use CopyFrom, or set its fields";
      throw nb::attribute_error(fmt::format("{} cannot be assigned to: {}", field.name, remedy).c_str());
    }
  });
}

void initialize_fields(LiveMessage& owner, const nb::dict& values) {
  for (const auto [name, value] : values) {
    const Field& field = field_named(owner.read(), name);
    if (value.is_none()) continue;
    if (field.repeated) {
      splice_elements(owner, field, SIZE_MAX, SIZE_MAX, value);
    } else if (field.in<AnyChild>(owner.edit()) != nullptr) {
      MessagePtr child;
      FieldCodec{owner, field}.convert(value, child);
      clear_alternatives(owner.edit(), field);
      field.in<AnyChild>(owner.edit())->pointer = std::move(child);
    } else {
      set_field(owner, field, value);
    }
  }
}

const Field& field_named(const Message& message, nb::handle name) {
  const Schema& schema = schema_of(message.kind());
  const nb::str text(name);
  if (const Field* field = schema.find(std::string_view(text.c_str()))) return *field;
  throw nb::value_error(fmt::format("{} has no field '{}'", schema.name, text.c_str()).c_str());
}

nb::object get_element(LiveMessage& owner, const Field& field, size_t index) {
  const FieldCodec codec{owner, field};
  return field.visit(owner.read(), [&]<class T>(const T& member) -> nb::object {
    if constexpr (std::is_same_v<T, AnyRepeated>) {
      return codec.get(member.pointers[index]);
    } else if constexpr (Listed<T>) {
      return codec.get(member[index]);
    } else {
      return nb::none();
    }
  });
}

void splice_elements(LiveMessage& owner, const Field& field, size_t begin, size_t end, nb::handle values) {
  field.visit(owner.read(), [&]<class T>(const T& /*member*/) {
    if constexpr (Listed<T>) splice_list<T>({owner, field}, begin, end, values);
  });
}

void rearrange_elements(LiveMessage& owner, const Field& field, std::span<const size_t> order) {
  const size_t size = count_of(owner.read(), field);
  if (std::ranges::any_of(order, [&](size_t index) { return index >= size; })) {
    throw nb::value_error("the list was changed while it was being rearranged");
  }
  field.visit(owner.edit(), [&]<class T>(T& member) {
    if constexpr (Listed<T>) {
      auto& list = elements_of(member);
      std::remove_reference_t<decltype(list)> kept(order.size());
      for (size_t i = 0; i < order.size(); ++i) kept[i] = std::move(list[order[i]]);
      list.swap(kept);
    }
  });
}

}  // namespace onnxscope::python
