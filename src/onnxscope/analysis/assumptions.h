#pragma once

#include <span>

#include "onnxscope/analysis/inputs.h"
#include "onnxscope/analysis/size_search.h"

// All that is read from the names of inputs and their dimensions. It only chooses among what the graph allows.
namespace onnxscope {

// The symbol for an input's dimension. Only a cache may be empty.
Dim input_symbol(std::string_view name);

// Each open dimension of `inputs.symbolic`, with its size in `inputs.concrete_names` or else a customary one.
// `assumptions` is below kAssumptionSets.
std::vector<InputDimension> assume_dimensions(const Graph& graph, const Inputs& inputs, int assumptions);

// Those of `inputs.dimensions` that the user did not give, for a search that starts from their present sizes.
std::vector<Unknown> unknown_sizes(const Graph& graph, const Inputs& inputs);

// The fact, with what `names` says in place of the symbols in its shape.
Fact with_sizes(Fact fact, const NamedDims& names);

struct ValueHint {
  std::optional<double> value;  // for every element
  bool counts_up = false;       // along the last axis
  bool indexes = false;         // so that only 0 is safe unless the table is in sight
};

ValueHint hint_from_name(std::string_view input, DataType type, size_t rank, int64_t sequence_length);

}  // namespace onnxscope
