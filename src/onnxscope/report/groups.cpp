#include "onnxscope/report/groups.h"

#include <algorithm>
#include <map>

#include "onnxscope/base/checked.h"
#include "onnxscope/report/labels.h"
#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

// What each of a report's modules is counted under.
class ModuleKeys {
 public:
  ModuleKeys(const Report& report, std::string_view by, int depth) {
    if (by != "module" && by != "block" && by != "class") return;
    for (const Report::Node& node : report.nodes) keys_.try_emplace(node.module);
    for (const Report::Kernel& kernel : report.kernels) keys_.try_emplace(kernel.module);
    if (by == "block") name_blocks(keys_);
    std::map<std::string_view, std::string_view> classes;
    for (const Report::Module& module : report.modules) classes.emplace(module.name, module.class_name);
    for (auto& [module, key] : keys_) {
      const std::string_view class_name = classes[outer_module(module, depth)];
      key = std::string(by == "class" ? class_name : outer_module(by == "block" ? key : module, depth));
      if (by == "class" || key.empty()) continue;
      std::string_view& common = class_of_key_.try_emplace(key, class_name).first->second;
      if (common != class_name) common = "";
    }
  }

  const std::string& of(const std::string& module) const { return keys_.at(module); }

  std::string_view class_of(const std::string& key) const {
    return class_of_key_.contains(key) ? class_of_key_.at(key) : "";
  }

 private:
  std::map<std::string_view, std::string> keys_;
  std::map<std::string_view, std::string_view> class_of_key_;
};

void add_count(Report::Count& sum, const Report::Count& part) {
  sum = sum && part ? Report::Count(checked_add(*sum, *part)) : std::nullopt;
}

Report::Measure ratio_of(Report::Measure top, Report::Measure bottom) {
  return top && bottom > 0 ? Report::Measure(*top / *bottom) : std::nullopt;
}

std::string node_key(const Report::Node& node, std::string_view by, const ModuleKeys& modules) {
  if (by != "shape") return by == "op" ? node.op_type : modules.of(node.module);
  std::string key = node.op_type;
  for (const Report::Value& input : node.inputs)
    key += (&input == node.inputs.data() ? " " : ", ") + shape_text(input.shape);
  return key;
}

std::string kernel_key(const Report::Kernel& kernel, std::string_view by, const ModuleKeys& modules) {
  if (by == "shape") return kernel.op_type + " " + kernel.input_shapes;
  if (by == "class" && kernel.nodes.empty()) return "";  // the engine's own work is not the outermost class's
  return by == "op" ? kernel.op_type : by == "provider" ? kernel.provider : modules.of(kernel.module);
}

}  // namespace

std::vector<Report::Group> group_rows(const Report& report, std::string_view by, int depth) {
  if (by == "node") return {};
  require(by == "op" || by == "module" || by == "block" || by == "class" || by == "shape" ||
              (by == "provider" && report.latency),
          "cannot group by '{}': choose node, op, module, block, class{}", by,
          report.latency ? ", shape or provider" : " or shape");
  const ModuleKeys modules(report, by, depth);
  std::map<std::string, Report::Group> groups;
  const auto add = [&](const std::string& key, const auto& row) -> Report::Group& {
    Report::Group& group = groups.try_emplace(key, Report::Group{std::string(by), key, 0, 0, 0, 0, 0}).first->second;
    ++group.count;
    add_count(group.macs, row.macs);
    add_count(group.flops, row.flops);
    add_count(group.bytes, row.bytes);
    return group;
  };
  std::map<std::string, bool> has_launch_times;
  for (const Report::Kernel& kernel : report.kernels) {
    Report::Group& group = add(kernel_key(kernel, by, modules), kernel);
    group.median_us = group.median_us.value_or(0) + kernel.median_us;
    group.share = group.share.value_or(0) + kernel.share;
    if (report.nodes.empty()) group.params.reset();
    for (const int64_t node : kernel.nodes) add_count(group.params, report.nodes[node].params);
    has_launch_times[group.name] |= kernel.time_source == TimeSource::kLaunch;
  }
  for (size_t id = 0; !report.latency && id < report.nodes.size(); ++id) {
    add_count(add(node_key(report.nodes[id], by, modules), report.nodes[id]).params, report.nodes[id].params);
  }

  std::vector<Report::Group> rows;
  for (auto& [key, group] : groups) {
    group.class_name = modules.class_of(key);
    group.intensity = ratio_of(group.flops, group.bytes);
    if (!report.latency && report.totals) group.share = ratio_of(group.macs, report.totals->macs);
    if (group.flops > 0 && !has_launch_times[key])
      group.gflops = ratio_of(group.flops, group.median_us.value_or(0) * 1e3);
    rows.push_back(std::move(group));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Report::Group& group) {
    return std::tuple(group.median_us, group.macs.value_or(INT64_MAX), group.flops);
  });
  return rows;
}

}  // namespace onnxscope
