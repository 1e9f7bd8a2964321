#pragma once

#include <vector>

#include "onnxscope/analysis/analysis.h"

// The counting rules charge a node for all that its definition says. A roof may charge it only for what no engine can
// spare. All figures are for one execution, and what is not known counts as nothing.
namespace onnxscope {

inline double known_amount(const Dim& dim) { return static_cast<double>(dim.constant().value_or(0)); }

// Whether it is an If whose branch only the data tells. The counting rules take the dearer, which may never run.
bool branches_on_data(const Analysis& analysis, const Node& node);

// The share of its MACs that are not with padding, nor hidden by a causal mask or a sliding window.
double share_of_needed_macs(const Analysis& analysis, const Node& node);

// The share of its MACs that Winograd's algorithm leaves, with the largest tile that floats bear: 8 inputs a side.
double share_after_winograd(const Analysis& analysis, const Node& node);

// Of a node that has no MACs.
double needed_other_flops(const Analysis& analysis, const Node& node);

// Of one input, the bytes that it must read.
double needed_input_bytes(const Analysis& analysis, const Node& node, size_t index);

// Whether it could work in place, and put an output of the same size where that input is.
bool may_be_overwritten(const Analysis& analysis, const Node& node, size_t index);

// A constant, and what it is computed from, by way of first inputs: DequantizeLinear's output, then the stored
// integers. An engine may keep any of them.
std::vector<ValueId> forms_of_constant(const Analysis& analysis, ValueId constant);

// The size of the smallest of those forms, over the constant's own.
double share_of_smallest_form(const Analysis& analysis, ValueId constant);

}  // namespace onnxscope
