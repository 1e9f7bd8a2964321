#pragma once

#include <cstdint>
#include <vector>

#include "onnxscope/ops/recurrent.h"

namespace onnxscope {

// One of the functions that a recurrent layer may name.
struct GateActivation {
  using Function = void (*)(float alpha, float beta, const float* x, float* y, int64_t size);

  void operator()(const float* x, float* y, int64_t size) const { function(alpha, beta, x, y, size); }

  Function function;
  float alpha, beta;
};

// Those of the first direction, then those of the second.
std::vector<GateActivation> gate_activations(const Attributes& attributes, const RecurrentAttributes& layer);

}  // namespace onnxscope
