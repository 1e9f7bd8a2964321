#pragma once

#include <array>
#include <span>
#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/report/report.h"

// Where two models can be held against each other.
namespace onnxscope {

// A tensor of the main graph that can be read. One that only passes through QuantizeLinear and DequantizeLinear is read
// behind them: a quantiser leaves the original name in front, but moves a Relu's work into the rounding.
struct Probe {
  ValueId value = kAbsent;
  NodeId quantizer = kAbsent, dequantizer = kAbsent;
};

enum Side : uint8_t { kReference, kCandidate };
using ProbePair = std::array<Probe, 2>;  // by side

// Of each value, whether a kernel ends in it. Asking an engine for any other would undo a fusion.
std::vector<bool> kernel_ends(const Graph& graph, std::span<const Report::Kernel> kernels);

// In the reference's order. They are paired by name, and the models' outputs as by counterparts_among. Names that
// stand for tensors of different shapes or kinds are no pair. `may_read` says where each side may be probed.
std::vector<ProbePair> pair_probes(const Analysis& reference, const Analysis& candidate,
                                   FunctionRef<bool(Side, ValueId)> may_read);

// What it takes to compute some probes.
struct Reach {
  std::vector<NodeId> nodes;     // in an order in which they can run
  std::vector<ValueId> fed;      // where the walk was stopped
  std::vector<ValueId> sources;  // the model's inputs and initializers
};

// Walks back from probes, in time that is proportional to what it finds.
class Reacher {
 public:
  explicit Reacher(const Graph& graph);

  Reach reach(std::span<const Probe> targets, FunctionRef<bool(ValueId)> is_fed) const;

 private:
  const Graph& graph_;
  std::vector<int64_t> ranks_;  // of each node in the main graph's order
};

}  // namespace onnxscope
