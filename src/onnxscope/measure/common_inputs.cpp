#include "onnxscope/measure/common_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

namespace onnxscope {
namespace {

bool has_input(const Graph& graph, const std::string& name) {
  const auto is_named = [&](ValueId id) { return graph.value(id).name == name; };
  return std::ranges::any_of(graph.main().inputs, is_named) || std::ranges::any_of(graph.main().defaulted, is_named);
}

bool has_dimension(const Graph& graph, const std::string& name) {
  return declared_inputs(graph).symbolic_names.contains(name);
}

}  // namespace

CommonInputs::CommonInputs(std::vector<Model> models, InputOptions given, std::span<const InputSample> data)
    : models_(std::move(models)), given_(std::move(given)), data_(data) {
  if (data_.empty()) adopt_fixed_sizes();
  of_first_.push_back(workload(0).inputs);
  for (size_t sample = 1; sample < data_.size(); ++sample) of_first_.push_back(values_for(0, options_for(0, sample)));
}

const Workload& CommonInputs::workload(size_t model) {
  if (!workloads_.contains(model))
    workloads_.emplace(model, prepare_workload(models_[model].graph, options_for(model, 0), *models_[model].operators));
  return workloads_.at(model);
}

NamedValues CommonInputs::values(size_t model, size_t sample) {
  if (sample == 0) return workload(model).inputs;
  return model == 0 ? of_first_[sample] : values_for(model, options_for(model, sample));
}

// A name that no model has goes to the first, which will complain of it.
InputOptions CommonInputs::given_to(size_t model) const {
  InputOptions options = given_;
  const auto keep_own = [&](auto& entries, bool (*has)(const Graph&, const std::string&)) {
    std::erase_if(entries, [&](const auto& entry) {
      const auto has_it = [&](const Model& each) { return has(*each.graph, entry.first); };
      return !has_it(models_[model]) && (model > 0 || std::ranges::any_of(models_, has_it));
    });
  };
  keep_own(options.dims, has_dimension);
  keep_own(options.shapes, has_input);
  keep_own(options.values, has_input);
  return options;
}

InputOptions CommonInputs::options_for(size_t model, size_t sample) {
  const Graph& graph = *models_[model].graph;
  InputOptions options = given_to(model);
  if (model > 0) pass_on(of_first_[sample], graph, options);
  if (data_.empty()) return options;
  // Another model takes from the data only what the first had no use for, and says nothing of the rest.
  InputSample offered = data_[sample];
  std::erase_if(offered.inputs, [&](const auto& input) {
    const auto takes_it = [&](const Model& each) { return has_input(*each.graph, input.first); };
    return !takes_it(models_[model]) && (model > 0 || std::ranges::any_of(models_, takes_it));
  });
  if (model > 0 && offered.inputs.empty()) {
    for (const auto& [name, tensor] : options.values) offered.inputs.emplace_back(name, tensor);
  }
  std::vector<Warning> warnings;
  options = with_sample(std::move(options), offered, graph, warnings);
  for (const Warning& warning : warnings) warn(warning);
  return options;
}

// An initializer that is listed as an input counts where the other model must be given that input.
void CommonInputs::pass_on(NamedValues of_first, const Graph& graph, InputOptions& options) {
  const Graph& first = *models_[0].graph;
  std::vector<std::string> offered = names_of(first, first.main().inputs), own = names_of(graph, graph.main().inputs);
  for (const ValueId id : first.main().defaulted) {
    const Value& value = first.value(id);
    if (value.initializer == nullptr || std::ranges::count(own, value.name) == 0) continue;
    of_first.try_emplace(offered.emplace_back(value.name), Tensor::from_proto(*value.initializer));
  }
  for (const std::string& name : names_of(graph, graph.main().defaulted)) {
    if (of_first.contains(name)) own.push_back(name);
  }
  // Sequences and optionals are made up alike for each.
  std::set<std::string_view> containers;
  for (const auto& [id, fact] : declared_inputs(graph).symbolic) {
    if (fact.container) containers.insert(graph.value(id).name);
  }
  const std::vector<std::string> sources = counterparts_among(offered, own);
  for (size_t i = 0; i < own.size(); ++i) {
    const auto source = of_first.find(of_first.contains(own[i]) ? own[i] : sources[i]);
    if (source == of_first.end() && data_.empty() && !options.values.contains(own[i]))
      warn({"own-input", fmt::format("the reference has no input '{}', so its values are made up apart", own[i])});
    if (source == of_first.end() || source->second.kind != Datum::Kind::kTensor || containers.contains(own[i]))
      continue;
    options.values[own[i]] = source->second.tensor;
    if (source->first != own[i])
      warn({"matched-by-position",
            fmt::format("the input '{}' is taken to be the reference's '{}'", own[i], source->first)});
  }
}

bool CommonInputs::overrides_initializers(size_t model) {
  const Graph& graph = *models_[model].graph;
  const std::vector<std::string> defaulted = names_of(graph, graph.main().defaulted);
  const auto overrides = [&](const InputSample& sample) {
    return std::ranges::any_of(sample.inputs,
                               [&](const auto& input) { return std::ranges::count(defaulted, input.first) > 0; });
  };
  return workload(model).overrides_initializers() || std::ranges::any_of(data_, overrides);
}

// Making up a value takes an analysis, which most samples can do without.
NamedValues CommonInputs::values_for(size_t model, const InputOptions& options) const {
  const auto& [graph, operators] = models_[model];
  NamedValues values;
  for (const auto& [id, fact] : bind_inputs(*graph, options).concrete) {
    if (!fact.constant) return prepare_workload(graph, options, *operators).inputs;
    values.emplace(graph->value(id).name, fact.constant->aligned());
  }
  return values;
}

void CommonInputs::adopt_fixed_sizes() {
  const Graph& first = *models_[0].graph;
  const std::vector<std::string> names = names_of(first, first.main().inputs);
  const Inputs open = declared_inputs(first);
  const Inputs bound = bind_inputs(first, given_to(0));
  std::set<std::string> assumed;
  for (const InputDimension& dimension : bound.dimensions) {
    if (dimension.assumed) assumed.insert(dimension.name);
  }
  for (const Model& other : std::span(models_).subspan(1)) {
    const Inputs declared = declared_inputs(*other.graph);
    std::map<std::string_view, const Fact*> facts;
    for (const auto& [id, fact] : declared.symbolic) facts[other.graph->value(id).name] = &fact;
    const std::vector<std::string> counterparts =
        counterparts_among(names_of(*other.graph, other.graph->main().inputs), names);
    for (size_t i = 0; i < names.size(); ++i) {
      if (counterparts[i].empty()) continue;
      const std::optional<Dims>&own = open.symbolic.at(first.main().inputs[i]).shape,
            &fixed = facts[counterparts[i]]->shape;
      for (size_t axis = 0; own && fixed && own->size() == fixed->size() && axis < own->size(); ++axis) {
        const std::string name = (*own)[axis].text();
        const auto given = given_.dims.find((*fixed)[axis].text());
        const std::optional<int64_t> size = given != given_.dims.end() ? given->second : (*fixed)[axis].constant();
        if (assumed.contains(name) && size) given_.dims.try_emplace(name, *size);
      }
    }
  }
}

void CommonInputs::warn(const Warning& warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
}

std::vector<std::string> counterparts_among(std::span<const std::string> offered, std::span<const std::string> wanted) {
  const std::set<std::string_view> on_offer(offered.begin(), offered.end()), asked_for(wanted.begin(), wanted.end());
  std::vector<std::string> spare, counterparts;
  std::ranges::copy_if(offered, std::back_inserter(spare),
                       [&](const std::string& name) { return !asked_for.contains(name); });
  const bool pair_off = std::ssize(spare) == std::ranges::count_if(wanted, [&](const std::string& name) {
                          return !on_offer.contains(name);
                        });
  for (auto next = spare.begin(); const std::string& name : wanted)
    counterparts.push_back(on_offer.contains(name) ? name : pair_off ? *next++ : "");
  return counterparts;
}

std::vector<std::string> names_of(const Graph& graph, std::span<const ValueId> values) {
  std::vector<std::string> names;
  for (const ValueId id : values) names.emplace_back(graph.value(id).name);
  return names;
}

}  // namespace onnxscope
