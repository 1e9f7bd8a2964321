#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/rewrite/contradictions.h"
#include "onnxscope/rewrite/editor.h"

// What holds in every run of a model, which is all that an edit may rest on.
//
// Analysis aims at a likely figure, and so believes more. Here no size is assumed, and any open one may be zero. Each
// open axis of each input is a symbol of its own, because engines do not hold a model to the names of its dimensions.
// No declared shape counts but those of the inputs, because the others may be stale.
namespace onnxscope {

// Gives every value its fact. `model` is the editor's present state, and `graphs` has the message of each scope in it.
// Returns what those facts contradict, with the editor's own scopes: a function's body is none of them.
std::vector<Contradiction> learn_certainties(Editor& editor, std::shared_ptr<const ModelProto> model,
                                             std::span<const GraphProto* const> graphs);

// The facts of the original's values where its declared shapes are believed. They are not for a pass to rest on.
std::vector<Fact> likely_facts(const Editor& editor);

// The name that the model's inputs give a size, where they have one for it.
std::optional<std::string> declared_name_of(const Editor& editor, const Dim& size);
// Whether the size that goes by this name in the inputs is known to differ from `size`, which follows from it.
bool refutes_name(const Editor& editor, const Dim& size, const std::string& name);
// Whether a size is open, and follows from the sizes of the inputs alone.
bool follows_inputs(const Dim& size);

// Whether it marks a quantised tensor for engines, and so is never folded or merged.
bool marks_quantization(std::string_view op_type);

}  // namespace onnxscope
