#pragma once

#include <string>

namespace onnxscope {

// Something that the reader of a result should know, and that did not stop the work.
struct Warning {
  std::string kind;  // stable, in kebab case: "assumed-dimension"
  std::string message;

  bool operator==(const Warning&) const = default;
};

}  // namespace onnxscope
