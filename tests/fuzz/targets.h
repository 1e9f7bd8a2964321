#pragma once

#include <span>
#include <string_view>

#include "onnxscope/base/bytes.h"

namespace onnxscope::fuzz {

// `run` may throw Error, which is how bad input is refused. Anything else that ends it is a finding.
struct Target {
  std::string_view name;
  void (*run)(const Bytes& input);
  bool takes_models = false;
};

std::span<const Target> all_targets();

}  // namespace onnxscope::fuzz
