#include "onnxscope/analysis/analysis.h"

#include <algorithm>
#include <unordered_set>

#include "onnxscope/analysis/fitting.h"
#include "onnxscope/analysis/tally.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

// Of two branches that the data chooses between, the dearer is taken to run. Inner scopes have the larger ids.
void choose_dearer_branches(const Graph& graph, Inference& inference, std::vector<Warning>& warnings) {
  const auto rough = [](const Dim& dim) {
    return static_cast<double>(dim.substitute([](std::string_view) { return Dim(1); }).constant().value_or(0));
  };
  std::vector<std::pair<double, double>> costs(graph.scopes().size());
  std::vector<std::string> choices;
  for (ScopeId scope = static_cast<ScopeId>(costs.size()) - 1; scope >= 0 && costs.size() > 1; --scope) {
    for (const NodeId id : graph.scope(scope).nodes) {
      std::vector<ScopeId> subgraphs;
      std::vector<ScopeId> undecided;
      for (const Attribute& attribute : graph.node(id).attributes) {
        if (attribute.subgraph == kAbsent) continue;
        subgraphs.push_back(attribute.subgraph);
        if (inference.executions[attribute.subgraph].is_unknown()) undecided.push_back(attribute.subgraph);
      }
      const auto dearest = std::ranges::max_element(undecided, {}, [&](ScopeId branch) { return costs[branch]; });
      for (const ScopeId branch : undecided) inference.executions[branch] = branch == *dearest ? 1 : 0;
      if (undecided.size() > 1) choices.push_back(describe(graph.node(id)));
      costs[scope].first += rough(inference.costs[id].macs);
      costs[scope].second += rough(inference.costs[id].flops);
      for (const ScopeId subgraph : subgraphs) {
        costs[scope].first += costs[subgraph].first * rough(inference.executions[subgraph]);
        costs[scope].second += costs[subgraph].second * rough(inference.executions[subgraph]);
      }
    }
  }
  if (choices.empty()) return;
  std::ranges::reverse(choices);
  warnings.push_back({"unknown-branch", fmt::format("the data chooses the branch of {}: the dearer one is counted. An "
                                                    "input given with --value may decide it",
                                                    list_of(choices, 3))});
}

void count_runs(const Graph& graph, Costs& costs) {
  costs.runs = costs.inference.executions;
  std::vector<bool> is_followed(costs.runs.size());
  for (ScopeId scope = 1; scope < std::ssize(costs.runs); ++scope) {
    const ScopeId outer = graph.node(graph.scope(scope).owner).scope;
    const auto trips = costs.inference.followed.find(scope);
    is_followed[scope] = is_followed[outer] || trips != costs.inference.followed.end();
    if (is_followed[scope] && !is_followed[outer]) add_to(costs.followed, trips->second, costs.runs[outer]);
    costs.runs[scope] = is_followed[scope] ? costs.followed.runs[scope] : costs.runs[scope] * costs.runs[outer];
  }
}

void check_dimension_names(const Analysis& analysis, const InputOptions& options) {
  std::vector<std::string> names;
  names.reserve(analysis.inputs.dimensions.size() + analysis.concrete.inference.open_sizes.size());
  for (const InputDimension& dimension : analysis.inputs.dimensions) names.push_back(dimension.name);
  for (const auto& [name, size] : analysis.concrete.inference.open_sizes) names.push_back(name);
  const std::unordered_set<std::string_view> known(names.begin(), names.end());
  for (const auto& [name, value] : options.dims) {
    if (known.contains(name)) continue;
    require(!names.empty(), "the model has no dimension '{}': all of its sizes are fixed", name);
    fail("the model has no dimension '{}'. Its dimensions are: {}", name, list_of(names));
  }
}

// A node that has no MACs although none of its tensors is empty has none at any size or rank.
bool never_contracts(const Analysis& analysis, const Node& node) {
  const auto has_elements = [&](ValueId id) { return id == kAbsent || surely_less(0, analysis.fact(id).elements()); };
  const NodeCost& cost = analysis.concrete.inference.costs[node.id];
  return !cost.why_unknown && cost.macs == 0 && std::ranges::all_of(node.inputs, has_elements) &&
         std::ranges::all_of(node.outputs, has_elements);
}

Costs infer_symbolic(const Analysis& analysis, const OperatorTable& operators) {
  const Graph& graph = *analysis.graph;
  Inference inference =
      infer(graph, analysis.inputs.symbolic,
            {&operators, analysis.inputs.symbolic_names, false, analysis.concrete.inference.executions});
  for (size_t scope = 0; scope < inference.executions.size(); ++scope) {
    Dim& executions = inference.executions[scope];
    if (executions.is_unknown()) executions = analysis.concrete.inference.executions[scope];
  }
  for (const Node& node : graph.nodes()) {
    NodeCost& cost = inference.costs[node.id];
    if (cost.why_unknown && never_contracts(analysis, node)) cost = {0, Dim::unknown(), Dim::unknown()};
  }
  Costs costs{std::move(inference)};
  count_runs(graph, costs);
  return costs;
}

void add_weights_and_memory(Analysis& analysis) {
  const Inference& inference = analysis.concrete.inference;
  analysis.origins = find_origins(*analysis.graph, inference);
  analysis.weights = find_weights(*analysis.graph, inference, analysis.origins);
  analysis.memory = measure_activations(*analysis.graph, inference, analysis.origins);
  if (analysis.weights.unused_bytes >= 1024) {
    analysis.warnings.push_back(
        {"unused-weights", fmt::format("no node uses {} of the stored tensors ({}), which are not "
                                       "counted as parameters",
                                       analysis.weights.unused_tensors, bytes_text(analysis.weights.unused_bytes))});
  }
}

}  // namespace

NodeCost Costs::of(const Node& node) const {
  const auto summed = followed.costs.find(node.id);
  const NodeCost& once = summed != followed.costs.end() ? summed->second : inference.costs[node.id];
  const Dim& count = runs[node.scope];
  if (count == 0) return {};
  if ((count == 1 || summed != followed.costs.end()) && !once.why_unknown) return once;
  if (once.why_unknown) return {Dim::unknown(), Dim::unknown(), Dim::unknown(), once.mac_type, once.why_unknown};
  return {once.macs * count, once.flops * count, once.bytes * count, once.mac_type};
}

std::optional<Dim> Analysis::confirmed(const Dim& formula, const Dim& value) const {
  const auto value_of = [&](std::string_view name) {
    const auto bound = inputs.concrete_names.find(name);
    return bound != inputs.concrete_names.end() ? std::optional(bound->second) : std::nullopt;
  };
  try {
    return formula.substitute(value_of) == value ? std::optional(formula) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // it divides by a size that is zero here
  }
}

Analysis analyze(std::shared_ptr<const Graph> graph, const InputOptions& options, const OperatorTable& operators) {
  Fit fit = fit_inputs(*graph, options, operators);
  return analyze_fit(std::move(graph), std::move(fit), options, operators);
}

Analysis analyze_fit(std::shared_ptr<const Graph> graph, Fit fit, const InputOptions& options,
                     const OperatorTable& operators) {
  Analysis analysis{std::move(graph), std::move(fit.inputs), {std::move(fit.inference)}};
  check_dimension_names(analysis, options);

  Inference& inference = analysis.concrete.inference;
  analysis.warnings = analysis.inputs.warnings;
  analysis.warnings.insert(analysis.warnings.end(), inference.warnings.begin(), inference.warnings.end());
  choose_dearer_branches(*analysis.graph, inference, analysis.warnings);
  count_runs(*analysis.graph, analysis.concrete);
  if (!analysis.inputs.dimensions.empty()) analysis.symbolic = infer_symbolic(analysis, operators);

  add_weights_and_memory(analysis);
  return analysis;
}

Analysis analyze_as_declared(std::shared_ptr<const Graph> graph) {
  Analysis analysis{.graph = std::move(graph)};
  analysis.inputs = declared_inputs(*analysis.graph);
  Inference& inference = analysis.concrete.inference;
  inference =
      infer(*analysis.graph, analysis.inputs.symbolic, {.names = analysis.inputs.symbolic_names, .strict = false});
  std::vector<Warning> about_costs;
  choose_dearer_branches(*analysis.graph, inference, about_costs);
  count_runs(*analysis.graph, analysis.concrete);
  add_weights_and_memory(analysis);
  return analysis;
}

}  // namespace onnxscope
