#include "onnxscope/measure/layers/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/report/labels.h"

namespace onnxscope {
namespace {

using Row = Report::TensorError;

constexpr double kPartingError = 1e-4;  // a hundred times what another order of float32 sums gives
constexpr double kRoundingError = 1e-5;
constexpr double kSoleCause = 20;  // times the next largest error

double badness_of(const Report::Measure& error, const std::string& mismatch) {
  return mismatch.empty() ? error.value_or(0) : INFINITY;
}

double own_badness(const Row& row) { return badness_of(row.own_error, row.own_mismatch); }

// Cuts one side's graph into layers, each of which ends in a probe.
class Layering {
 public:
  Layering(const LayerSubject& subject, std::span<const ProbePair> pairs, Side side)
      : subject_(subject), reacher_(*subject.analysis->graph), kernel_us_(subject.traced->nodes.size()) {
    for (const ProbePair& pair : pairs) probed_.insert(pair[side].value);
    for (const Report::Kernel& kernel : subject.traced->kernels) {
      const Report::Kernel* outermost = &kernel;
      while (outermost->parent) outermost = &subject.traced->kernels[*outermost->parent];
      if (!outermost->nodes.empty()) kernel_us_[chief_among(outermost->nodes)] += kernel.median_us;
    }
  }

  Reach layer_of(const Probe& probe) const {
    Reach reach = reacher_.reach({&probe, 1}, [&](ValueId value) { return probed_.contains(value); });
    const Analysis& analysis = *subject_.analysis;
    std::erase_if(reach.nodes, [&](NodeId id) {
      return std::ranges::none_of(analysis.graph->node(id).outputs, [&](ValueId value) {
        return value != kAbsent && analysis.origins[value] == Origin::kData;
      });
    });
    if (probe.quantizer != kAbsent) reach.nodes.push_back(probe.quantizer);
    return reach;
  }

  // Each kernel's time goes to the first layer that asks for it.
  double take_time_of(const Reach& layer) {
    double time_us = 0;
    for (const NodeId id : layer.nodes) time_us += std::exchange(kernel_us_[id], 0);
    return time_us;
  }

  int64_t chief_among(std::span<const int64_t> nodes) const {
    return std::ranges::max(nodes, {}, [&](int64_t id) {
      const Report::Node& node = subject_.traced->nodes[id];
      return std::tuple(node.macs.value_or(0), !node.op_type.ends_with("uantizeLinear"), node.params,
                        node.flops.value_or(0));
    });
  }

 private:
  const LayerSubject& subject_;
  Reacher reacher_;
  std::unordered_set<ValueId> probed_;
  std::vector<double> kernel_us_;  // by each kernel's chief node
};

class LayerSearch {
 public:
  LayerSearch(Report& report, const LayerSetting& setting, double threshold)
      : report_(report),
        setting_(setting),
        threshold_(threshold),
        reference_(*setting.subjects[kReference].analysis),
        candidate_(*setting.subjects[kCandidate].analysis),
        pairs_(pairs_at_kernel_ends()),
        layerings_{Layering(setting.subjects[kReference], pairs_, kReference),
                   Layering(setting.subjects[kCandidate], pairs_, kCandidate)} {}

  void run() {
    const SlicedErrors errors = measure_in_slices(setting_, pairs_);
    for (size_t i = 0; i < errors.pairs.size(); ++i) {
      const Reach layer = layerings_[kReference].layer_of(pairs_[i][kReference]);
      Row& row = report_.tensors.emplace_back(row_of(pairs_[i][kReference], layer.nodes, errors.pairs[i]));
      row.reference_us = layerings_[kReference].take_time_of(layer);
      row.candidate_us = layerings_[kCandidate].take_time_of(layerings_[kCandidate].layer_of(pairs_[i][kCandidate]));
    }
    const Report::Layers found = summary();
    // The later one first, since looking inside a layer may add a row.
    for (const Report::Count position : std::set<Report::Count, std::greater<>>{found.first_parting, found.worst}) {
      if (position && setting_.looks_inside) look_inside(*position);
    }
    report_.layers = summary();
    report_.warnings.insert(report_.warnings.end(), errors.warnings.begin(), errors.warnings.end());
    warn_of_limits(errors.lost_fusions);
  }

 private:
  std::vector<ProbePair> pairs_at_kernel_ends() const {
    const std::array ends{kernel_ends(*reference_.graph, setting_.subjects[kReference].traced->kernels),
                          kernel_ends(*candidate_.graph, setting_.subjects[kCandidate].traced->kernels)};
    return pair_probes(reference_, candidate_,
                       [&](Side side, ValueId value) { return static_cast<bool>(ends[side][value]); });
  }

  Row row_of(const Probe& probe, std::span<const NodeId> nodes, const ProbeErrors& errors) const {
    const Value& value = reference_.graph->value(probe.value);
    // A quantiser gives an output's name to the last node of the pair.
    const bool is_output = probe.dequantizer != kAbsent &&
                           reference_.graph->value(reference_.graph->node(probe.dequantizer).outputs[0]).is_output;
    Row row{.name = std::string(is_output
                                    ? reference_.graph->value(reference_.graph->node(probe.dequantizer).outputs[0]).name
                                    : value.name),
            .node = value.producer,
            .nodes = {nodes.begin(), nodes.end()},
            .relative_error = errors.accumulated.relative_error,
            .own_error = errors.own.relative_error,
            .max_abs_error = errors.accumulated.max_abs_error,
            .cosine = errors.accumulated.cosine,
            .mismatch = errors.accumulated.mismatch,
            .own_mismatch = errors.own.mismatch};
    if (errors.anomaly) row.anomaly = *errors.anomaly;
    name_after(row, layerings_[kReference].chief_among(row.nodes));
    return row;
  }

  void name_after(Row& row, int64_t chief) const {
    const Report::Node& node = setting_.subjects[kReference].traced->nodes[chief];
    row.label = label_of(node);
    row.op_type = node.op_type;
  }

  // Compares the nodes of a layer one by one, which undoes their fusion. That is believed only where one of them
  // accounts for the error: otherwise the fusion itself, or each of its roundings, has a part in it.
  void look_inside(int64_t position) {
    const Row whole = report_.tensors[position];
    if (whole.nodes.size() < 2 || own_badness(whole) <= kRoundingError) return;
    const Reach layer = layerings_[kReference].layer_of(pairs_[position][kReference]);
    const auto is_inside = [&](const ProbePair& pair) {
      return std::ranges::count(layer.nodes, reference_.graph->value(pair[kReference].value).producer) > 0;
    };
    std::vector<ProbePair> finer = pair_probes(reference_, candidate_, [](Side, ValueId) { return true; });
    std::erase_if(finer, [&](const ProbePair& pair) {
      return !is_inside(pair) && std::ranges::count(layer.fed, pair[kReference].value) == 0;
    });
    if (std::ranges::count_if(finer, is_inside) < 2) return;
    LayerSetting setting = setting_;
    setting.checks_fusions = false;
    const SlicedErrors errors = measure_in_slices(setting, finer);
    if (!errors.warnings.empty()) return;

    const Layering layering(setting_.subjects[kReference], finer, kReference);
    std::vector<Row> rows;
    for (size_t i = 0; i < finer.size(); ++i) {
      if (is_inside(finer[i]))
        rows.push_back(row_of(finer[i][kReference], layering.layer_of(finer[i][kReference]).nodes, errors.pairs[i]));
    }
    const auto end = std::ranges::find(rows, whole.name, &Row::name);
    const auto cause = std::ranges::max_element(rows, {}, own_badness);
    const auto is_slight = [&](const Row& row) {
      return &row == &*cause || own_badness(row) < own_badness(*cause) / kSoleCause;
    };
    if (end == rows.end() || own_badness(*cause) <= kRoundingError || !std::ranges::all_of(rows, is_slight)) return;

    Row& last = report_.tensors[position];
    if (cause == end) return name_after(last, layerings_[kReference].chief_among(end->nodes));
    std::erase_if(last.nodes, [&](int64_t id) { return std::ranges::count(cause->nodes, id) > 0; });
    std::tie(last.own_error, last.own_mismatch) = std::tie(end->own_error, end->own_mismatch);
    name_after(last, last.node);
    cause->unfused = true;
    report_.tensors.insert(report_.tensors.begin() + position, std::move(*cause));
  }

  Report::Count first_row(FunctionRef<bool(const Row&)> is_wanted) const {
    const auto found = std::ranges::find_if(report_.tensors, is_wanted);
    return found != report_.tensors.end() ? Report::Count(found - report_.tensors.begin()) : std::nullopt;
  }

  // One that both sides have, as in a mask, is named only where there is no other.
  Report::Count first_with(Anomaly anomaly) const {
    const Report::Count on_one_side =
        first_row([&](const Row& row) { return row.anomaly == anomaly && !row.mismatch.empty(); });
    return on_one_side ? on_one_side : first_row([&](const Row& row) { return row.anomaly == anomaly; });
  }

  Report::Layers summary() const {
    const auto worst = std::ranges::max_element(report_.tensors, {}, own_badness);
    return {.threshold = threshold_,
            .first_parting =
                first_row([&](const Row& row) { return badness_of(row.relative_error, row.mismatch) > threshold_; }),
            .worst = first_row([&](const Row& row) { return &row == &*worst && own_badness(row) > 0; }),
            .first_nan = first_with(Anomaly::kNan),
            .first_infinity = first_with(Anomaly::kInfinity),
            .first_overflow = first_with(Anomaly::kFloat16Overflow)};
  }

  // Two exports may number their tensors differently. A real difference of that size would not vanish again.
  void warn_of_false_pairs() {
    static constexpr double kUnrelated = 0.1;
    if (report_.candidates.empty()) return;
    const Report::Count far = first_row([](const Row& row) { return row.relative_error > kUnrelated; });
    const Report::Measure& of_outputs = report_.candidates.back().relative_error;
    if (!far || !of_outputs || *of_outputs > kPartingError || reference_.graph == candidate_.graph) return;
    report_.warnings.push_back(
        {"false-pairs",
         fmt::format("the outputs agree although '{}' does not, so a name may stand for different tensors in "
                     "the two models",
                     report_.tensors[*far].name)});
  }

  void warn_of_limits(std::span<const std::string> lost_fusions) {
    if (pairs_.size() <= reference_.graph->main().outputs.size() &&
        setting_.subjects[kReference].traced->kernels.size() > 2 * pairs_.size()) {
      const char* cause = reference_.graph == candidate_.graph ? "the engines' kernels hardly end in the same tensors"
                                                               : "the models have hardly a tensor's name in common";
      report_.warnings.push_back({"few-layers", fmt::format("{}, so only the outputs are compared", cause)});
    }
    warn_of_false_pairs();
    if (lost_fusions.empty()) return;
    std::map<std::string, int> counts;
    for (const std::string& op_type : lost_fusions) ++counts[op_type];
    std::vector<std::string> kinds;
    kinds.reserve(counts.size());
    for (const auto& [op_type, count] : counts) kinds.push_back(fmt::format("{} {}", count, op_type));
    report_.warnings.push_back(
        {"lost-fusions", fmt::format("with its tensors exposed, the engine ran other kernels in place of {}, so the "
                                     "errors there may not be those of the whole model",
                                     list_of(kinds))});
  }

  Report& report_;
  const LayerSetting& setting_;
  double threshold_;
  const Analysis &reference_, &candidate_;
  std::vector<ProbePair> pairs_;
  std::array<Layering, 2> layerings_;
};

}  // namespace

void add_layers(Report& report, const LayerSetting& setting, std::optional<double> threshold) {
  LayerSearch(report, setting, threshold.value_or(kPartingError)).run();
}

}  // namespace onnxscope
