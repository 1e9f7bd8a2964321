#pragma once

#include "onnxscope/engines/habits.h"

namespace onnxscope {

inline constexpr EngineHabits kOnnxruntimeHabits{
    .against_reorders =
        "onnxruntime leaves its blocked layout around each operator that lacks it. Replace the operators "
        "between these reorders. --opt-level extended has none, but its convolutions are often slower",
    .to_fuse = "fuse it with `python -m onnxruntime.transformers.optimizer` and --opt-level all",
    .to_dequantize_once =
        "have them dequantised once, at the price of memory: --session-option session.disable_quant_qdq=1",
    .to_fix_sizes = "with `python -m onnxruntime.tools.make_dynamic_shape_fixed`",
};

}  // namespace onnxscope
