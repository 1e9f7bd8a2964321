#pragma once

#include <map>
#include <string_view>
#include <tuple>

#include "onnxscope/checker/problems.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;  // domain, name and overload
using FunctionIndex = std::map<FunctionKey, size_t>;                                   // positions in the model

inline std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }
inline FunctionKey callee_of(const NodeProto& node) {
  return {canonical_domain(node.domain), node.op_type, node.overload};
}

// Whether each call of a local function has one meaning, and ends: none is defined twice, or calls itself.
FunctionIndex check_calls(const Repeated<FunctionProto>& functions, Problems& problems);

}  // namespace onnxscope
