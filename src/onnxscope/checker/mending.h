#pragma once

#include <memory>

#include "onnxscope/format/messages.h"

namespace onnxscope {

// A copy of a model with problems, mended just enough for inference to go past them and find the others. What nothing
// makes becomes an input of no known type, as does a tensor that is damaged, and a name's second definition gets
// another.
std::shared_ptr<const ModelProto> mended_for_inference(const ModelProto& model);

}  // namespace onnxscope
