#pragma once

#include <optional>

#include "onnxscope/measure/layers/slices.h"

// Finds where two candidates part. A layer is what lies between one pair of probes and those before it: a kernel of the
// engine's, or several where the two sides' kernels end in different places.
namespace onnxscope {

// Gives the report its `tensors` and `layers`, and warnings. Tensors part where their error passes `threshold`.
void add_layers(Report& report, const LayerSetting& setting, std::optional<double> threshold);

}  // namespace onnxscope
