#pragma once

#include "onnxscope/commands/llm.h"
#include "onnxscope/measure/generation.h"

namespace onnxscope {

// Settles the lengths and the inputs, from the options and from the room that the model has. `trained_length` bounds
// only the lengths that are not given. Notes in the report what it assumed or left aside.
GenerationPlan plan_generation(const std::shared_ptr<const Graph>& graph, const Decoder& decoder,
                               const LlmOptions& options, std::optional<int64_t> trained_length,
                               const OperatorTable& operators, Report& report);

}  // namespace onnxscope
