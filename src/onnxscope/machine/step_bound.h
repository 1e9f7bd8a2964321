#pragma once

#include "onnxscope/analysis/decoder/parts.h"
#include "onnxscope/machine/roofs.h"

namespace onnxscope {

// Fills in what a decoder's step must read and compute. Of a mixture of experts it reads those that one token is routed
// to, since all tokens may go the same way.
void count_step(Report::Generation& row, const Analysis& step, const Decoder& decoder, const StepSizes& sizes,
                const StepParts& parts);

// Then its limit: the time of its MACs at the peak, or of reading its weights and caches once, whichever is longer.
void bound_step(Report::Generation& row, const Analysis& step, const StepParts& parts, Roofs& roofs);

}  // namespace onnxscope
