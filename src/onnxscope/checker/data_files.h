#pragma once

#include "onnxscope/base/file.h"
#include "onnxscope/checker/problems.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

// Maps the external data of the model at `path`, and reads none of it. A tensor whose file is missing, misplaced or too
// short stays unloaded. So does one whose reference is malformed, which is for check_structure to tell.
void check_data_files(ModelProto& model, const Path& path, Problems& problems);

}  // namespace onnxscope
