#pragma once

#include <span>
#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/engines/attribution.h"
#include "onnxscope/measure/kernel_work.h"

namespace onnxscope {

// Works out what no engine could spare the nodes that it runs as one kernel.
class DemandFinder {
 public:
  DemandFinder(const Analysis& analysis, const Attribution& attribution);

  // `type` is that of the kernel's arithmetic. Its operands, where the engine lists them, may be narrower than the
  // model's.
  KernelDemand of(std::span<const NodeId> nodes, DataType type, const Timeline::Signature* operands) const;

 private:
  const Analysis& analysis_;
  std::vector<bool> is_in_kernel_;  // of each node
};

}  // namespace onnxscope
