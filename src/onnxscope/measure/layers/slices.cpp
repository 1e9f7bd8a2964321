#include "onnxscope/measure/layers/slices.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "onnxscope/kernels/convert.h"
#include "onnxscope/measure/failure.h"
#include "onnxscope/measure/layers/lost_fusions.h"
#include "onnxscope/measure/layers/part.h"
#include "onnxscope/measure/output_error.h"

namespace onnxscope {
namespace {

constexpr int64_t kSliceBytes = 128 << 20;  // of the reference's probes
constexpr int64_t kSliceWeightBytes = 512 << 20;
constexpr int64_t kUnknownBytes = 8 << 20;
constexpr double kLargestFloat16 = 65504;

struct Extremes {
  bool has_nan = false, has_infinity = false;
  double largest = 0;  // of the finite magnitudes
};

Extremes extremes_of(const Tensor& tensor) {
  Extremes extremes;
  if (!is_floating(tensor.type())) return extremes;
  const Tensor wide = convert(tensor, DataType::kFloat64);
  for (const double value : std::span(wide.data<double>(), wide.size())) {
    extremes.has_nan |= std::isnan(value);
    extremes.has_infinity |= std::isinf(value);
    if (std::isfinite(value)) extremes.largest = std::max(extremes.largest, std::abs(value));
  }
  return extremes;
}

std::optional<Anomaly> anomaly_in(const Tensor& reference, const Tensor& candidate) {
  const Extremes a = extremes_of(reference), b = extremes_of(candidate);
  if ((candidate.type() == DataType::kFloat16 && a.largest > kLargestFloat16) ||
      (reference.type() == DataType::kFloat16 && b.largest > kLargestFloat16))
    return Anomaly::kFloat16Overflow;
  if (a.has_nan || b.has_nan) return Anomaly::kNan;
  return a.has_infinity || b.has_infinity ? std::optional(Anomaly::kInfinity) : std::nullopt;
}

class Slicer {
 public:
  Slicer(const LayerSetting& setting, std::span<const ProbePair> pairs)
      : setting_(setting),
        pairs_(pairs),
        reachers_{Reacher(*analysis_of(kReference).graph), Reacher(*analysis_of(kCandidate).graph)},
        held_(setting.samples) {
    for (size_t position = 0; position < pairs.size(); ++position) {
      for (const Side side : {kReference, kCandidate}) positions_[side][pairs[position][side].value] = position;
    }
  }

  SlicedErrors measure() && {
    const std::vector<Slice> slices = plan_slices();
    for (size_t i = 0; i < slices.size(); ++i) {
      if (setting_.progress) setting_.progress(fmt::format("Comparing layers: slice {} of {}", i + 1, slices.size()));
      if (const std::optional<Error> failure = failure_of([&] { measure(slices[i]); })) {
        errors_.warnings.push_back({"unknown-layers", fmt::format("the layers from '{}' on could not be compared: {}",
                                                                  name_at(slices[i].begin), failure->what())});
        break;
      }
    }
    return std::move(errors_);
  }

 private:
  // How one part computes a slice.
  struct Way {
    Side side;    // whose nodes it has
    Side source;  // whose values it is fed
    Reach reach;
  };

  struct Slice {
    size_t begin, end;
    Way reference, accumulated, own;
  };

  struct Runner {
    const Way* way;
    Part part;
    std::unique_ptr<Session> session;
  };

  using Held = std::array<std::map<size_t, Tensor>, 2>;  // by side and position

  const Analysis& analysis_of(Side side) const { return *setting_.subjects[side].analysis; }

  std::string name_at(size_t position) const {
    return std::string(analysis_of(kReference).graph->value(pairs_[position][kReference].value).name);
  }

  std::vector<Probe> probes_in(size_t begin, size_t end, Side side) const {
    std::vector<Probe> probes;
    for (size_t position = begin; position < end; ++position) probes.push_back(pairs_[position][side]);
    return probes;
  }

  // The probes before `fed_until` are fed.
  Reach reach_of(size_t begin, size_t end, Side side, size_t fed_until) const {
    return reachers_[side].reach(probes_in(begin, end, side), [&](ValueId value) {
      const auto found = positions_[side].find(value);
      return found != positions_[side].end() && found->second < fed_until;
    });
  }

  size_t end_of_slice(size_t begin) const {
    const Analysis& analysis = analysis_of(kReference);
    int64_t bytes = 0, weight_bytes = 0;
    for (size_t end = begin; end < pairs_.size(); ++end) {
      bytes += analysis.fact(pairs_[end][kReference].value).bytes().constant().value_or(kUnknownBytes);
      for (const ValueId source : reach_of(end, end + 1, kReference, end).sources)
        weight_bytes +=
            analysis.graph->value(source).is_initializer() ? analysis.fact(source).bytes().constant().value_or(0) : 0;
      if (end > begin && (bytes > kSliceBytes || weight_bytes > kSliceWeightBytes)) return end;
    }
    return pairs_.size();
  }

  std::vector<Slice> plan_slices() {
    std::vector<Slice> slices;
    for (size_t begin = 0, end = 0; begin < pairs_.size(); begin = end) {
      end = end_of_slice(begin);
      const Slice& slice = slices.emplace_back(Slice{begin,
                                                     end,
                                                     {kReference, kReference, reach_of(begin, end, kReference, begin)},
                                                     {kCandidate, kCandidate, reach_of(begin, end, kCandidate, begin)},
                                                     {kCandidate, kReference, reach_of(begin, end, kCandidate, end)}});
      for (const Way* way : {&slice.reference, &slice.accumulated, &slice.own}) {
        for (const ValueId value : way->reach.fed) needed_until_[way->source][positions_[way->side].at(value)] = end;
      }
    }
    return slices;
  }

  Runner open(const Slice& slice, const Way& way) const {
    Runner runner{&way, part_of(analysis_of(way.side), probes_in(slice.begin, slice.end, way.side), way.reach)};
    runner.session = setting_.subjects[way.side].open(runner.part.graph);
    runner.session->rest();
    return runner;
  }

  NamedValues inputs_of(const Way& way, size_t sample) const {
    const Analysis& analysis = analysis_of(way.side);
    NamedValues given = setting_.subjects[way.side].inputs(sample), inputs;
    for (const ValueId source : way.reach.sources)
      inputs.insert(given.extract(std::string(analysis.graph->value(source).name)));
    for (const ValueId value : way.reach.fed) {
      const Tensor& tensor = held_[sample][way.source].at(positions_[way.side].at(value));
      const DataType type = analysis.fact(value).type;
      inputs.emplace(analysis.graph->value(value).name, tensor.type() == type ? tensor : convert(tensor, type));
    }
    return inputs;
  }

  std::vector<Datum> run(const Runner& runner, size_t sample) const {
    std::vector<Datum> results = runner.session->evaluate(inputs_of(*runner.way, sample), runner.part.outputs);
    runner.session->rest();
    return results;
  }

  void hold(std::span<const Datum> results, const Slice& slice, Side side, size_t sample) {
    for (size_t position = slice.begin; position < slice.end; ++position) {
      if (needed_until_[side].contains(position))
        held_[sample][side][position] = results[position - slice.begin].tensor.clone();
    }
  }

  void measure(const Slice& slice) {
    const Runner reference = open(slice, slice.reference), accumulated = open(slice, slice.accumulated);
    std::optional<Runner> own;
    std::optional<Error> own_failure = failure_of([&] { own = open(slice, slice.own); });
    std::vector<OutputErrorSum> sums(slice.end - slice.begin, OutputErrorSum("", false)), own_sums = sums;
    std::vector<std::optional<Anomaly>> anomalies(sums.size());
    for (size_t sample = 0; sample < setting_.samples; ++sample) {
      const std::vector<Datum> expected = run(reference, sample);
      hold(expected, slice, kReference, sample);
      std::vector<Datum> found = run(accumulated, sample);
      hold(found, slice, kCandidate, sample);
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i].add(expected[i], found[i]);
        if (!anomalies[i]) anomalies[i] = anomaly_in(expected[i].tensor, found[i].tensor);
      }
      found.clear();
      if (!own_failure) own_failure = failure_of([&] { found = run(*own, sample); });
      for (size_t i = 0; i < found.size(); ++i) own_sums[i].add(expected[i], found[i]);
      if (sample == 0 && setting_.checks_fusions) {
        note_lost_fusions(reference);
        note_lost_fusions(accumulated);
      }
      for (const Side side : {kReference, kCandidate})
        std::erase_if(held_[sample][side],
                      [&](const auto& entry) { return needed_until_[side].at(entry.first) <= slice.end; });
    }
    for (size_t i = 0; i < sums.size(); ++i)
      errors_.pairs.push_back(
          {sums[i].result(), own_failure ? Report::OutputError() : own_sums[i].result(), anomalies[i]});
    if (!own_failure) return;
    errors_.warnings.push_back(
        {"unknown-layers", fmt::format("the own errors from '{}' to '{}' are unknown: {}", name_at(slice.begin),
                                       name_at(slice.end - 1), own_failure->what())});
  }

  void note_lost_fusions(const Runner& runner) {
    const LayerSubject& subject = setting_.subjects[runner.way->side];
    const std::vector<std::string> lost =
        lost_fusions(*subject.traced, runner.way->reach.nodes,
                     {*runner.session, runner.part.graph, inputs_of(*runner.way, 0), *subject.operators});
    errors_.lost_fusions.insert(errors_.lost_fusions.end(), lost.begin(), lost.end());
    runner.session->rest();
  }

  const LayerSetting& setting_;
  std::span<const ProbePair> pairs_;
  std::array<Reacher, 2> reachers_;
  std::array<std::unordered_map<ValueId, size_t>, 2> positions_;  // among the pairs
  std::array<std::unordered_map<size_t, size_t>, 2>
      needed_until_;        // by position, the end of the last slice that reads it
  std::vector<Held> held_;  // by sample
  SlicedErrors errors_;
};

}  // namespace

SlicedErrors measure_in_slices(const LayerSetting& setting, std::span<const ProbePair> pairs) {
  return Slicer(setting, pairs).measure();
}

}  // namespace onnxscope
