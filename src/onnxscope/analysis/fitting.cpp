#include "onnxscope/analysis/fitting.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "onnxscope/analysis/assumptions.h"
#include "onnxscope/analysis/demands.h"
#include "onnxscope/analysis/made_up_inputs.h"
#include "onnxscope/analysis/size_search.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

// An integer input of at most this many elements is a setting, which may decide shapes and branches.
constexpr int64_t kSettingElements = 8;
constexpr int64_t kRehearsedElements = 4096;

bool holds_few_integers(const Fact& fact, int64_t most) {
  return !fact.constant && !fact.container && fact.elements().constant().value_or(INT64_MAX) <= most &&
         (is_integer(fact.type) || fact.type == DataType::kBool);
}

bool is_short_list(const Fact& fact) { return holds_few_integers(fact, kSettingElements) && fact.shape->size() <= 1; }

std::string element_name(std::string_view input, int64_t index) { return fmt::format("{}[{}]", input, index); }

Assignment sizes_of(const Inputs& inputs) {
  Assignment sizes;
  for (const InputDimension& dimension : inputs.dimensions) sizes[dimension.name] = dimension.value;
  return sizes;
}

// With what onnxscope chose, since that may be the cause.
Error with_assumptions(const Error& error, const Inputs& inputs) {
  std::string message = error.what();
  for (const Warning& warning : inputs.warnings) {
    if (warning.kind.starts_with("assumed-")) message += ". onnxscope " + warning.message;
  }
  return message == error.what() ? error : Error(error.kind(), message);
}

class Fitter {
 public:
  Fitter(const Graph& graph, const InputOptions& options, const OperatorTable& operators)
      : graph_(graph), options_(options), operators_(operators) {}

  Fit for_analysis() {
    if (std::optional<Fit> fit = fit_from(bind_inputs(graph_, options_))) return std::move(*fit);
    return despite_contradiction();
  }

  Fit for_run() {
    Fit sized = for_analysis();
    const auto is_made_up = [](const auto& input) { return holds_few_integers(input.second, kRehearsedElements); };
    if (std::ranges::none_of(sized.inputs.concrete, is_made_up)) return sized;
    makes_up_values_ = true;
    if (strict_) {
      if (std::optional<Fit> fit = fit_with_values(sized.inputs)) return std::move(*fit);
      sized = despite_contradiction();
    }
    if (give_settings(sized, {})) sized.inference = infer_with(sized.inputs);
    return sized;
  }

 private:
  // A list whose length is open is more likely data, such as the length of each sequence, than a setting. So it is
  // taken for one only if nothing else helps.
  std::optional<Fit> fit_with_values(const Inputs& start) {
    std::optional<Fit> fit = fit_from(start);
    const size_t settings = setting_ids(start).size();
    if (!fit || fit->meets_demands) return fit;
    settings_may_be_open_ = true;
    if (setting_ids(start).size() == settings) return fit;
    std::optional<Fit> wider = fit_from(start);
    return wider && wider->meets_demands ? std::move(wider) : std::move(fit);
  }

  std::vector<ValueId> setting_ids(const Inputs& inputs) const {
    std::vector<ValueId> ids;
    for (const auto& [id, fact] : inputs.concrete) {
      if (is_short_list(fact) && (settings_may_be_open_ || is_short_list(inputs.symbolic.at(id)))) ids.push_back(id);
    }
    return ids;
  }

  // Demands are worth meeting, but not worth an error: the user's own sizes may rule them out.
  std::optional<Fit> fit_from(const Inputs& start) {
    best_.reset();
    first_error_.reset();
    heeds_demands_ = true;
    const std::optional<NodeId> objector = objection(start, {});
    if (!objector) return std::move(best_);
    const std::vector<Unknown> settings = settings_;
    if (try_customary_sizes(start) || search(start, settings, *objector) || best_) return std::move(best_);
    heeds_demands_ = false;
    search(start, settings, *objector);
    return std::move(best_);
  }

  bool try_customary_sizes(const Inputs& start) {
    std::vector<Assignment> tried{sizes_of(start)};
    for (int set = 0; set < kAssumptionSets; ++set) {
      Inputs inputs = bind_inputs(graph_, options_, set);
      if (std::ranges::count(tried, sizes_of(inputs)) > 0) continue;
      tried.push_back(sizes_of(inputs));
      if (!objection(std::move(inputs), {})) return true;
    }
    return false;
  }

  bool search(const Inputs& start, const std::vector<Unknown>& settings, NodeId objector) {
    std::vector<Unknown> unknowns = unknown_sizes(graph_, start);
    unknowns.insert(unknowns.end(), settings.begin(), settings.end());
    if (unknowns.empty()) return false;
    const Assignment sizes = sizes_of(start);
    const auto try_changes = [&](const Assignment& changes) -> std::optional<NodeId> {
      Assignment solved = changes;
      solved.insert(sizes.begin(), sizes.end());
      try {
        return objection(bind_solved_inputs(graph_, options_, solved), changes);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kLimit) throw;
        return kAbsent;  // these sizes are too large, or the user's values do not fill them
      }
    };
    const Inference symbolic = infer_in_terms_of(unknowns, start);
    return search_sizes({graph_, symbolic, unknowns, objector, heeds_demands_, try_changes});
  }

  Inference infer_in_terms_of(std::span<const Unknown> unknowns, const Inputs& start) const {
    NamedDims names = start.concrete_names;
    for (const Unknown& unknown : unknowns) names[unknown.name] = Dim::symbol(unknown.name, unknown.least);
    std::map<ValueId, Fact> facts;
    for (const auto& [id, declared] : start.symbolic) {
      const Fact& concrete = start.concrete.at(id);
      facts[id] = concrete.constant ? concrete : with_sizes(declared, names);
    }
    for (const ValueId id : makes_up_values_ ? setting_ids(start) : std::vector<ValueId>{}) {
      Fact& fact = facts[id] = start.concrete.at(id);
      Dims elements;
      for (int64_t i = 0; i < *fact.elements().constant(); ++i) {
        const auto symbol = names.find(element_name(graph_.value(id).name, i));
        elements.push_back(symbol != names.end() ? symbol->second : Dim::unknown());
      }
      fact.set_values(std::move(elements));
    }
    return infer(graph_, facts, {&operators_, std::move(names), false});
  }

  Inference infer_with(const Inputs& inputs, NodeId* objector = nullptr) const {
    return infer(graph_, inputs.concrete,
                 {.operators = &operators_, .names = inputs.concrete_names, .strict = strict_, .objector = objector});
  }

  // Keeps the inputs if they are the best so far.
  std::optional<NodeId> objection(Inputs inputs, const Assignment& changes) {
    Fit fit{std::move(inputs)};
    NodeId objector = kAbsent;
    settings_.clear();
    try {
      fit.inference = infer_with(fit.inputs, &objector);
      if (makes_up_values_ && give_settings(fit, changes)) fit.inference = infer_with(fit.inputs, &objector);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput) throw;
      if (!first_error_) first_error_ = with_assumptions(error, fit.inputs);
      return objector;
    }
    std::optional<NodeId> unmet;
    if (heeds_demands_ &&
        (!settings_.empty() || std::ranges::any_of(fit.inputs.dimensions, &InputDimension::assumed))) {
      unmet = first_unmet_demand(graph_, fit.inference);
      if (!unmet && makes_up_values_) unmet = rehearse(fit);
    }
    fit.meets_demands = heeds_demands_ && !unmet;
    if (!unmet || !best_) best_ = std::move(fit);
    return unmet;
  }

  // Returns whether the model has any.
  bool give_settings(Fit& fit, const Assignment& changes) {
    Inputs& inputs = fit.inputs;
    const std::vector<ValueId> ids = setting_ids(inputs);
    if (ids.empty()) return false;
    const InputMaker maker(graph_, inputs, fit.inference);
    std::vector<std::string> assumed;
    for (const ValueId id : ids) {
      const std::string_view input = graph_.value(id).name;
      const Tensor made = maker.make(id).tensor;
      std::vector<int64_t> values = made.to_ints();
      for (int64_t i = 0; i < std::ssize(values) && is_integer(made.type()); ++i) {
        std::string name = element_name(input, i);
        if (const auto changed = changes.find(name); changed != changes.end()) values[i] = changed->second;
        settings_.push_back({std::move(name), Unknown::Kind::kSetting, values[i], 0});
      }
      const Tensor value = Tensor::from_ints(values, made.shape(), made.type());
      inputs.concrete[id] = Fact::of(value);
      if (is_short_list(inputs.symbolic[id])) inputs.symbolic[id] = inputs.concrete[id];
      assumed.push_back(fmt::format("{}={}", input, fmt::join(value.to_ints(), ",")));
    }
    inputs.warnings.push_back(
        {"assumed-value", fmt::format("assumed {}. Give others with --value INPUT=VALUE", list_of(assumed))});
    return true;
  }

  // Folds the made-up integers through the graph. That finds what no range expresses, such as positions that are
  // counted from a mask and outgrow their table.
  std::optional<NodeId> rehearse(const Fit& fit) const {
    const InputMaker maker(graph_, fit.inputs, fit.inference);
    Inputs inputs = fit.inputs;
    for (auto& [id, fact] : inputs.concrete) {
      if (holds_few_integers(fact, kRehearsedElements)) fact = Fact::of(maker.make(id));
    }
    NodeId objector = kAbsent;
    try {
      return first_unmet_demand(graph_, infer_with(inputs, &objector));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      return error.kind() == ErrorKind::kBadInput ? std::optional(objector) : std::nullopt;
    }
  }

  // With private operators, a model is meant for a runtime whose rules we do not know, and its shapes are partly
  // guessed.
  Fit despite_contradiction() {
    if (std::ranges::all_of(graph_.nodes(), [&](const Node& node) { return operators_.find(node) != nullptr; }))
      throw Error(*first_error_);
    strict_ = false;
    Fit fit{bind_inputs(graph_, options_)};
    fit.inputs.warnings.push_back({"contradiction", first_error_->what()});
    fit.inference = infer_with(fit.inputs);
    return fit;
  }

  const Graph& graph_;
  const InputOptions& options_;
  const OperatorTable& operators_;
  bool strict_ = true;
  bool heeds_demands_ = true;
  bool makes_up_values_ = false;
  bool settings_may_be_open_ = false;
  std::vector<Unknown> settings_;  // as they were last made up
  std::optional<Fit> best_;        // the last that met every demand, or else the first that the shape rules accepted
  std::optional<Error> first_error_;
};

}  // namespace

Fit fit_inputs(const Graph& graph, const InputOptions& options, const OperatorTable& operators) {
  return Fitter(graph, options, operators).for_analysis();
}

Fit fit_inputs_for_run(const Graph& graph, const InputOptions& options, const OperatorTable& operators) {
  return Fitter(graph, options, operators).for_run();
}

}  // namespace onnxscope
