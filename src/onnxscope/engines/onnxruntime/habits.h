#pragma once

#include "onnxscope/engines/habits.h"

namespace onnxscope {

EngineHabits onnxruntime_habits();

}  // namespace onnxscope
