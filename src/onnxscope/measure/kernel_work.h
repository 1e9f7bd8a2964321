#pragma once

#include <span>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/format/data_type.h"
#include "onnxscope/report/report.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// What one execution of a kernel has to do.
struct KernelWork {
  Report::Count macs, flops, bytes, weight_bytes;
  DataType type = DataType::kUndefined;  // of its arithmetic
};

// For nodes that run as one kernel: only the tensors that enter or leave the group are moved. `nodes` is ascending.
KernelWork work_of_nodes(const Analysis& analysis, std::span<const NodeId> nodes, NodeId chief);

// To those of all the kernel's operands. Its nodes may tell of more, as where an engine leaves a tensor quantised.
void limit_bytes(KernelWork& work, const Timeline::Signature& operands);

// What the shapes in a trace tell by themselves: the arithmetic of products and convolutions, and the bytes of copies.
KernelWork work_of_shapes(const Timeline::Kernel& kernel, const Timeline::Signature& signature);

}  // namespace onnxscope
