#include <chrono>
#include <cstring>

#include "bindings/bindings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"

namespace onnxscope::python {
namespace {

// Leaves the signal handler's exception pending, for translate_error to let through.
bool python_was_interrupted() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next_look;
  if (PyGILState_GetThisThreadState() == nullptr || Clock::now() < next_look) return false;
  const nb::gil_scoped_acquire gil;
  if (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0) return true;
  next_look = Clock::now() + std::chrono::milliseconds(50);
  return false;
}

void set_python_error(const Error& error) {
  if (error.kind() == ErrorKind::kInterrupted) {
    if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_KeyboardInterrupt);
    return;
  }
  // Messages quote names from files, which need not be UTF-8.
  const auto message = nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "backslashreplace"));
  if (error.kind() == ErrorKind::kSystem) {
    // Given an errno, OSError picks its own subclass, such as FileNotFoundError.
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.system_code(), message).ptr());
    return;
  }
  const char* name = error.kind() == ErrorKind::kUnsupported ? "UnsupportedError"
                     : error.kind() == ErrorKind::kEngine    ? "EngineError"
                                                             : "InputError";
  PyErr_SetObject(nb::module_::import_("onnxscope._errors").attr(name).ptr(), message.ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  }
}

}  // namespace

void bind_errors(nb::module_& /*core*/) {
  nb::register_exception_translator(translate_error);
  set_interrupt_poll(python_was_interrupted);
}

}  // namespace onnxscope::python
