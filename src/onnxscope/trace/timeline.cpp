#include "onnxscope/trace/timeline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace onnxscope {

std::string describe(const std::vector<Timeline::Operand>& operands) {
  std::string text;
  for (const auto& [dtype, shape] : operands) {
    text += fmt::format("{}{}[{}]", text.empty() ? "" : ", ", dtype, fmt::join(shape, "x"));
  }
  return text;
}

}  // namespace onnxscope
