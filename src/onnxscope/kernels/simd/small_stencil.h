#pragma once

#include "onnxscope/kernels/simd/stencil.h"

// A stencil on planes whose lines would leave most of a vector empty. Each lane takes a plane instead: a vector's worth
// of planes is turned so that their pixels lie side by side, folded with only the taps that meet the input, and turned
// back.
namespace onnxscope::simd {

bool suits_small_stencil(const PaddedLayout& layout, const Stencil& stencil);

// In parallel.
void slide_across_planes(const PaddedLayout& layout, const Stencil& stencil);

}  // namespace onnxscope::simd
