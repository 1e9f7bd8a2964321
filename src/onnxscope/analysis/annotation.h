#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"

namespace onnxscope {

// Writes what is known of each node's outputs into `target`, a copy of the graph's main GraphProto: into its outputs
// and value_info, and those of its subgraphs. Existing entries are updated, and none is added twice.
void annotate(GraphProto& target, const Graph& graph, const std::vector<Fact>& facts);

// A copy of the model with every shape in it, in terms of its inputs' dimensions. With `strict`, a contradiction, even
// with a declared shape, is an error.
std::shared_ptr<ModelProto> infer_shapes(const Graph& graph, bool strict,
                                         const OperatorTable& operators = OperatorTable::standard());

// Saves the model at `source` with the analysis' shapes. Dimensions that were given become numbers, and assumed ones
// stay names.
void save_with_shapes(const Analysis& analysis, const Path& source, const Path& target);

}  // namespace onnxscope
