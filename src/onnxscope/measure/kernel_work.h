#pragma once

#include <optional>
#include <span>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/engines/attribution.h"
#include "onnxscope/format/data_type.h"
#include "onnxscope/report/report.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// What no engine could spare one execution, in FLOPs and bytes.
struct KernelDemand {
  double flops = 0, data_read = 0, weights_read = 0, written = 0;
  double streamed = 0;  // of the weights, those that no other kernel touches
};

// What one execution of a kernel has to do.
struct KernelWork {
  Report::Count macs, flops, bytes, weight_bytes;
  DataType type = DataType::kUndefined;  // of its arithmetic
  std::optional<KernelDemand> demand;
};

// False for a node that computes from weights and shapes alone.
bool is_on_data(const Analysis& analysis, NodeId id);

// Those of a kernel's nodes whose work it does. An engine folds or moves some nodes away, and they are then listed with
// a neighbour that may do next to nothing.
std::span<const NodeId> nodes_at_work(const Analysis& analysis, const Timeline::Kernel& kernel,
                                      const KernelMatch& match);

// For nodes that run as one kernel: only the tensors that enter or leave the group are moved. `nodes` is ascending.
KernelWork work_of_nodes(const Analysis& analysis, std::span<const NodeId> nodes);

// To those of all the kernel's operands. Its nodes may tell of more, as where an engine leaves a tensor quantised.
void limit_bytes(KernelWork& work, const Timeline::Signature& operands);

// What the shapes in a trace tell by themselves: the arithmetic of products and convolutions, and the bytes of copies.
KernelWork work_of_shapes(const Timeline::Kernel& kernel, const Timeline::Signature& signature);

// The type that a kernel computes in: as its engine says, or else as its operands and its chief node do. Both pointers
// may be null.
DataType arithmetic_type(const Timeline::Kernel& kernel, const Timeline::Signature* signature, const KernelMatch& match,
                         const Analysis* analysis);

// Unknown for strings.
Report::Measure bytes_of_operands(std::span<const Timeline::Operand> operands);

}  // namespace onnxscope
