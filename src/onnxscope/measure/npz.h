#pragma once

#include <string>
#include <utility>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// The arrays that numpy.savez or savez_compressed wrote, by name and in their order.
std::vector<std::pair<std::string, Tensor>> load_npz(const Path& path);

}  // namespace onnxscope
