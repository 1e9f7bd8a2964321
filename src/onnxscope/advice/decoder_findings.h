#pragma once

#include "onnxscope/advice/finding_search.h"
#include "onnxscope/analysis/decoder/parts.h"

namespace onnxscope {

// A decoder's step, and the search among its kernels. Where nothing was run, that has none.
struct DecoderStep {
  const Analysis& analysis;
  const StepParts& parts;
  const Report::Generation& row;
  FindingSearch& search;
  bool copies_cache;
};

// Each goes to the search of the step that it would shorten.
void find_decoder_faults(const Decoder& decoder, const DecoderStep& prefill, const DecoderStep& decode);

}  // namespace onnxscope
