#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"

namespace onnxscope {

// Writes types and shapes into `target`, a copy of the analysed GraphProto: into its inputs, outputs and value_info,
// and those of its subgraphs. Dimensions that were given become numbers and assumed ones stay names, so that the shapes
// hold for all that the inputs then accept. Existing entries are updated, and none is added twice.
void write_shapes(GraphProto& target, const Analysis& analysis,
                  const OperatorTable& operators = OperatorTable::standard());

// A copy of the model with every shape in it, in terms of its inputs' dimensions. What it declares stays, except that a
// name gives way to a number. With `strict`, a contradiction, even with a declared shape, is an error.
std::shared_ptr<ModelProto> infer_shapes(const Graph& graph, bool strict,
                                         const OperatorTable& operators = OperatorTable::standard());

// Saves the model at `source` with the shapes that write_shapes gives it.
void save_with_shapes(const Analysis& analysis, const Path& source, const Path& target);

}  // namespace onnxscope
