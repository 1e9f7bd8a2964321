#include "onnxscope/commands/kernel_filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

bool passes_filters(const Report& report, const Report::Kernel& kernel, const std::vector<std::string>& filters) {
  std::string names = fmt::format("{}\n{}\n{}", kernel.name, kernel.label, kernel.op_type);
  for (const int64_t id : kernel.nodes)
    names += fmt::format("\n{}\n{}\n{}", report.nodes[id].name, report.nodes[id].label, report.nodes[id].op_type);
  names = lowercase(names);
  return std::ranges::any_of(filters,
                             [&](const std::string& filter) { return contains_any(names, {lowercase(filter)}); });
}

}  // namespace

void filter_kernels(Report& report, const std::vector<std::string>& filters) {
  std::vector<Report::Count> positions;
  for (Report::Kernel& kernel : std::exchange(report.kernels, {})) {
    const bool kept = passes_filters(report, kernel, filters);
    positions.push_back(kept ? Report::Count(report.kernels.size()) : std::nullopt);
    if (kept) report.kernels.push_back(std::move(kernel));
  }
  for (Report::Kernel& kernel : report.kernels)
    kernel.parent = kernel.parent ? positions[*kernel.parent] : std::nullopt;
  std::erase_if(report.timeline, [&](const Report::Span& span) { return !positions[span.kernel]; });
  for (Report::Span& span : report.timeline) span.kernel = *positions[span.kernel];
  const auto dropped = [&](int64_t kernel) { return !positions[kernel]; };
  std::erase_if(report.findings, [&](const Report::Finding& finding) {
    return !finding.kernels.empty() && std::ranges::all_of(finding.kernels, dropped);
  });
  for (Report::Finding& finding : report.findings) {
    std::erase_if(finding.kernels, dropped);
    for (int64_t& kernel : finding.kernels) kernel = *positions[kernel];
  }
  report.warnings.push_back({"filtered", fmt::format("only the {} of {} kernels that match {} are listed",
                                                     report.kernels.size(), positions.size(), list_of(filters))});
}

}  // namespace onnxscope
