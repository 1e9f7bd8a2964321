#pragma once

#include "onnxscope/format/messages.h"

// A tensor that was loaded without its payload says so in its metadata_props. Being a field, the mark goes wherever the
// tensor does: into a pickle, a string of bytes, or a message of the onnx package.
namespace onnxscope {

// Drops the payload, and leaves the mark.
void skip_data(TensorProto& tensor);

bool has_skip_mark(const TensorProto& tensor);
void remove_skip_mark(TensorProto& tensor);

// Whether the tensor is marked, and has not been given a payload since.
bool data_was_skipped(const TensorProto& tensor);

}  // namespace onnxscope
