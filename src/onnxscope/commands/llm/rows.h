#pragma once

#include <span>

#include "onnxscope/analysis/decoder/parts.h"
#include "onnxscope/measure/generation.h"

// From a decoder and its stages to the report's sections.
namespace onnxscope {

Report::Decoder decoder_section(const Decoder& decoder, const GenerationPlan& plan, const Analysis& step);

// Its sizes, and its times where it was measured. The limits are left to bound_step.
Report::Generation generation_row(const GenerationStage& stage, const Decoder& decoder, const GenerationPlan& plan,
                                  int64_t param_bytes);

// The traced steps give each kernel's share, and the plain ones the time of a step. This applies one to the other.
void scale_to_step(Report& profiled, double traced_us, double plain_us);

// Splits the row's time among its parts and its kernels. `profiled` is the report of the stage's traced steps.
void add_step_kernels(Report::Generation& row, Report& profiled, const StepParts& parts);

}  // namespace onnxscope
