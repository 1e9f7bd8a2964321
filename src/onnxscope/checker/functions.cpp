#include "onnxscope/checker/functions.h"

#include <string>
#include <vector>

#include "onnxscope/base/text.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope {
namespace {

void for_each_node_in(const Message& message, FunctionRef<void(const NodeProto&)> use) {
  if (message.kind() == MessageKind::kNode) use(static_cast<const NodeProto&>(message));
  for (const Field& field : schema_of(message.kind()).fields) {
    for (const MessagePtr& child : children_in(message, field)) for_each_node_in(*child, use);
  }
}

// Those that are left once every function whose calls all end has been struck off.
std::vector<std::string> endless_functions(const Repeated<FunctionProto>& functions, const FunctionIndex& index) {
  std::vector<std::vector<size_t>> callers(functions.size());
  std::vector<size_t> open_calls(functions.size()), ended;
  for (size_t caller = 0; caller < functions.size(); ++caller) {
    for_each_node_in(functions[caller], [&](const NodeProto& node) {
      const auto callee = index.find(callee_of(node));
      if (callee == index.end()) return;
      callers[callee->second].push_back(caller);
      ++open_calls[caller];
    });
    if (open_calls[caller] == 0) ended.push_back(caller);
  }
  for (size_t next = 0; next < ended.size(); ++next) {
    for (const size_t caller : callers[ended[next]]) {
      if (--open_calls[caller] == 0) ended.push_back(caller);
    }
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < functions.size(); ++i) {
    if (open_calls[i] > 0) names.push_back(fmt::format("'{}'", functions[i].name));
  }
  return names;
}

}  // namespace

FunctionIndex check_calls(const Repeated<FunctionProto>& functions, Problems& problems) {
  FunctionIndex index;
  for (size_t i = 0; i < functions.size(); ++i) {
    const FunctionProto& function = functions[i];
    const FunctionKey key{canonical_domain(function.domain), function.name, function.overload};
    problems.require(index.emplace(key, i).second, problem::kInvalidFunction, "function '{}' is defined twice",
                     function.name);
  }
  const std::vector<std::string> endless = endless_functions(functions, index);
  problems.require(endless.empty(), problem::kInvalidFunction,
                   "a function may not call itself, but the calls in {} lead into a cycle", list_of(endless));
  return index;
}

}  // namespace onnxscope
