#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "bindings/messages/field_values.h"
#include "bindings/messages/live_message.h"
#include "bindings/python_bytes.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope::python {
namespace {

using namespace nb::literals;

nb::handle repeated_field_class;

constexpr size_t kListEnd = SIZE_MAX;

// The operations of Python's list, on a repeated field.
class RepeatedField {
 public:
  explicit RepeatedField(nb::handle self) : self_(self), list_(LiveList::of(self)) {}

  Py_ssize_t size() const { return count_of(list_.owner().read(), list_.field()); }
  nb::object at(size_t index) const { return get_element(list_.owner(), list_.field(), index); }
  nb::object copy() const { return own_result(PySequence_List(self_.ptr())); }

  nb::object get(nb::handle key) const {
    if (!nb::isinstance<nb::slice>(key)) return at(position_of(key));
    nb::list elements;
    for (const size_t index : positions_of(key)) elements.append(at(index));
    return elements;
  }

  void set(nb::handle key, nb::handle value) const {
    if (holds_messages()) throw nb::type_error("an element cannot be assigned to: use CopyFrom on it");
    if (!nb::isinstance<nb::slice>(key)) {
      const size_t index = position_of(key);
      return splice(index, index + 1, nb::make_tuple(value));
    }
    const nb::object elements = copy();
    elements[key] = value;
    splice(0, kListEnd, elements);
  }

  void erase(nb::handle key) const {
    if (!nb::isinstance<nb::slice>(key)) return erase_at(position_of(key));
    const std::vector<size_t> positions = positions_of(key);
    std::vector<bool> erased(size());
    for (const size_t index : positions) erased[index] = true;
    std::vector<size_t> kept = all_positions();
    std::erase_if(kept, [&](size_t index) { return erased[index]; });
    rearrange(kept);
  }

  void extend(nb::handle values) const { splice(kListEnd, kListEnd, values); }

  nb::object append(nb::handle value) const {
    extend(nb::make_tuple(value));
    return holds_messages() ? at(size() - 1) : nb::none();
  }

  void insert(Py_ssize_t index, nb::handle value) const {
    const size_t position = index < 0 ? std::max<Py_ssize_t>(index + size(), 0) : index;
    splice(position, position, nb::make_tuple(value));
  }

  nb::object add(const nb::dict& fields) const {
    if (!holds_messages()) throw nb::attribute_error("add is for fields that hold messages: use append");
    return append(fields);
  }

  nb::object pop(nb::handle key) const {
    const size_t index = position_of(key);
    nb::object element = at(index);
    erase_at(index);
    return element;
  }

  size_t index_of(nb::handle value) const {
    const Py_ssize_t index = PySequence_Index(self_.ptr(), value.ptr());
    if (index < 0) throw nb::python_error();
    return index;
  }

  void erase_at(size_t index) const { splice(index, index + 1, nb::tuple()); }

  void clear() const {
    if (size() > 0) rearrange({});
  }

  void reverse() const {
    std::vector<size_t> order = all_positions();
    std::ranges::reverse(order);
    rearrange(order);
  }

  void sort(nb::handle key, bool descending) const {
    if (size() == 0) return;
    nb::list keys;
    for (const nb::handle element : copy()) keys.append(key.is_none() ? nb::borrow(element) : key(element));
    const nb::object order = nb::cast(all_positions());
    order.attr("sort")("key"_a = keys.attr("__getitem__"), "reverse"_a = descending);
    rearrange(nb::cast<std::vector<size_t>>(order));
  }

  nb::object equals(nb::handle other) const {
    if (other.type().is(repeated_field_class)) return equals(RepeatedField(other).copy());
    return copy().attr("__eq__")(other);
  }

  // A list of its own, in a message of its own.
  nb::object deep_copy() const {
    const nb::object owner = LiveMessage::wrap(make_message(list_.owner().read().kind()), 1);
    nb::object list = LiveMessage::of(owner).view_of(list_.field());
    RepeatedField(list).extend(self_);
    return list;
  }

 private:
  bool holds_messages() const { return list_.field().in<AnyRepeated>(*list_.owner().shared()) != nullptr; }

  // Converting the values runs Python code, which may clear the field and so give this list another owner.
  void splice(size_t begin, size_t end, nb::handle values) const {
    const nb::object owner = nb::borrow(&list_.owner());
    splice_elements(LiveMessage::of(owner), list_.field(), begin, end, values);
  }

  void rearrange(const std::vector<size_t>& order) const { rearrange_elements(list_.owner(), list_.field(), order); }

  size_t position_of(nb::handle key) const {
    const Py_ssize_t index = PyNumber_AsSsize_t(key.ptr(), PyExc_IndexError);
    if (index == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    if (index < -size() || index >= size()) throw nb::index_error("list index out of range");
    return index < 0 ? index + size() : index;
  }

  std::vector<size_t> positions_of(nb::handle slice) const {
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
    std::vector<size_t> positions(PySlice_AdjustIndices(size(), &start, &stop, step));
    for (size_t i = 0; i < positions.size(); ++i) positions[i] = start + i * step;
    return positions;
  }

  std::vector<size_t> all_positions() const {
    std::vector<size_t> positions(size());
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }

  nb::handle self_;
  LiveList& list_;
};

Py_ssize_t list_length(PyObject* self) { return RepeatedField(self).size(); }

// Every loop ends here with an IndexError, which is too often for a C++ exception.
PyObject* list_item(PyObject* self, Py_ssize_t index) {
  const RepeatedField list(self);
  if (index >= 0 && index < list.size())
    return guarded<PyObject*>(nullptr, [&] { return list.at(index).release().ptr(); });
  PyErr_SetString(PyExc_IndexError, "list index out of range");
  return nullptr;
}

PyObject* list_subscript(PyObject* self, PyObject* key) {
  return guarded<PyObject*>(nullptr, [&] { return RepeatedField(self).get(key).release().ptr(); });
}

int assign_list_subscript(PyObject* self, PyObject* key, PyObject* value) {
  return guarded(-1, [&] {
    value != nullptr ? RepeatedField(self).set(key, value) : RepeatedField(self).erase(key);
    return 0;
  });
}

void add_list_methods(nb::handle type) {
  using Self = nb::handle;
  const auto extend = [](Self self, nb::handle values) { RepeatedField(self).extend(values); };
  add_method(type, "extend", extend);
  add_method(type, "MergeFrom", extend);
  add_method(type, "append", [](Self self, nb::handle value) { return RepeatedField(self).append(value); });
  add_method(type, "insert", [](Self self, Py_ssize_t at, nb::handle value) { RepeatedField(self).insert(at, value); });
  add_method(type, "add", [](Self self, const nb::kwargs& fields) { return RepeatedField(self).add(fields); });
  add_method(
      type, "pop", [](Self self, nb::handle index) { return RepeatedField(self).pop(index); }, "index"_a = -1);
  add_method(type, "index", [](Self self, nb::handle value) { return RepeatedField(self).index_of(value); });
  add_method(type, "count",
             [](Self self, nb::handle value) { return RepeatedField(self).copy().attr("count")(value); });
  add_method(type, "remove", [](Self self, nb::handle value) {
    const RepeatedField list(self);
    list.erase_at(list.index_of(value));
  });
  add_method(type, "clear", [](Self self) { RepeatedField(self).clear(); });
  add_method(type, "reverse", [](Self self) { RepeatedField(self).reverse(); });
  add_method(
      type, "sort", [](Self self, nb::handle key, bool reverse) { RepeatedField(self).sort(key, reverse); },
      "key"_a = nb::none(), "reverse"_a = false);
  add_method(
      type, "__eq__", [](Self self, nb::handle other) { return RepeatedField(self).equals(other); }, "other"_a.none());
  add_method(type, "__repr__", [](Self self) { return nb::repr(RepeatedField(self).copy()); });
  add_method(type, "__copy__", [](Self self) { return RepeatedField(self).deep_copy(); });
  add_method(type, "__deepcopy__", [](Self self, nb::handle /*memo*/) { return RepeatedField(self).deep_copy(); });
  type.attr("__hash__") = nb::none();
}

}  // namespace

nb::handle list_class() { return repeated_field_class; }

void bind_repeated_field(nb::module_& module) {
  std::array slots{
      PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(LiveList::deallocate)},
      PyType_Slot{Py_tp_iter, reinterpret_cast<void*>(PySeqIter_New)},
      PyType_Slot{Py_sq_length, reinterpret_cast<void*>(list_length)},
      PyType_Slot{Py_sq_item, reinterpret_cast<void*>(list_item)},
      PyType_Slot{Py_mp_subscript, reinterpret_cast<void*>(list_subscript)},
      PyType_Slot{Py_mp_ass_subscript, reinterpret_cast<void*>(assign_list_subscript)},
      PyType_Slot{},
  };
  PyType_Spec spec{"onnxscope.onnx.RepeatedField", sizeof(LiveList), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  repeated_field_class = own_result(PyType_FromSpec(&spec)).release();
  add_list_methods(repeated_field_class);
  module.attr("RepeatedField") = repeated_field_class;
}

}  // namespace onnxscope::python
