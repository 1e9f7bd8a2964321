#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxscope/base/text.h"
#include "onnxscope/format/text_printer.h"

namespace onnxscope {

// A warning for a model that is about to be saved as text, if it needs one.
inline std::optional<std::string> describe_loss_in_text(const ModelProto& model) {
  const auto lost = fields_lost_in_text(model);
  if (lost.empty()) return std::nullopt;
  return "the text syntax cannot hold, and so leaves out: " + list_of(std::vector(lost.begin(), lost.end()));
}

}  // namespace onnxscope
