#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/pieces.h"
#include "onnxscope/format/save.h"

namespace onnxscope {

// Whether a tensor's name can serve as its file's, on any system.
bool is_plain_file_name(std::string_view name);

struct DataFileLayout {
  Path path;
  std::string location;
  Pieces contents;
  std::vector<TensorProto*> tensors;
};

// Decides which payloads go where, takes them out of `model`, and leaves references to the files in their place.
std::vector<DataFileLayout> move_to_data_files(ModelProto& model, const Path& model_path, const SaveOptions& options);

}  // namespace onnxscope
