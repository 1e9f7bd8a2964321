#include "onnxscope/commands/modules/recorded_scopes.h"

#include <algorithm>

#include "onnxscope/format/messages.h"
#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

std::vector<std::string_view> listed_under(const NodeProto& node, std::string_view key) {
  for (const StringStringEntryProto& entry : node.metadata_props) {
    if (entry.key == key) return items_of_python_list(entry.value);
  }
  return {};
}

std::string_view class_at(const std::vector<std::string_view>& classes, size_t level) {
  return level < classes.size() ? classes[level].substr(classes[level].rfind('.') + 1) : "";
}

// Each scope is a whole dotted name, and the last is the operation.
RecordedScopes torch_scopes(const std::vector<std::string_view>& scopes, const std::vector<std::string_view>& classes) {
  RecordedScopes recorded{.operation = scopes.back()};
  std::string_view outer;
  for (size_t i = 0; i + 1 < scopes.size(); outer = scopes[i++]) {
    const bool nested =
        !outer.empty() && scopes[i].starts_with(outer) && scopes[i].substr(outer.size()).starts_with('.');
    if (!scopes[i].empty()) (recorded.module += '/') += scopes[i].substr(nested ? outer.size() + 1 : 0);
    recorded.levels.push_back({recorded.module.size(), class_at(classes, i)});
  }
  return recorded;
}

// Each scope is one level. The path is spelled as in the nodes' names, without a slash in front.
RecordedScopes script_scopes(const std::vector<std::string_view>& scopes,
                             const std::vector<std::string_view>& classes) {
  RecordedScopes recorded;
  for (size_t i = 0; i < scopes.size(); ++i) {
    recorded.module.append(recorded.module.empty() ? "" : "/").append(scopes[i]);
    recorded.levels.push_back({recorded.module.size(), class_at(classes, i)});
  }
  return recorded;
}

}  // namespace

std::vector<std::string_view> items_of_python_list(std::string_view list) {
  std::vector<std::string_view> items;
  items.reserve(std::ranges::count(list, ',') + 1);
  for (size_t open = list.find('\''); open != std::string_view::npos && items.size() <= kMostModuleLevels;) {
    const size_t close = list.find('\'', open + 1);
    if (close == std::string_view::npos) break;
    items.push_back(list.substr(open + 1, close - open - 1));
    open = list.find('\'', close + 1);
  }
  return items;
}

std::optional<RecordedScopes> recorded_scopes(const Node& node) {
  if (node.proto == nullptr || node.proto->metadata_props.empty()) return std::nullopt;
  // Inside a branch, the exporter records the operation alone.
  if (const auto scopes = listed_under(*node.proto, "pkg.torch.onnx.name_scopes"); scopes.size() > 1)
    return torch_scopes(scopes, listed_under(*node.proto, "pkg.torch.onnx.class_hierarchy"));
  if (const auto scopes = listed_under(*node.proto, "pkg.onnxscript.name_scopes"); !scopes.empty())
    return script_scopes(scopes, listed_under(*node.proto, "pkg.onnxscript.class_hierarchy"));
  return std::nullopt;
}

}  // namespace onnxscope
