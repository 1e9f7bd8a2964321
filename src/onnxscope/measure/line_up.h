#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnxscope/report/report.h"

// Finding the same work in two models, one of which may have been optimised, quantised or exported anew.
//
// Two nodes are partners if each is the only one with MACs in the same module, or else if they have the same name, or
// else the same place among their module's nodes of that operator. What is left, or has changed its operator, goes by
// tensors: a tool that replaces nodes keeps the names of their weights, and mostly that of their result. The two users
// of such a weight, or producers of such a result, are anchors, and a node all of whose users work for one anchor does
// so too. So a fused Attention meets everything between its input and its output, but not the mask that all layers
// share.
namespace onnxscope {

// Positions in two reports that stand for the same work. One side is empty where only the other has it.
struct Counterparts {
  std::vector<int64_t> before, after;
};

// The smallest groups of kernels that compute the same original nodes or tensors, however each side fused them. What
// the engine added is grouped by operator. Where a report has no model, kernels go by their names.
std::vector<Counterparts> line_up_kernels(const Report& before, const Report& after);

std::vector<Counterparts> line_up_nodes(const Report& before, const Report& after);

}  // namespace onnxscope
