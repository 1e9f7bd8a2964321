#pragma once

#include <span>
#include <vector>

#include "onnxscope/advice/tuning/bench.h"
#include "onnxscope/commands/tune.h"
#include "onnxscope/measure/common_inputs.h"

namespace onnxscope {

// Holds candidates' outputs against the original's.
//
// Samples are dealt in turn to two halves. One calibrates quantisers and ranks their layers. A candidate that has drawn
// on it is judged on the other, and must be within the allowed error on both. Any other is judged on all.
class Judge {
 public:
  // Takes as many samples as the original runs in `seconds`, where a run takes `run_us`.
  Judge(CommonInputs& inputs, Session& original, const TuneOptions& options, const OperatorTable& operators,
        double run_us, double seconds);

  // A quantised model has no one result: an engine that fuses its nodes rounds otherwise than they specify, and may
  // saturate. So without a tolerance, a candidate may lie as far from the original as a `literal` run of it does.
  bool allows_for_quantization() const;
  void allow_for_fusions(Session& literal);

  double allowed_error() const { return allowed_error_; }
  std::span<const NamedValues> calibration() const { return calibration_; }
  int64_t samples_that_judge(const Recipe& recipe) const;
  int64_t samples_seen_by(const Recipe& recipe) const;
  const std::vector<Warning>& warnings() const { return warnings_; }

  // Fills in the trial's errors, and whether it qualifies.
  void assess(Trial& trial, const Graph& graph, Session& session) const;

 private:
  struct Run {
    NamedValues inputs, outputs;
  };

  double error_of_one_step() const;
  void allow_for_ties(Session& original);
  void allow(double distance, std::string kind, std::string_view cause);
  void run_samples(CommonInputs& inputs, Session& original, size_t count);
  Report::Candidate errors_of(const Graph& graph, Session& session, size_t first, size_t step) const;

  const Analysis& analysis_;
  const TuneOptions& options_;
  std::vector<Run> runs_;
  std::vector<NamedValues> calibration_;  // of the runs at odd positions
  double error_of_rounding_ = 0, allowed_error_ = 0;
  std::vector<Warning> warnings_;
};

}  // namespace onnxscope
