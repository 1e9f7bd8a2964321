#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnxscope/rewrite/contradictions.h"
#include "onnxscope/rewrite/editor.h"
#include "onnxscope/rewrite/rewrite.h"

// The steps that change what a model takes and gives. Each returns how many of its inputs and outputs it changed.
namespace onnxscope {

int64_t fix_sizes(Editor& editor, const RewriteOptions& options);
// Fixed sizes show an engine the faults of a branch that cannot run at them, even one that is never taken. Returns how
// many Ifs it replaced by their other branch.
int64_t drop_branches(Editor& editor, std::span<const Contradiction> contradictions, std::vector<Warning>& warnings);

// These two need the editor's facts.
int64_t cut(Editor& editor, std::span<const std::string> inputs, std::span<const std::string> outputs);
int64_t expose(Editor& editor, std::span<const std::string> names);

}  // namespace onnxscope
