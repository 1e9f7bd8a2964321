#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onnxscope/base/file.h"

namespace onnxscope {

enum class ModelFormat { kBinary, kText };

// By the extension, in any case: .onnxtxt and .onnxtext are the text syntax.
ModelFormat model_format_of(const Path& path);

// By the contents where there is no extension, as with a pipe.
ModelFormat model_format_of(const Path& path, std::string_view contents);

// Throws for an extension under which the onnx package would expect JSON, or protobuf's text format.
void refuse_protobuf_text(const Path& path);

// Where `contents` are something that is often mistaken for a model: what they are, and what to do.
std::optional<std::string> describe_other_file(std::string_view contents);

bool is_lfs_pointer(std::string_view contents);

}  // namespace onnxscope
