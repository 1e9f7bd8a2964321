#include "onnxscope/measure/diff.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/measure/disturbance.h"
#include "onnxscope/measure/estimate.h"
#include "onnxscope/measure/line_up.h"
#include "onnxscope/report/folded_values.h"
#include "onnxscope/report/labels.h"

namespace onnxscope {
namespace {

bool was_timed(const Report& report) { return report.latency && report.latency->median_us; }

Report::Change compare_exactly(std::string name, std::string unit, Report::Measure before, Report::Measure after) {
  Report::Change change{.name = std::move(name), .unit = std::move(unit), .before = before, .after = after};
  if (!before || !after) {
    change.verdict = before ? ChangeVerdict::kRemoved : ChangeVerdict::kAdded;
    return change;
  }
  change.verdict = *after == *before  ? ChangeVerdict::kSame
                   : *after > *before ? ChangeVerdict::kWorse
                                      : ChangeVerdict::kBetter;
  if (*before > 0) change.change = *after / *before - 1;
  return change;
}

std::vector<Report::Change> compare_totals(const Report& before, const Report& after) {
  std::vector<Report::Change> changes;
  if (was_timed(before) && was_timed(after)) {
    changes.push_back(compare_times(estimate_latency(before), estimate_latency(after)));
    changes.back().name = "latency";
  }
  if (!before.totals || !after.totals) return changes;
  const auto add = [&](const char* name, const char* unit, auto figure) {
    const Report::Count old_value = (*before.totals).*figure, new_value = (*after.totals).*figure;
    if (old_value && new_value) changes.push_back(compare_exactly(name, unit, old_value, new_value));
  };
  add("macs", "count", &Report::Totals::macs);
  add("flops", "count", &Report::Totals::flops);
  add("bytes", "bytes", &Report::Totals::bytes);
  add("params", "count", &Report::Totals::params);
  add("param_bytes", "bytes", &Report::Totals::param_bytes);
  add("peak_activation_bytes", "bytes", &Report::Totals::peak_activation_bytes);
  return changes;
}

// What one side of a group of kernels or nodes is called: after the heaviest of them.
class GroupTitle {
 public:
  void add(std::string name, std::string label, std::string_view op_type, std::pair<double, double> weight) {
    if (std::ranges::count(operators_, op_type) == 0 && operators_.size() < kMostOperators)
      operators_.push_back(op_type);
    if (count_++ > 0 && weight <= heaviest_) return;
    heaviest_ = weight;
    name_ = std::move(name);
    label_ = std::move(label);
  }

  friend void entitle(Report::Change& change, const GroupTitle& before, const GroupTitle& after) {
    const GroupTitle& side = after.count_ > 0 ? after : before;
    const std::string others = side.count_ > 1 ? fmt::format(" and {} more", side.count_ - 1) : "";
    change.name = side.name_ + others;
    change.label = side.label_ + others;
    change.op_type = fmt::to_string(fmt::join(side.operators_, "+"));
    if (before.count_ > 0 && before.operators_ != side.operators_)
      change.op_type = fmt::format("{} → {}", fmt::join(before.operators_, "+"), change.op_type);
  }

 private:
  static constexpr size_t kMostOperators = 8;

  std::string name_, label_;
  std::vector<std::string_view> operators_;
  int64_t count_ = 0;
  std::pair<double, double> heaviest_;
};

// That of the node whose label it has.
std::string name_in_model(const Report& report, const Report::Kernel& kernel) {
  for (const int64_t node : kernel.nodes) {
    if (label_of(report.nodes[node]) == kernel.label) return name_of(report.nodes[node]);
  }
  return kernel.label.empty() ? kernel.name : kernel.label;
}

struct KernelGroupSide {
  TimeEstimate time;
  GroupTitle title;

  KernelGroupSide(const Report& report, const std::vector<int64_t>& positions, double between_runs) {
    for (const int64_t position : positions) {
      const Report::Kernel& kernel = report.kernels[position];
      time += estimate_time(report, kernel, between_runs);
      title.add(name_in_model(report, kernel), kernel.label.empty() ? kernel.name : kernel.label, kernel.op_type,
                {kernel.median_us, 0});
    }
  }
};

std::vector<Report::Change> compare_kernels(const Report& before, const Report& after, double between_runs) {
  std::vector<Report::Change> changes;
  for (const Counterparts& group : line_up_kernels(before, after)) {
    const KernelGroupSide old_side(before, group.before, between_runs), new_side(after, group.after, between_runs);
    Report::Change change = compare_times(old_side.time, new_side.time);
    if (group.before.empty()) change = compare_exactly("", "us", std::nullopt, new_side.time.us);
    if (group.after.empty()) change = compare_exactly("", "us", old_side.time.us, std::nullopt);
    entitle(change, old_side.title, new_side.title);
    changes.push_back(std::move(change));
  }
  return changes;
}

struct NodeGroupSide {
  Report::Measure macs, bytes;  // none without a node
  bool is_counted = true;
  GroupTitle title;

  NodeGroupSide(const Report& report, const std::vector<int64_t>& positions) {
    for (const int64_t position : positions) {
      const Report::Node& node = report.nodes[position];
      const auto own_macs = static_cast<double>(node.macs.value_or(0));
      const auto own_bytes = static_cast<double>(node.bytes.value_or(0));
      macs = macs.value_or(0) + own_macs;
      bytes = bytes.value_or(0) + own_bytes;
      is_counted = is_counted && node.macs.has_value();
      title.add(name_of(node), label_of(node), node.op_type, {own_macs, own_bytes});
    }
  }
};

// By MACs, or by the bytes that it moves where a node has none.
std::vector<Report::Change> compare_nodes(const Report& before, const Report& after) {
  std::vector<Report::Change> changes;
  for (const Counterparts& group : line_up_nodes(before, after)) {
    const NodeGroupSide old_side(before, group.before), new_side(after, group.after);
    const bool by_macs = old_side.macs > 0 || new_side.macs > 0;
    if (!old_side.is_counted || !new_side.is_counted || !(by_macs || old_side.bytes > 0 || new_side.bytes > 0))
      continue;
    changes.push_back(by_macs ? compare_exactly("", "count", old_side.macs, new_side.macs)
                              : compare_exactly("", "bytes", old_side.bytes, new_side.bytes));
    entitle(changes.back(), old_side.title, new_side.title);
  }
  return changes;
}

void rank_changes(std::vector<Report::Change>& changes) {
  std::ranges::stable_sort(changes, std::greater(), [](const Report::Change& change) {
    return std::tuple(change.verdict != ChangeVerdict::kNoise && change.verdict != ChangeVerdict::kSame,
                      change.unit != "bytes", std::abs(change.after.value_or(0) - change.before.value_or(0)));
  });
}

// Each of these is empty where the report does not say.
std::string machine_setting(const Report& report) {
  if (report.engine && !report.engine->host.empty()) return report.engine->host;
  return report.machine ? report.machine->name : "";
}

std::string engine_setting(const Report& report) {
  if (!report.engine) return "";
  const Report::Engine& engine = *report.engine;
  std::vector<std::string> parts = {engine.name, engine.version, engine.provider};
  if (engine.threads) parts.push_back(fmt::format("threads={}", *engine.threads));
  for (const Report::Property& option : engine.options) parts.push_back(option.key + "=" + option.value);
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, " "));
}

std::string inputs_setting(const Report& report) {
  std::vector<std::string> parts;
  for (const Report::Value& input : report.model ? folded_values(report.model->inputs) : std::vector<Report::Value>()) {
    std::vector<std::string> sizes;
    for (const Report::Extent& extent : input.shape.value_or(std::vector<Report::Extent>())) {
      sizes.push_back(std::visit([](const auto& size) { return fmt::format("{}", size); }, extent));
    }
    parts.push_back(fmt::format("{}={}", input.name, fmt::join(sizes, "x")));
  }
  return fmt::to_string(fmt::join(parts, " "));
}

// What a report said of its own measurement holds for every comparison with it.
void carry_doubts(const Report& report, std::string_view side, std::vector<Warning>& warnings) {
  for (const Warning& warning : report.warnings) {
    if (warning.kind == kDisturbedMeasurement)
      warnings.push_back({warning.kind, fmt::format("{}: {}", side, warning.message)});
  }
  for (const Report::Finding& finding : report.findings) {
    if (finding.kind == kNoisyMeasurement)
      warnings.push_back({finding.kind, fmt::format("{}: {}", side, finding.message)});
  }
}

std::vector<Warning> comparison_warnings(const Report& before, const Report& after) {
  std::vector<Warning> warnings;
  const auto check = [&](const char* kind, const char* subject, std::string (*setting)(const Report&)) {
    const std::string old_text = setting(before), new_text = setting(after);
    if (old_text.empty() || new_text.empty() || old_text == new_text) return;
    warnings.push_back({kind, fmt::format("the {} differ: {} before, and {} after", subject, old_text, new_text)});
  };
  if (was_timed(before) && was_timed(after)) {
    check("different-machine", "machines", machine_setting);
    check("different-engine", "engines", engine_setting);
    carry_doubts(before, "before", warnings);
    carry_doubts(after, "after", warnings);
    if (std::min(before.latency->runs, after.latency->runs) < 2) {
      warnings.push_back({"too-few-runs", "a single run cannot tell a change from noise: measure more --runs"});
    }
  } else if (was_timed(before) || was_timed(after)) {
    warnings.push_back({"not-timed", "only one side was run, so costs are compared and times are not"});
  }
  check("different-inputs", "inputs", inputs_setting);
  if (before.totals && after.totals && (before.totals->uncounted_nodes > 0 || after.totals->uncounted_nodes > 0)) {
    warnings.push_back({"uncounted-nodes", "nodes whose cost is unknown are left out of the costs that are compared"});
  }
  return warnings;
}

}  // namespace

Report diff(const Report& before, const Report& after) {
  Report report{.command = "diff", .warnings = comparison_warnings(before, after)};
  Report::Diff& changes = report.diff.emplace();
  changes.before = before.model ? before.model->path : "";
  changes.after = after.model ? after.model->path : "";
  changes.totals = compare_totals(before, after);
  require(!changes.totals.empty(),
          "there is nothing to compare: both sides need measured runs, or both a model's costs");
  changes.kernels =
      was_timed(before) && was_timed(after)
          ? compare_kernels(before, after, std::max(margin_between_runs(before), margin_between_runs(after)))
          : compare_nodes(before, after);
  rank_changes(changes.kernels);
  if (changes.totals[0].verdict == ChangeVerdict::kNoise) {
    report.warnings.push_back({"cannot-tell",
                               "cannot tell whether the latency changed: measurements made at different moments "
                               "differ by this much. `onnxscope compare` runs both models in turns"});
  }
  return report;
}

std::vector<Report::Change> kernel_changes(const Report& before, const Report& after, double between_runs) {
  std::vector<Report::Change> changes = compare_kernels(before, after, between_runs);
  rank_changes(changes);
  return changes;
}

const Report::Change& headline(const Report& diff) {
  require(diff.diff.has_value(), "the report is not a comparison");
  const std::vector<Report::Change>& totals = diff.diff->totals;
  require(!totals.empty() && (totals[0].name == "latency" || totals[0].name == "macs"),
          "there is nothing to hold against the threshold: neither the latency nor the MACs are known on both sides");
  return totals[0];
}

bool is_slower_by(const Report::Candidate& candidate, double fraction) {
  return candidate.speedup_high && 1 / *candidate.speedup_high - 1 > fraction;
}

bool exceeds(const Report& diff, double fraction) {
  if (diff.comparison) {
    return std::ranges::any_of(diff.candidates, [&](const Report::Candidate& candidate) {
      return !candidate.failure.empty() || is_slower_by(candidate, fraction);
    });
  }
  const Report::Change& change = headline(diff);
  if (change.verdict != ChangeVerdict::kWorse) return false;
  const Report::Measure least = change.change_low ? change.change_low : change.change;
  return !least || *least > fraction;
}

}  // namespace onnxscope
