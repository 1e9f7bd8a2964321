#pragma once

#include "onnxscope/rewrite/editor.h"

namespace onnxscope {

// edit_each_plain_node, for the edits that round floats differently. It passes over the nodes where a change in the
// last place becomes a large one:
// - All that feeds the angle of a complex number, Atan(y / x). That jumps by half a turn where x crosses zero, and is
//   pure noise where both are near it, so that a vocoder's waveform can alter altogether.
// - The arithmetic just before a step, such as Floor: 41 / 41 is 1, and 41 * (1 / 41) is a little less.
int64_t edit_where_rounding_is_harmless(Editor& editor, FunctionRef<bool(const Node&)> edit);

}  // namespace onnxscope
