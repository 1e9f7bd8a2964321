#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

// The files that the model at `path` consists of: itself, and then those of its external data, present or not. No
// weight is read. A pipe is not consumed, and like whatever is no model it gives only itself.
std::vector<Path> files_of_model(const Path& path);

// The same for a model that was loaded from `path`, which may then have been a pipe.
std::vector<Path> files_of_model(const ModelProto& model, const Path& path);

// Saving keeps the references of tensors that were not loaded. If those would not lead to their weights from `path`,
// this says so.
std::optional<std::string> describe_weights_left_behind(const ModelProto& model, const Path& path);

// For tensors whose data was just read from `folder`, some time after their model. If a save came between, this says
// so.
std::optional<std::string> describe_replaced_weights(std::span<TensorProto* const> tensors, const Path& folder);

}  // namespace onnxscope
