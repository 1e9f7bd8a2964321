#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// Positions in two reports that stand for the same work. One side is empty where only the other has it.
struct Counterparts {
  std::vector<int64_t> before, after;
};

// The smallest groups of kernels that compute the same original nodes or tensors, however each side fused them. What
// the engine added is grouped by operator. Where a report has no model, kernels go by their names.
std::vector<Counterparts> line_up_kernels(const Report& before, const Report& after);

// By name, or by first output where a name is missing or repeated.
std::vector<Counterparts> line_up_nodes(const Report& before, const Report& after);

}  // namespace onnxscope
