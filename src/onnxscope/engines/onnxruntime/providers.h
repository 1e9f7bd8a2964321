#pragma once

#include <span>
#include <string>
#include <string_view>

#include "onnxscope/report/report.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The prefix of the casts and tensors with which float16 is emulated.
inline constexpr std::string_view kPrecisionCastPrefix = "InsertedPrecisionFreeCast_";

DeviceKind device_of_provider(std::string_view provider);

// Says, from its provider, operator and name, where a kernel runs and whether onnxruntime added it.
void classify(Timeline::Kernel& kernel);

// Throws where the first of the providers that were asked for left every kernel to the later ones, or to the CPU.
void require_use_of_first(std::span<const std::string> providers, const Timeline& timeline);

// A trace names no version, and does not tell a single thread from a release that kept no thread statistics.
Report::Engine engine_of_trace(const Timeline& timeline);

}  // namespace onnxscope
