#include "onnxscope/rewrite/contradictions.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnxscope {
namespace {

struct Failure {
  const std::string* cause = nullptr;
  const Node* choice = nullptr;  // the outermost If that it leaves without a branch
};

// A loop's body is inferred last with what holds for all trips. A node that only an earlier round contradicted has no
// reason of its own left in its outputs.
const std::string* lasting_cause(const Node& node, const Inference& inference) {
  const std::string own = describe(node) + ": ";
  for (const ValueId output : node.outputs) {
    const std::string* reason = output == kAbsent ? nullptr : inference.facts[output].why_unknown.get();
    if (reason != nullptr && reason->starts_with(own)) return reason;
  }
  return nullptr;
}

std::vector<bool> scopes_that_may_run(const Graph& graph, const Inference& inference) {
  std::vector<bool> runs(graph.scopes().size(), true);
  for (ScopeId scope = 1; scope < std::ssize(runs); ++scope)
    runs[scope] = inference.executions[scope] != 0 && runs[graph.node(graph.scope(scope).owner).scope];
  return runs;
}

ScopeId branch_beside(const Node& owner, ScopeId branch) {
  if (!owner.is("If")) return kAbsent;
  return owner.subgraph(owner.subgraph("then_branch") == branch ? "else_branch" : "then_branch");
}

std::string failure_text(std::string_view subject, const Failure& failure) {
  const std::string choice =
      failure.choice != nullptr ? fmt::format("{} is left with no branch: ", describe(*failure.choice)) : "";
  return fmt::format("{} cannot run at these sizes: {}{}", subject, choice, *failure.cause);
}

}  // namespace

std::vector<Contradiction> find_contradictions(const Graph& graph, const Inference& inference) {
  if (inference.contradicted.empty()) return {};
  const std::vector<bool> runs = scopes_that_may_run(graph, inference);
  std::vector<Failure> failures(graph.scopes().size());
  for (const auto& [id, cause] : inference.contradicted) {
    const Node& node = graph.node(id);
    if (runs[node.scope] && failures[node.scope].cause == nullptr)
      failures[node.scope].cause = lasting_cause(node, inference);
  }
  const auto can_run = [&](ScopeId scope) { return runs[scope] && failures[scope].cause == nullptr; };
  // A subgraph has a higher id than the graph around it.
  for (auto scope = static_cast<ScopeId>(failures.size() - 1); scope != kMainScope; --scope) {
    const Node& owner = graph.node(graph.scope(scope).owner);
    const ScopeId other = branch_beside(owner, scope);
    if (failures[scope].cause != nullptr && other != kAbsent && !can_run(other) &&
        failures[owner.scope].cause == nullptr)
      failures[owner.scope] = {failures[scope].cause, &owner};
  }

  std::vector<Contradiction> found;
  if (!can_run(kMainScope)) found.push_back({kAbsent, failure_text("the model", failures[kMainScope])});
  for (ScopeId scope = 1; scope < std::ssize(failures); ++scope) {
    if (failures[scope].cause == nullptr) continue;
    const Node& owner = graph.node(graph.scope(scope).owner);
    const ScopeId other = branch_beside(owner, scope);
    if (other != kAbsent && !can_run(other)) continue;
    const std::string_view name = std::ranges::find(owner.attributes, scope, &Attribute::subgraph)->name;
    const std::string place = owner.function.empty() ? "" : fmt::format(" in the function '{}'", owner.function);
    found.push_back(
        {other, failure_text(fmt::format("the {} of {}{}", name, describe(owner), place), failures[scope])});
  }
  return found;
}

}  // namespace onnxscope
