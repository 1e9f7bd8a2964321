#include "onnxscope/runtime/refusals.h"

#include <algorithm>
#include <cstddef>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {
constexpr size_t kMostRefusalsListed = 1000;
}

void Refusals::add(const Node& node, std::string_view reason) {
  std::string what = fmt::format("{}{}{}: {}", node.domain, node.domain.empty() ? "" : ".", node.op_type, reason);
  const auto known = std::ranges::find(entries_, what, &Entry::what);
  if (known != entries_.end()) {
    ++known->nodes;
  } else if (entries_.size() < kMostRefusalsListed) {
    entries_.push_back({std::move(what), describe(node), 1});
  }
}

void Refusals::throw_if_any() const {
  if (entries_.empty()) return;
  std::string list;
  for (const Entry& entry : entries_) {
    list += fmt::format("\n  {}, at {}", entry.what, entry.first_node);
    if (entry.nodes > 1) list += fmt::format(" and {} more", entry.nodes - 1);
  }
  unsupported("the built-in runtime cannot run this model:{}", list);
}

}  // namespace onnxscope
