#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// A module's path has a slash between levels, as in "/encoder/layer.3/attention". The whole model's is empty.
namespace onnxscope {

// Deeper levels are not told apart, so that no work is quadratic in a name's length.
inline constexpr int kMostModuleLevels = 64;

// "/layer.3/attn" for "/layer.3/attn/MatMul", also with what an optimiser appends: "/MatMulAddFusion". Nothing for a
// name without a scope.
std::optional<std::string_view> scope_in(std::string_view name);

std::string_view parent_module(std::string_view module);
// Its first `depth` levels; all of them for 0.
std::string_view outer_module(std::string_view module, int depth);
// The innermost that holds both.
std::string_view common_module(std::string_view first, std::string_view second);

// As PyTorch calls it: "layer1.0.conv1" for both of its exporters' "/layer1/0/conv1" and "/layer1/layer1.0/conv1".
std::string dotted_name(std::string_view module);

// Fills in each module's name with a star for the numbers of repeated blocks: "/blocks/*/attn". The number of a
// block's own layer stays, as in "/blocks/*/mlp/0" or "/h.*/ln_1", since those layers are not alike.
void name_blocks(std::map<std::string_view, std::string>& modules);

}  // namespace onnxscope
