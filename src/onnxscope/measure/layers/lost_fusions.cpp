#include "onnxscope/measure/layers/lost_fusions.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "onnxscope/measure/failure.h"

namespace onnxscope {
namespace {

std::multiset<std::string> operators_run_by(const RunningPart& part) {
  InputOptions options;
  for (const auto& [name, value] : part.inputs) {
    if (value.kind == Datum::Kind::kTensor) options.shapes[name] = value.tensor.shape();
  }
  const TracedRuns traced =
      part.session.trace(part.inputs, {.runs = 1, .warm_up = false}, analyze(part.graph, options, part.operators));
  std::multiset<std::string> operators;
  for (const Timeline::Kernel& kernel : traced.recording.timeline.kernels) operators.insert(kernel.op_type);
  return operators;
}

}  // namespace

// Kernels are alike by their operator. One that fell apart may leave a like one behind, as a Conv without its Relu, but
// the same arithmetic is done then. What counts is a kernel such as QLinearConv or Attention that no longer runs.
std::vector<std::string> lost_fusions(const Report& whole, std::span<const NodeId> nodes, const RunningPart& part) {
  const std::unordered_set<int64_t> inside(nodes.begin(), nodes.end());
  std::vector<std::string> fused;
  for (const Report::Kernel& kernel : whole.kernels) {
    const auto computes_inside = [&](int64_t id) { return inside.contains(id) && whole.nodes[id].macs > 0; };
    if (kernel.nodes.size() > 1 && std::ranges::any_of(kernel.nodes, computes_inside)) fused.push_back(kernel.op_type);
  }
  std::multiset<std::string> ran;
  // Where the profiler fails, nothing is known to be lost.
  if (fused.empty() || failure_of([&] { ran = operators_run_by(part); })) return {};
  std::erase_if(fused, [&](const std::string& op_type) { return !ran.extract(op_type).empty(); });
  return fused;
}

}  // namespace onnxscope
