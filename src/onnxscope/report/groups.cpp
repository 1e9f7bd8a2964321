#include "onnxscope/report/groups.h"

#include <algorithm>
#include <map>

#include "onnxscope/base/checked.h"
#include "onnxscope/report/labels.h"

namespace onnxscope {
namespace {

std::string outer_module(const std::string& module, int depth) {
  size_t end = 0;
  for (int level = 0; level < depth && end != std::string::npos; ++level) end = module.find('/', end + 1);
  return depth == 0 ? module : module.substr(0, end);
}

void add_count(Report::Count& sum, const Report::Count& part) {
  sum = sum && part ? Report::Count(checked_add(*sum, *part)) : std::nullopt;
}

Report::Measure ratio_of(Report::Measure top, Report::Measure bottom) {
  return top && bottom > 0 ? Report::Measure(*top / *bottom) : std::nullopt;
}

std::string node_key(const Report::Node& node, std::string_view by, int depth) {
  if (by != "shape") return by == "op" ? node.op_type : outer_module(node.module, depth);
  std::string key = node.op_type;
  for (const Report::Value& input : node.inputs)
    key += (&input == node.inputs.data() ? " " : ", ") + shape_text(input.shape);
  return key;
}

std::string kernel_key(const Report::Kernel& kernel, std::string_view by, int depth) {
  if (by == "shape") return kernel.op_type + " " + kernel.input_shapes;
  return by == "op" ? kernel.op_type : by == "provider" ? kernel.provider : outer_module(kernel.module, depth);
}

}  // namespace

std::vector<Report::Group> group_rows(const Report& report, std::string_view by, int depth) {
  if (by == "node") return {};
  require(by == "op" || by == "module" || by == "shape" || (by == "provider" && report.latency),
          "cannot group by '{}': choose node, op, module{}", by, report.latency ? ", shape or provider" : " or shape");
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
    Report::Group& group = add(kernel_key(kernel, by, depth), kernel);
    group.median_us = group.median_us.value_or(0) + kernel.median_us;
    group.share = group.share.value_or(0) + kernel.share;
    if (report.nodes.empty()) group.params.reset();
    for (const int64_t node : kernel.nodes) add_count(group.params, report.nodes[node].params);
    has_launch_times[group.name] |= kernel.time_source == TimeSource::kLaunch;
  }
  for (size_t id = 0; !report.latency && id < report.nodes.size(); ++id) {
    add_count(add(node_key(report.nodes[id], by, depth), report.nodes[id]).params, report.nodes[id].params);
  }

  std::vector<Report::Group> rows;
  for (auto& [key, group] : groups) {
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

std::string module_of(std::string_view name) {
  const size_t last = name.rfind('/');
  return std::string(name.substr(0, last == std::string_view::npos ? 0 : last));
}

}  // namespace onnxscope
