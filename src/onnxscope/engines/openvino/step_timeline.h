#pragma once

#include <span>
#include <string_view>

#include "onnxscope/engines/openvino/compiled_model.h"
#include "onnxscope/engines/openvino/step_matcher.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// OpenVINO tells no start times, so each run's kernels are laid end to end. `runs_us` are the runs' own times.
Timeline timeline_of(const CompiledModel& model, std::span<const MatchedKernel> kernels,
                     std::span<const double> runs_us, std::string_view provider, DeviceKind device);

}  // namespace onnxscope
