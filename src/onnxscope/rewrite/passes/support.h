#pragma once

#include <optional>
#include <span>

#include "onnxscope/rewrite/editor.h"

// What several passes share.
namespace onnxscope {

// True only where that holds in every run.
bool have_same_shape(const Editor& editor, ValueId a, ValueId b);

// The types in which every engine that has a fused operator computes it at least as exactly as its parts.
inline bool is_fusable_float(DataType type) { return type == DataType::kFloat32 || type == DataType::kFloat16; }

// A list of integers, for a node that will stand where `beside` does.
ValueId add_list(Editor& editor, const Node& beside, std::string_view role, std::span<const int64_t> values);

// Transpose's order of axes. Nothing where it depends on a rank that is unknown.
std::optional<Shape> permutation_of(const Editor& editor, const Node& transpose);

// A constant with which Reshape, with its default allowzero, gives `wanted` wherever `wanted` holds as many elements as
// `source`. A -1 in `wanted` is taken as it is.
std::optional<Shape> constant_target(const std::optional<Dims>& source, const Dims& wanted);
// Makes `last` a Reshape of `source` to such a constant.
void replace_with_reshape(Editor& editor, const Node& last, ValueId source, const Shape& target);

}  // namespace onnxscope
