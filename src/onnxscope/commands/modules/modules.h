#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/report/report.h"

// Which module of the program that was exported each node belongs to.
//
// Exporters record that, but optimisers and quantisers drop the record from the nodes that they make, or copy it from
// the wrong one. So a node is placed by the first of these that tells:
//   1. the scopes in its metadata, or in its name, unless they are those of a node that was folded into it;
//   2. the names of its weights;
//   3. the scope in its output's name, which a fused node inherits;
//   4. for a product with a nameless weight, the node that adds its bias;
//   5. its neighbours. Exporters write nodes in the order in which they ran, so one that ran between two others lies in
//      the innermost module that holds both.
namespace onnxscope {

// Sets the module of each of report.nodes, and report.modules.
void add_modules(Report& report, const Analysis& analysis);

}  // namespace onnxscope
