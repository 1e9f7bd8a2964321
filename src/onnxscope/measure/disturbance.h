#pragma once

#include <span>
#include <string_view>

#include "onnxscope/base/os/contention.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

inline constexpr std::string_view kDisturbedMeasurement = "disturbed-measurement";  // a warning's kind
inline constexpr std::string_view kNoisyMeasurement = "noisy-measurement";          // a finding's

// Marks the report's latency as disturbed, and warns, where the evidence says so: contention during any of the phases
// of the measurement, or a median that is slower than runs which had more to do.
void judge_disturbance(Report& report, std::span<const Contention> phases, int threads);

}  // namespace onnxscope
