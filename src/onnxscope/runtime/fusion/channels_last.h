#pragma once

#include "onnxscope/runtime/program.h"

namespace onnxscope {

// Gives each step that has `pixel_inputs` those images with their channels last. They are values of their own, with
// shapes of their own, so nothing else in the runtime knows of layouts. Steps that treat all axes alike go on in the
// layout that they find, and a Transpose is added where a step needs the other.
void turn_channels_last(Program& program);

}  // namespace onnxscope
