#pragma once

#include <span>
#include <vector>

#include "onnxscope/ops/operator.h"

// What the families' rules share.
namespace onnxscope {

// From [-rank, rank) to [0, rank), or an error.
int64_t normalize_axis(int64_t axis, int64_t rank);
// Also an error where one is repeated.
std::vector<int64_t> normalize_axes(std::vector<int64_t> axes, int64_t rank);

// NumPy's rule. A contradiction is an error that quotes both shapes.
Dims broadcast(std::span<const Dim> a, std::span<const Dim> b);
// An error unless `shape` can be stretched to `target`.
void require_broadcastable(std::span<const Dim> shape, std::span<const Dim> target);
// The better known of two sizes that must be equal. A contradiction is an error that names `what`.
Dim agree(const Dim& a, const Dim& b, std::string_view what);
// NotKnown unless it is a number.
int64_t fixed(const Dim& dim, std::string_view what);

// Every output has the first input's shape.
void same_shape(OpContext& context);

// No arithmetic and no traffic: the output is the input, seen another way.
Cost costs_nothing(const OpContext& context);
// No arithmetic; every input is read and every output written.
Cost moves_data(const OpContext& context);
// No arithmetic; only what reaches the outputs is read from the first input.
Cost moves_selection(const OpContext& context);
// So many operations for each element of the first output, or of the first input.
CostRule flops_per_output(int64_t steps);
CostRule flops_per_input(int64_t steps);

// The size of an input, and of all outputs, for a cost rule that works out its own traffic.
Dim input_bytes(const OpContext& context, int index);
Dim output_bytes(const OpContext& context);

}  // namespace onnxscope
