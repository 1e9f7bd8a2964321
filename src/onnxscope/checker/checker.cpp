#include "onnxscope/checker/checker.h"

#include <algorithm>

#include "onnxscope/analysis/annotation.h"
#include "onnxscope/base/text.h"
#include "onnxscope/checker/data_files.h"
#include "onnxscope/checker/mending.h"
#include "onnxscope/checker/schemas.h"

namespace onnxscope {
namespace {

Inference infer_as_declared(const Graph& graph, const OperatorTable& operators, bool strict) {
  const Inputs inputs = declared_inputs(graph);
  return infer(graph, inputs.symbolic, {.operators = &operators, .names = inputs.symbolic_names, .strict = strict});
}

// The lenient inference goes on after a contradiction, and notes each. The strict one takes a contradiction in a branch
// of an If to mean that the other is taken, which only the full check objects to.
Inference infer_for_checking(const Graph& graph, const ConformanceOptions& options) {
  const OperatorTable& operators = *options.structure.operators;
  try {
    if (!options.full) return infer_as_declared(graph, operators, true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
  }
  return infer_as_declared(graph, operators, false);
}

std::optional<Warning> warn_of_unchecked_operators(const Graph& graph, const Inference& inference) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    const std::optional<int> newest = newest_standard_opset(node.domain);
    if (inference.rows[node.id] != nullptr || (newest && node.opset <= *newest)) continue;
    names.push_back(node.domain.empty() ? std::string(node.op_type) : fmt::format("{}.{}", node.domain, node.op_type));
  }
  if (names.empty()) return std::nullopt;
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return Warning{"unknown-operator", "these operators are unknown, so their nodes were not checked: " + list_of(names)};
}

}  // namespace

Conformance check_model(const ModelProto& model, const Path& path, const ConformanceOptions& options) {
  Problems problems;
  const auto loaded = std::make_shared<ModelProto>(model);
  if (!path.empty()) check_data_files(*loaded, path, problems);
  check_structure(*loaded, options.structure, problems);

  std::optional<Warning> warning;
  try {
    const Graph graph(problems.size() == 0 ? loaded : mended_for_inference(*loaded));
    const Inference inference = infer_for_checking(graph, options);
    const Rigour rigour{.forms = Rigour::Forms::kToldAlready,
                        .types = options.full,
                        .letter = options.full,
                        .declarations = options.full};
    check_nodes(graph, inference, rigour, problems);
    warning = warn_of_unchecked_operators(graph, inference);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    if (problems.size() == 0) problems.add(problem::kInvalidGraph, "{}", error.what());
    warning = {"shapes-unchecked", fmt::format("types and shapes were not checked, because {}", error.what())};
  }
  return {problems.found(), warning ? std::vector{*warning} : std::vector<Warning>()};
}

std::shared_ptr<ModelProto> infer_shapes(const Graph& graph, Strictness strictness, const OperatorTable& operators) {
  const bool strict = strictness != Strictness::kLenient;
  const Inference inference = infer_as_declared(graph, operators, strict);
  Problems problems;
  check_opset_numbers(graph.model(), problems);
  if (strict)
    check_nodes(graph, inference, {.types = strictness == Strictness::kTypes, .letter = true, .declarations = true},
                problems);
  if (problems.size() > 0) fail("{}", problems.found().front().text());
  return with_shapes(graph, inference);
}

std::optional<Warning> warn_of_invalid_nodes(const Graph& graph, const Inference& inference) {
  Problems problems;
  check_nodes(graph, inference, {.forms = Rigour::Forms::kTold, .types = true}, problems);
  // A lenient inference also tries the branches that the inputs rule out.
  const auto breaks_schema = [](const Problem& found) { return found.kind != problem::kShapeMismatch; };
  const auto first = std::ranges::find_if(problems.found(), breaks_schema);
  if (first == problems.found().end()) return std::nullopt;
  return Warning{"invalid-model",
                 fmt::format("engines may refuse this model: {}. `onnxscope check` lists all problems", first->text())};
}

}  // namespace onnxscope
