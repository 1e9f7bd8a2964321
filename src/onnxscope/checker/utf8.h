#pragma once

#include "onnxscope/checker/problems.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

// Every name and other text must be UTF-8. Strings in tensors and attributes are bytes, and may be anything.
void check_utf8(const ModelProto& model, Problems& problems);

}  // namespace onnxscope
