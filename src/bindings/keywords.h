#pragma once

#include <fmt/format.h>

#include "bindings/bindings.h"
#include "bindings/models.h"

// Options that the Python layer passes on as keywords.
namespace onnxscope::python {

inline Path path_or_empty(nb::handle path) { return path.is_none() ? Path() : path_from(path); }

template <class T>
T option_of(const nb::dict& options, const char* name) {
  T value{};
  if (nb::try_cast(options[name], value)) return value;
  throw nb::type_error(fmt::format("{} cannot be {}", name, nb::repr(options[name]).c_str()).c_str());
}

}  // namespace onnxscope::python
