#include "onnxscope/report/module_paths.h"

#include <algorithm>
#include <unordered_map>

#include "onnxscope/base/function_ref.h"

namespace onnxscope {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Calls `visit` for each number that stands between separators, with the path up to it, in which numbers are starred.
void for_each_index(std::string_view module, FunctionRef<void(const std::string&, size_t begin, size_t end)> visit) {
  constexpr std::string_view kDigits = "0123456789";
  std::string pattern;
  size_t copied = 0;
  for (size_t end = 0, found = 0; found < kMostModuleLevels;) {
    const size_t begin = module.find_first_of(kDigits, end);
    if (begin == kNowhere) return;
    end = std::min(module.find_first_not_of(kDigits, begin), module.size());
    const bool opens = begin == 0 || std::string_view("/._").find(module[begin - 1]) != kNowhere;
    const bool closes = end == module.size() || module[end] == '/' || module[end] == '.';
    if (!opens || !closes) continue;
    pattern.append(module.substr(copied, begin - copied)) += '*';
    copied = end;
    ++found;
    visit(pattern, begin, end);
  }
}

}  // namespace

std::optional<std::string_view> scope_in(std::string_view name) {
  for (size_t slash = name.rfind('/'); slash != kNowhere; slash = name.rfind('/')) {
    const std::string_view last = name.substr(slash + 1, name.find("_token_", slash) - slash - 1);
    name = name.substr(0, slash);
    if (!last.empty() && !last.ends_with("Fusion")) return name;
  }
  return std::nullopt;
}

std::string_view parent_module(std::string_view module) {
  const size_t slash = module.rfind('/');
  return module.substr(0, slash == kNowhere ? 0 : slash);
}

std::string_view outer_module(std::string_view module, int depth) {
  size_t end = 0;
  for (int level = 0; level < depth && end != kNowhere; ++level) end = module.find('/', end + 1);
  return depth == 0 ? module : module.substr(0, end);
}

std::string_view common_module(std::string_view first, std::string_view second) {
  const size_t same = std::ranges::mismatch(first, second).in1 - first.begin();
  const auto level_ends = [&](std::string_view module) { return same == module.size() || module[same] == '/'; };
  return level_ends(first) && level_ends(second) ? first.substr(0, same) : parent_module(first.substr(0, same));
}

std::string dotted_name(std::string_view module) {
  std::string name;
  for (std::string_view outer; !module.empty();) {
    const std::string_view level = module.substr(0, module.find('/'));
    module.remove_prefix(std::min(level.size() + 1, module.size()));
    const bool repeats = !outer.empty() && level.starts_with(outer) && level.substr(outer.size()).starts_with('.');
    if (!repeats && !name.empty()) name += '.';
    name += level.substr(repeats ? outer.size() : 0);
    outer = level;
  }
  return name;
}

void name_blocks(std::map<std::string_view, std::string>& modules) {
  struct Index {
    std::string_view first;
    bool varies = false, has_parts = false;
  };
  std::unordered_map<std::string, Index> indices;
  for (const auto& entry : modules) {
    const std::string_view module = entry.first;
    for_each_index(module, [&](const std::string& pattern, size_t begin, size_t end) {
      const std::string_view number = module.substr(begin, end - begin);
      Index& index = indices.try_emplace(pattern, Index{number}).first->second;
      index.varies |= number != index.first;
      index.has_parts |= end < module.size();
    });
  }
  for (auto& entry : modules) {
    const std::string_view module = entry.first;
    std::string& block = entry.second;
    size_t copied = 0;
    for_each_index(module, [&](const std::string& pattern, size_t begin, size_t end) {
      const Index& index = indices[pattern];
      const bool in_outermost_list = copied == 0 && (begin == 0 || module[begin - 1] != '_');
      if (!index.varies || !(index.has_parts || in_outermost_list)) return;
      block.append(module.substr(copied, begin - copied)) += '*';
      copied = end;
    });
    block += module.substr(copied);
  }
}

}  // namespace onnxscope
