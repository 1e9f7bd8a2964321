#include "bindings/python_bytes.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "onnxscope/base/os/memory.h"

namespace onnxscope::python {
namespace {

// Below this, letting go of the GIL costs more than the copy.
constexpr size_t kLongCopy = 1 << 20;

struct ReleaseBuffer {
  PyObject* object;

  void operator()(Py_buffer* view) const {
    if (nb::is_alive()) {
      const nb::gil_scoped_acquire gil;
      PyBuffer_Release(view);
    }
    delete view;
  }
};

}  // namespace

Bytes borrow_buffer(nb::handle buffer) {
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(buffer.ptr(), view.get(), PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::shared_ptr<Py_buffer> owner(view.release(), ReleaseBuffer{buffer.ptr()});
  return {owner, owner->buf, static_cast<size_t>(owner->len)};
}

Bytes bytes_from(nb::handle buffer) {
  const Bytes borrowed = borrow_buffer(buffer);
  return PyBytes_CheckExact(buffer.ptr()) ? borrowed : Bytes::copy_of(borrowed.span());
}

nb::object to_python_bytes(const Bytes& bytes) {
  const auto* source = std::get_deleter<ReleaseBuffer>(bytes.owner());
  if (source != nullptr && PyBytes_CheckExact(source->object) && PyBytes_Size(source->object) == bytes.size()) {
    return nb::borrow(source->object);
  }
  if (bytes.size() < kLongCopy) return nb::bytes(bytes.data(), bytes.size());
  Pieces whole;
  whole.append(bytes);
  return to_python_bytes(whole);
}

nb::object to_python_bytes(const Pieces& pieces) {
  nb::object result = own_result(PyBytes_FromStringAndSize(nullptr, pieces.size()));
  const std::span memory(reinterpret_cast<std::byte*>(PyBytes_AsString(result.ptr())), pieces.size());
  std::optional<nb::gil_scoped_release> released;
  if (pieces.size() >= kLongCopy) released.emplace();
  advise_huge_pages(memory);
  pieces.copy_to(memory);
  return result;
}

nb::str to_python_text(std::string_view text) {
  return nb::borrow<nb::str>(own_result(PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace")));
}

nb::object own_result(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace onnxscope::python
