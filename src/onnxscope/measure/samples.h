#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "onnxscope/analysis/inputs.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/warning.h"

namespace onnxscope {

// Real inputs for one run.
struct InputSample {
  std::vector<std::pair<std::string, Tensor>> inputs;
  bool in_order = false;  // they follow the model's inputs, so their names count only where all of them fit
  Path origin;            // for messages; may be empty
};

// From an .npz file, or a folder of those or of the model zoo's test_data_set_N. One such set, or one .npy or .pb file
// for a model with one input, will do too. Reads no more than `most`.
std::vector<InputSample> load_samples(const Path& path, size_t most = SIZE_MAX);

// `options`, with the sample's values for those inputs that it gives none for. Throws where they do not fit the model,
// or where names seem mistaken. What is merely missing or left over becomes a warning.
InputOptions with_sample(InputOptions options, const InputSample& sample, const Graph& graph,
                         std::vector<Warning>& warnings);

}  // namespace onnxscope
