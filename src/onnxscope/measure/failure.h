#pragma once

#include <optional>

#include "onnxscope/base/error.h"
#include "onnxscope/base/function_ref.h"

namespace onnxscope {

// What `work` throws, for a caller that goes on without it. Ctrl-C is passed on.
inline std::optional<Error> failure_of(FunctionRef<void()> work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return error;
  }
}

}  // namespace onnxscope
