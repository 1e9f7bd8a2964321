#pragma once

#include "onnxscope/base/file.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

struct ModelFile {
  Path path;
  Path weights_folder;  // that its external data's locations start from; empty where that is the file's own
};

// A file from which another process can load exactly `model`, with as little copying as may be. That is the file that
// the model is mapped from, if it still holds the same. Otherwise one is written into the empty `folder`, and points to
// the weights where they lie, if they are many or were external already.
ModelFile file_for(const ModelProto& model, const Path& folder);

}  // namespace onnxscope
