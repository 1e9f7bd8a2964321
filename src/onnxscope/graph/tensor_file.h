#pragma once

#include <string>

#include "onnxscope/base/file.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// NumPy's .npy format, or a serialised TensorProto.
Tensor load_tensor(const Path& path);

Tensor parse_npy(const Bytes& contents);

}  // namespace onnxscope
