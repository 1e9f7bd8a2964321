#include "onnxscope/analysis/size_search.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "onnxscope/analysis/demands.h"
#include "onnxscope/analysis/size_candidates.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"

// The search knows no operator. A node that objects becomes a constraint: its inputs' shapes, as formulas in the
// unknowns, with its own shape rule as the judge. Rules object only to what is surely wrong, so they can judge a
// partial assignment, in microseconds. The unknowns are settled one by one, each keeping its value if it can, and a
// dead end jumps back to the last unknown that had a part in it. What passes every constraint is tried on the whole
// model, where the next node that objects becomes one more constraint. So only the few nodes that matter are ever
// looked at closely.
namespace onnxscope {
namespace {

constexpr int64_t kStepsPerRule = 20;     // most of which go into throwing its error
constexpr int64_t kStepsPerBinding = 20;  // of one unknown, for a trial of the whole model
constexpr size_t kMostUnknownsInPlay = 1024;
constexpr size_t kMostSuspects = 16;

struct Strategy {
  bool square_images;
  bool follows_formulas;
  bool scans;  // through every number nearby, after those that the graph points to
};

// The likeliest answers and the cheapest searches come first.
constexpr std::array<Strategy, 5> kStrategies{
    {{true, true, false}, {false, true, false}, {false, false, false}, {true, true, true}, {false, false, true}}};

using Substitution = FunctionRef<std::optional<Dim>(std::string_view)>;

Fact substituted(Fact fact, Substitution value_of) {
  if (!fact.shape) return fact;
  for (Dim& size : *fact.shape) {
    size = size.substitute(value_of);
    require(size.constant().value_or(0) >= 0, "a size of {} is negative", size);
  }
  if (const auto symbolic = fact.symbolic) {
    Dims numerators = symbolic->numerators;
    for (Dim& numerator : numerators) numerator = numerator.substitute(value_of);
    fact.set_values(std::move(numerators), symbolic->denominator);
  }
  return fact;
}

// A small model that no size suits is told so at once.
int64_t steps_for(const Graph& graph) {
  constexpr int64_t kLeast = 100'000, kPerNode = 10'000;
  return std::min(kLeast + kPerNode * std::ssize(graph.nodes()), limits::kSearchSteps);
}

class Search {
 public:
  explicit Search(const SearchProblem& problem)
      : problem_(problem),
        unknowns_(problem.unknowns),
        inference_steps_(std::ssize(problem.graph.nodes()) + kStepsPerBinding * (std::ssize(unknowns_) + 1)),
        steps_left_(steps_for(problem.graph) + limits::kSearchInferences * inference_steps_),
        objectors_{{problem.objector}} {
    for (size_t i = 0; i < unknowns_.size(); ++i) index_[unknowns_[i].name] = i;
  }

  bool run() {
    for (const Strategy& strategy : kStrategies) {
      steps_kept_ = steps_left_ / 2;
      values_.clear();
      for (const Unknown& unknown : unknowns_) values_.push_back(unknown.start);
      adopt(strategy);
      Outcome outcome = Outcome::kLearned;
      for (Culprits culprits; outcome == Outcome::kLearned; outcome = settle(0, culprits)) plan();
      if (outcome != Outcome::kSolved) continue;
      undo_needless_changes();
      return true;
    }
    return false;
  }

 private:
  enum class Outcome { kSolved, kLearned, kDeadEnd };
  using Culprits = std::set<size_t>;

  struct Objector {
    NodeId node;
    bool opaque = false;  // it has objected to values that its formulas let pass
  };

  struct Constraint {
    NodeId node;
    std::vector<Fact> inputs;
    std::vector<size_t> unknowns;
  };

  bool spend(int64_t steps) {
    steps_left_ -= steps;
    return steps_left_ > steps_kept_;
  }

  std::optional<size_t> index_of(std::string_view name) const {
    const auto found = index_.find(name);
    return found != index_.end() ? std::optional(found->second) : std::nullopt;
  }

  void adopt(const Strategy& strategy) {
    strategy_ = strategy;
    constraints_.clear();
    stand_ins_.assign(unknowns_.size(), std::nullopt);
    const auto side = std::ranges::find(unknowns_, Unknown::Kind::kImageSide, &Unknown::kind);
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      const Unknown& unknown = unknowns_[i];
      if (strategy.follows_formulas && unknown.formula) {
        stand_ins_[i] = restated(*unknown.formula);
      } else if (strategy.square_images && unknown.kind == Unknown::Kind::kImageSide && &unknown != &*side) {
        stand_ins_[i] = Dim::symbol(side->name, 1);
      }
    }
  }

  std::optional<Dim> stand_in(std::string_view name) const {
    const std::optional<size_t> index = index_of(name);
    return index ? stand_ins_[*index] : std::nullopt;
  }

  Dim restated(const Dim& dim) const {
    return dim.substitute([&](std::string_view name) { return stand_in(name); });
  }

  Constraint constraint_of(const Objector& objector) const {
    Constraint constraint{objector.node};
    std::set<size_t> involved;
    const auto involve = [&](std::span<const Dim> dims) {
      for (const Dim& dim : dims) {
        for (const std::string& name : dim.symbols()) {
          if (const std::optional<size_t> index = index_of(name)) involved.insert(*index);
        }
      }
    };
    for (const ValueId id : problem_.graph.node(objector.node).inputs) {
      const Fact& fact = constraint.inputs.emplace_back(
          id == kAbsent ? Fact{} : substituted(problem_.symbolic.facts[id], [&](auto name) { return stand_in(name); }));
      if (fact.shape) involve(*fact.shape);
      if (fact.symbolic) involve(fact.symbolic->numerators);
    }
    // Where the formulas do not tell all, any unknown may be to blame.
    for (size_t i = unknowns_.size(); objector.opaque && i-- > 0 && involved.size() < kMostSuspects;) {
      if (!stand_ins_[i]) involved.insert(i);
    }
    constraint.unknowns.assign(involved.begin(), involved.end());
    std::ranges::stable_sort(constraint.unknowns, {}, [&](size_t i) { return unknowns_[i].kind; });
    return constraint;
  }

  // The newest constraint is the one that the present values break, so its unknowns are settled first.
  void plan() {
    while (constraints_.size() < objectors_.size())
      constraints_.push_back(constraint_of(objectors_[constraints_.size()]));
    order_.clear();
    constraints_on_.assign(unknowns_.size(), {});
    settled_.assign(unknowns_.size(), true);
    for (auto constraint = constraints_.rbegin(); constraint != constraints_.rend(); ++constraint) {
      for (const size_t unknown : constraint->unknowns) {
        constraints_on_[unknown].push_back(&*constraint);
        if (!settled_[unknown] || order_.size() == kMostUnknownsInPlay) continue;
        settled_[unknown] = false;
        order_.push_back(unknown);
      }
    }
  }

  std::optional<Dim> settled_value(std::string_view name) const {
    const std::optional<size_t> index = index_of(name);
    return index && settled_[*index] ? std::optional<Dim>(values_[*index]) : std::nullopt;
  }

  std::vector<Fact> inputs_so_far(const Constraint& constraint) const {
    std::vector<Fact> inputs;
    inputs.reserve(constraint.inputs.size());
    for (const Fact& fact : constraint.inputs)
      inputs.push_back(substituted(fact, [&](auto name) { return settled_value(name); }));
    return inputs;
  }

  bool is_broken(const Constraint& constraint) {
    spend(kStepsPerRule + std::ssize(constraint.inputs));
    const Node& node = problem_.graph.node(constraint.node);
    const Operator* row = problem_.symbolic.rows[node.id];
    if (row == nullptr) return false;
    try {
      const std::vector<Fact> facts = inputs_so_far(constraint);
      std::vector<const Fact*> inputs;
      inputs.reserve(facts.size());
      for (size_t i = 0; i < facts.size(); ++i) inputs.push_back(node.has_input(i) ? &facts[i] : nullptr);
      std::vector<Fact> outputs(node.outputs.size());
      OpContext context(node, inputs, outputs);
      infer_outputs(*row, context);
      return problem_.heeds_demands && !meets_demands(context, outputs.empty() ? Fact{} : outputs.front());
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      return error.kind() != ErrorKind::kUnsupported;
    }
  }

  const Constraint* broken_by(size_t unknown) {
    const auto& constraints = constraints_on_[unknown];
    const auto broken = std::ranges::find_if(constraints, [&](const Constraint* each) { return is_broken(*each); });
    return broken != constraints.end() ? *broken : nullptr;
  }

  std::vector<int64_t> candidates_for(size_t unknown) {
    SizeCandidates candidates(unknowns_[unknown]);
    for (const Constraint* constraint : constraints_on_[unknown]) {
      if (!spend(kStepsPerRule)) break;
      spend(candidates.consider(problem_.graph.node(constraint->node), inputs_so_far(*constraint)));
    }
    std::vector<int64_t> ordered = candidates.in_order(strategy_.scans);
    spend(std::ssize(ordered));
    return ordered;
  }

  // At a dead end, `culprits` are the unknowns of which one has to change: none, when the time is up.
  Outcome settle(size_t depth, Culprits& culprits) {
    culprits.clear();
    if (depth == order_.size()) return try_on_the_model(culprits);
    const size_t unknown = order_[depth];
    std::vector<int64_t> candidates{values_[unknown]};
    for (size_t next = 0; next < candidates.size(); ++next) {
      if (next > 0 && candidates[next] == candidates.front()) continue;
      values_[unknown] = candidates[next];
      settled_[unknown] = true;
      Culprits cause;
      if (const Constraint* broken = broken_by(unknown)) {
        cause.insert(broken->unknowns.begin(), broken->unknowns.end());
      } else if (const Outcome outcome = settle(depth + 1, cause); outcome != Outcome::kDeadEnd) {
        return outcome;
      }
      settled_[unknown] = false;
      if (!spend(1)) cause.clear();
      if (!cause.contains(unknown)) {
        culprits = std::move(cause);
        break;
      }
      culprits.merge(cause);
      if (next == 0) std::ranges::copy(candidates_for(unknown), std::back_inserter(candidates));
    }
    settled_[unknown] = false;
    values_[unknown] = candidates.front();
    return Outcome::kDeadEnd;
  }

  int64_t value_of(size_t unknown) const {
    if (!stand_ins_[unknown]) return values_[unknown];
    const Dim value = stand_ins_[unknown]->substitute([&](auto name) { return settled_value(name); });
    return std::max<int64_t>(value.constant().value_or(values_[unknown]), 0);
  }

  std::optional<NodeId> objection() {
    check_interrupt();
    Assignment changes;
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      if (const int64_t value = value_of(i); value != unknowns_[i].start) changes[unknowns_[i].name] = value;
    }
    return changes.empty() ? problem_.objector : problem_.objection(changes);
  }

  Outcome try_on_the_model(Culprits& culprits) {
    // A constraint without unknowns has not been judged on the way here.
    const auto is_hopeless = [&](const Constraint& each) { return each.unknowns.empty() && is_broken(each); };
    if (std::ranges::any_of(constraints_, is_hopeless) || !spend(inference_steps_)) return Outcome::kDeadEnd;
    const std::optional<NodeId> node = objection();
    if (!node) return Outcome::kSolved;
    if (*node == kAbsent) {
      culprits.insert(order_.begin(), order_.end());
      return Outcome::kDeadEnd;
    }
    const size_t known = std::ranges::find(objectors_, *node, &Objector::node) - objectors_.begin();
    if (known == objectors_.size()) {
      objectors_.push_back({*node});
    } else if (!std::exchange(objectors_[known].opaque, true)) {
      constraints_[known] = constraint_of(objectors_[known]);
    } else {
      culprits.insert(constraints_[known].unknowns.begin(), constraints_[known].unknowns.end());
      return Outcome::kDeadEnd;
    }
    return Outcome::kLearned;
  }

  // An image's width, say, need not follow its height.
  void undo_needless_changes() {
    std::vector<int64_t> solution(values_.size());
    for (size_t i = 0; i < solution.size(); ++i) solution[i] = value_of(i);
    values_ = std::move(solution);
    steps_kept_ = 0;
    adopt({false, strategy_.follows_formulas, false});
    plan();
    settled_.assign(unknowns_.size(), true);
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      if (stand_ins_[i] || values_[i] == unknowns_[i].start) continue;
      const int64_t solved = std::exchange(values_[i], unknowns_[i].start);
      if (broken_by(i) != nullptr || !spend(inference_steps_) || objection()) values_[i] = solved;
    }
  }

  const SearchProblem& problem_;
  std::span<const Unknown> unknowns_;
  std::unordered_map<std::string_view, size_t> index_;
  int64_t inference_steps_;
  int64_t steps_left_;
  int64_t steps_kept_ = 0;  // for the strategies still to come
  std::vector<Objector> objectors_;

  Strategy strategy_{};
  std::vector<std::optional<Dim>> stand_ins_;  // for the unknowns that follow others
  std::vector<Constraint> constraints_;        // of each objector
  std::vector<std::vector<const Constraint*>> constraints_on_;
  std::vector<size_t> order_;
  std::vector<int64_t> values_;
  std::vector<bool> settled_;
};

}  // namespace

bool search_sizes(const SearchProblem& problem) {
  if (problem.objector == kAbsent || problem.unknowns.empty()) return false;
  try {
    return Search(problem).run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    return false;  // a formula overflows, or divides by zero
  }
}

}  // namespace onnxscope
