#pragma once

#include "onnxscope/rewrite/editor.h"

namespace onnxscope {

// edit_each_plain_node, for the edits that round floats differently. It passes over all that feeds the angle of a
// complex number, Atan(y / x). That jumps by half a turn where x crosses zero, and is pure noise where both are near
// it, so that a change in the last place can alter a vocoder's waveform altogether.
int64_t edit_where_rounding_is_harmless(Editor& editor, FunctionRef<bool(const Node&)> edit);

}  // namespace onnxscope
