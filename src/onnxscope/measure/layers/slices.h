#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/layers/probes.h"

// Measures the error at pairs of probes, a slice of them at a time, so that memory does not grow with a model's depth.
// For each slice, three parts are cut out and run on every sample:
//
//   the reference's, fed with its own results from earlier slices;
//   the candidate's, likewise, which gives the error as it has accumulated;
//   the candidate's again, with every probe that it reads fed from the reference, which gives each layer's own error.
//
// Between slices, only the tensors that a later one reads are kept.
namespace onnxscope {

// A candidate of a comparison.
struct LayerSubject {
  const Analysis* analysis;
  const OperatorTable* operators;
  const Report* traced;  // its nodes, and the kernels that ran
  std::function<std::unique_ptr<Session>(std::shared_ptr<const Graph>)> open;
  std::function<NamedValues(size_t sample)> inputs;
};

struct LayerSetting {
  std::array<LayerSubject, 2> subjects;  // by side
  size_t samples = 1;
  std::function<void(std::string_view step)> progress;
  bool checks_fusions = true;
  bool looks_inside = true;  // the fused layers that matter most
};

struct ProbeErrors {
  Report::OutputError accumulated, own;  // without figures where they could not be measured
  std::optional<Anomaly> anomaly;
};

struct SlicedErrors {
  std::vector<ProbeErrors> pairs;         // as far as the parts ran
  std::vector<std::string> lost_fusions;  // the operators of kernels that ran in a whole model, and not in its parts
  std::vector<Warning> warnings;
};

SlicedErrors measure_in_slices(const LayerSetting& setting, std::span<const ProbePair> pairs);

}  // namespace onnxscope
