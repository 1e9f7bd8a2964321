#pragma once

#include <span>
#include <string>

#include "onnxscope/rewrite/editor.h"
#include "onnxscope/rewrite/rewrite.h"

// The steps that change what a model takes and gives. Each returns how many of its inputs and outputs it changed.
namespace onnxscope {

int64_t fix_sizes(Editor& editor, const RewriteOptions& options);

// These two need the editor's facts.
int64_t cut(Editor& editor, std::span<const std::string> inputs, std::span<const std::string> outputs);
int64_t expose(Editor& editor, std::span<const std::string> names);

}  // namespace onnxscope
