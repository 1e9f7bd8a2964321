#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"

namespace onnxscope {

// Writes types and shapes into `target`, a copy of the analysed GraphProto: into its inputs, outputs and value_info,
// and those of its subgraphs. Dimensions that were given become numbers and assumed ones stay names, so that the shapes
// hold for all that the inputs then accept. Existing entries are updated, and none is added twice.
void write_shapes(GraphProto& target, const Analysis& analysis,
                  const OperatorTable& operators = OperatorTable::standard());

// A copy of the model with every inferred shape in it. What it declares stays, except that a name gives way to a
// number.
std::shared_ptr<ModelProto> with_shapes(const Graph& graph, const Inference& inference);

// Saves the model at `source` with the shapes that write_shapes gives it.
void save_with_shapes(const Analysis& analysis, const Path& source, const Path& target);

}  // namespace onnxscope
