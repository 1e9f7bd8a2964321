#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/base/os/contention.h"
#include "onnxscope/engines/engine.h"

namespace onnxscope {

// What to generate.
struct GenerationPlan {
  StepSizes sizes;  // the batch, the capacity and the encoder's length
  int64_t prompt = 0, steps = 0;
  std::vector<int64_t> contexts;  // rising
  NamedValues given;              // the prompt, and other inputs that do not follow from a step's sizes
  std::optional<int64_t> most_positions;
};

// The prompt, or the steps at one context.
struct GenerationStage {
  GenerationPhase phase;
  StepSizes sizes;
  Analysis analysis;  // of a step

  // Once it is measured.
  std::vector<double> times_us;
  Report::Measure first_token_us;
  std::vector<int64_t> generated_ids;
  bool copied_cache = false;
  std::optional<TracedRuns> traced;
  double traced_step_us = 0;
};

struct GenerationFootprint {
  Contention contention;
  Report::Count process_peak_bytes, peak_resident_bytes;
};

// The prompt's, and then one for each context.
std::vector<GenerationStage> stages_of(const std::shared_ptr<const Graph>& graph, const Decoder& decoder,
                                       const GenerationPlan& plan, const OperatorTable& operators);

// Times every stage, and then profiles a few steps of each. A step's time does not depend on what the cache holds, so
// a long context is reached by repeating the prompt's cache, and not by a long prompt.
GenerationFootprint measure_stages(std::span<GenerationStage> stages, Session& session, const Decoder& decoder,
                                   const GenerationPlan& plan, FunctionRef<void(std::string_view)> announce);

}  // namespace onnxscope
