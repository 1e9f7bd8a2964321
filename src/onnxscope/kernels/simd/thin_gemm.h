#pragma once

#include <cstdint>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/kernels/simd/gemm.h"

namespace onnxscope::simd {

// c = scale * a * b, where `a` has a few rows and `b` is a cache's keys or values.
struct ThinGemm {
  int64_t m, n, k;
  const float* a;
  int64_t a_stride;
  Matrix b;
  float* c;
  int64_t c_stride;
  float scale = 1;
};

// A decoder's step is bound by reading its cache, which several query heads share. So `b` is not packed, and each of
// its vectors meets several rows of `a` while the next ones are being fetched. Threads share out the stored rows of
// `b`, since there may be fewer heads than threads. The results do not depend on their number.
void thin_gemm_batch(int64_t count, FunctionRef<ThinGemm(int64_t index)> product);

}  // namespace onnxscope::simd
