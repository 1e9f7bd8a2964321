#include "onnxscope/analysis/observed.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>

#include "onnxscope/analysis/fitting.h"
#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

constexpr int kMostBallots = 16;
// With numbers in place of symbols, rules may see further, and open sizes that were hidden before.
constexpr int kMostReanalyses = 4;

struct Equation {
  Dim formula;
  int64_t value;
  int64_t witnesses = 0;
};

using Equations = std::map<std::pair<std::string, int64_t>, Equation>;

void add_equation(Equations& equations, const Dim& formula, int64_t value) {
  if (formula.is_constant() || formula.is_unknown() || value < 0) return;
  ++equations.try_emplace({formula.text(), value}, Equation{formula, value}).first->second.witnesses;
}

Equations equations_of(const Analysis& analysis, const Observations& observations) {
  Equations equations;
  const auto may_be = [](const Dim& dim, int64_t size) { return !dim.is_constant() || dim == size; };
  for (const auto& [value, shape] : observations.shapes) {
    const std::optional<Dims>& dims = analysis.fact(value).shape;
    if (!dims || !std::ranges::equal(*dims, shape, may_be)) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) add_equation(equations, (*dims)[axis], shape[axis]);
  }
  for (const auto& [body, trips] : observations.trips)
    add_equation(equations, analysis.concrete.inference.executions[body], trips);

  std::set<std::string> unsteady;
  for (const ValueId value : observations.unsteady) {
    for (const std::string& symbol : analysis.fact(value).elements().symbols()) unsteady.insert(symbol);
  }
  std::erase_if(equations, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.formula.symbols(),
                               [&](const std::string& name) { return unsteady.contains(name); });
  });
  return equations;
}

// Sizes grow with one another, so bisection will do. Nothing unless there is exactly one solution, which a quotient or
// a minimum may not have.
std::optional<int64_t> sole_solution(const Dim& formula, int64_t value) {
  const auto at = [&](int64_t size) {
    try {
      return formula.substitute([&](std::string_view) { return Dim(size); }).constant().value_or(INT64_MAX);
    } catch (const Error&) {
      return size == 0 ? -1 : INT64_MAX;  // it divides by the size, or overflows
    }
  };
  const auto sizes = std::views::iota(0, static_cast<int>(Dim::kUnbounded));
  const auto least = std::ranges::partition_point(sizes, [&](int size) { return at(size) < value; });
  if (least == sizes.end() || at(*least) != value || at(*least + 1) == value) return std::nullopt;
  return *least;
}

Assignment solve_equations(Equations equations) {
  Assignment solved;
  const auto value_of = [&](std::string_view name) {
    const auto found = solved.find(name);
    return found != solved.end() ? std::optional<Dim>(found->second) : std::nullopt;
  };
  for (int ballot = 0; ballot < kMostBallots; ++ballot) {
    std::map<std::string, std::map<int64_t, int64_t>> votes;
    for (auto& entry : equations) {
      Equation& equation = entry.second;
      equation.formula = equation.formula.substitute(value_of);
      const std::vector<std::string> symbols = equation.formula.symbols();
      if (symbols.size() != 1) continue;
      if (const std::optional<int64_t> size = sole_solution(equation.formula, equation.value))
        votes[symbols[0]][*size] += equation.witnesses;
    }
    if (votes.empty()) break;
    for (const auto& [symbol, tally] : votes)
      solved[symbol] = std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second; })->first;
  }
  return solved;
}

Analysis reanalyze(const Analysis& analysis, const Assignment& sizes, std::span<const Dim> executions,
                   const OperatorTable& operators) {
  Fit fit{analysis.inputs};
  for (const auto& [name, size] : sizes) {
    fit.inputs.concrete_names[name] = size;
    (*fit.inputs.observed)[name] = size;
  }
  fit.inference = infer(*analysis.graph, fit.inputs.concrete,
                        {.operators = &operators, .names = fit.inputs.concrete_names, .executions = executions});
  return analyze_fit(analysis.graph, std::move(fit), {}, operators);
}

bool has_open_branch(const Analysis& analysis) {
  return std::ranges::count(analysis.warnings, "unknown-branch", &Warning::kind) > 0;
}

}  // namespace

bool depends_on_data(const Analysis& analysis) {
  return !analysis.concrete.inference.open_sizes.empty() || has_open_branch(analysis);
}

Analysis as_observed(Analysis analysis, const Observations& observations, const OperatorTable& operators) {
  analysis.inputs.observed.emplace();
  Dims executions(analysis.graph->scopes().size(), 1);
  for (const ScopeId branch : observations.branches_not_taken) executions[branch] = 0;
  try {
    if (has_open_branch(analysis) && !observations.branches_not_taken.empty())
      analysis = reanalyze(analysis, {}, executions, operators);
    for (int round = 0; round < kMostReanalyses; ++round) {
      const Assignment sizes = solve_equations(equations_of(analysis, observations));
      if (sizes.empty()) break;
      analysis = reanalyze(analysis, sizes, executions, operators);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kLimit) throw;
  }
  return analysis;
}

}  // namespace onnxscope
