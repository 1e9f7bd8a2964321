#include "onnxscope/measure/observations.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <vector>

namespace onnxscope {
namespace {

struct KernelHistory {
  int64_t executions = 0;
  bool shapes_vary = false;
  std::map<Timeline::Id, int64_t> executions_by_parent;
};

std::vector<KernelHistory> histories_of(const Timeline& timeline) {
  std::vector<KernelHistory> histories(timeline.kernels.size());
  for (const Timeline::Execution& execution : timeline.executions) {
    KernelHistory& history = histories[execution.kernel];
    const Timeline::Id own = execution.signature, last = timeline.kernels[execution.kernel].signature;
    ++history.executions;
    history.shapes_vary |= own != last && (own == Timeline::kNone || last == Timeline::kNone ||
                                           timeline.signatures[own] != timeline.signatures[last]);
    if (execution.parent != Timeline::kNone) ++history.executions_by_parent[execution.parent];
  }
  return histories;
}

// All of a single node's outputs, and otherwise those that leave the group.
std::vector<ValueId> results_of(const KernelMatch& match, const Graph& graph) {
  const auto is_inside = [&](NodeId id) { return std::ranges::binary_search(match.nodes, id); };
  std::vector<ValueId> results;
  for (const NodeId id : match.nodes) {
    for (const ValueId value : graph.node(id).outputs) {
      if (value == kAbsent) continue;
      if (match.nodes.size() == 1 || graph.value(value).is_output ||
          !std::ranges::all_of(graph.consumers(value), is_inside))
        results.push_back(value);
    }
  }
  return results;
}

void add_seen_shapes(Observations& observations, const Timeline::Signature& signature, const KernelMatch& match,
                     const Graph& graph) {
  const std::vector<ValueId> results = results_of(match, graph);
  for (size_t i = 0; results.size() == signature.outputs.size() && i < results.size(); ++i)
    observations.shapes.emplace_back(results[i], signature.outputs[i].shape);
  // A view may have no kernel, so what it made shows only at its reader.
  if (match.nodes.size() == 1 && graph.node(match.nodes[0]).has_input(0) && !signature.inputs.empty())
    observations.shapes.emplace_back(graph.node(match.nodes[0]).inputs[0], signature.inputs[0].shape);
}

void add_branches_not_taken(Observations& observations, const Attribution& attribution, const Graph& graph) {
  std::vector<bool> ran(graph.scopes().size());
  ran[kMainScope] = true;
  for (const KernelMatch& match : attribution.kernels) {
    if (match.chief == kAbsent) continue;
    for (ScopeId scope = graph.node(match.chief).scope; !ran[scope]; scope = graph.node(graph.scope(scope).owner).scope)
      ran[scope] = true;
  }
  for (const Node& node : graph.nodes()) {
    const ScopeId then = node.subgraph("then_branch"), otherwise = node.subgraph("else_branch");
    if (node.is("If") && then != kAbsent && otherwise != kAbsent && ran[then] != ran[otherwise])
      observations.branches_not_taken.push_back(ran[then] ? otherwise : then);
  }
}

}  // namespace

Observations observations_in(const Timeline& timeline, const Attribution& attribution, const Graph& graph) {
  Observations observations;
  const std::vector<KernelHistory> histories = histories_of(timeline);
  for (size_t id = 0; id < timeline.kernels.size(); ++id) {
    const Timeline::Kernel& kernel = timeline.kernels[id];
    const KernelMatch& match = attribution.kernels[id];
    const KernelHistory& history = histories[id];
    if (match.nodes.empty()) continue;
    if (kernel.signature != Timeline::kNone && !history.shapes_vary)
      add_seen_shapes(observations, timeline.signatures[kernel.signature], match, graph);
    if (history.shapes_vary && kernel.owner == Timeline::kNone)
      std::ranges::copy(results_of(match, graph), std::back_inserter(observations.unsteady));
    if (kernel.owner == Timeline::kNone || histories[kernel.owner].executions == 0) continue;
    const int64_t trips = history.executions / histories[kernel.owner].executions;
    if (std::ranges::all_of(history.executions_by_parent, [&](const auto& entry) { return entry.second == trips; }))
      observations.trips.emplace_back(graph.node(match.nodes[0]).scope, trips);
  }
  add_branches_not_taken(observations, attribution, graph);
  return observations;
}

OutputShapes open_output_shapes(Session& session, const Workload& workload) {
  const Graph& graph = *workload.analysis.graph;
  std::vector<ValueId> open;
  std::vector<std::string> names;
  for (const ValueId output : graph.main().outputs) {
    const Fact& fact = workload.analysis.fact(output);
    if (fact.container || (fact.shape && to_constants(*fact.shape))) continue;
    open.push_back(output);
    names.emplace_back(graph.value(output).name);
  }
  OutputShapes shapes;
  if (open.empty()) return shapes;
  for (size_t i = 0; const Datum& result : session.evaluate(workload.inputs, names)) {
    if (result.kind == Datum::Kind::kTensor) shapes[open[i]] = result.tensor.shape();
    ++i;
  }
  return shapes;
}

}  // namespace onnxscope
