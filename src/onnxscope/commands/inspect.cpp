#include "onnxscope/commands/inspect.h"

#include <tuple>

#include "onnxscope/analysis/sparsity.h"
#include "onnxscope/analysis/weight_contents.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/units.h"
#include "onnxscope/checker/checker.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/report/groups.h"

namespace onnxscope {

void add_weight_ranges(Report& report, const Analysis& analysis) {
  int64_t unread = 0;
  for (size_t i = 0; i < report.weights.size(); ++i) {
    check_interrupt();
    const std::optional<Tensor> tensor = weight_contents(analysis, analysis.weights.used[i]);
    if (!tensor || is_complex(tensor->type())) {
      ++unread;
      continue;
    }
    const WeightRange range = range_of(*tensor);
    Report::Weight& row = report.weights[i];
    if (range.least <= range.most) std::tie(row.min, row.max) = std::pair(range.least, range.most);
    std::tie(row.zeros, row.nans, row.infinities) = std::tuple(range.zeros, range.nans, range.infinities);
    const Sparsity sparsity = find_sparsity(*tensor, range.zeros);
    row.two_of_four_axes = sparsity.two_of_four_axes;
    if (!sparsity.blocks) continue;
    row.zero_block = {sparsity.blocks->shape[0], sparsity.blocks->shape[1]};
    row.zero_block_share = sparsity.blocks->share;
  }
  if (unread == 0) return;
  report.warnings.push_back(
      {"unread-weights", fmt::format("{} could not be read: the weights file is missing, or they are "
                                     "sparse or not real numbers",
                                     counted(unread, "weight"))});
}

void mark_duplicate_weights(Report& report, const Analysis& analysis) {
  for (const auto [copy, original] : find_duplicate_weights(analysis))
    report.weights[copy].duplicate_of = report.weights[original].value.name;
}

Report inspect(std::shared_ptr<const Graph> graph, const Path& path, bool read_weights) {
  const Analysis analysis = analyze_as_declared(std::move(graph));
  Report report = cost_report(analysis, path);
  report.command = "inspect";
  report.groups = group_rows(report, "op");
  report.dimensions.clear();
  report.warnings = analysis.warnings;
  if (auto warning = warn_of_invalid_nodes(*analysis.graph, analysis.concrete.inference))
    report.warnings.push_back(*warning);
  if (read_weights) {
    add_weight_ranges(report, analysis);
    mark_duplicate_weights(report, analysis);
  }
  return report;
}

}  // namespace onnxscope
