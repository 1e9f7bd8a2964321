#pragma once

#include <memory>
#include <optional>

#include "onnxscope/engines/generation.h"

namespace onnxscope {

std::unique_ptr<Generation> builtin_generation(const RuntimeSession& session, const GenerationSetup& setup,
                                               std::optional<double> timeout_s);

}  // namespace onnxscope
