#include "onnxscope/analysis/assumptions.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

enum class AxisRole { kBatch, kChannels, kImageSide, kTokens, kPast, kTotal, kSamples };

// Where a dimension first occurs.
struct OpenAxis {
  std::string name;
  std::string_view input;
  DataType type;
  size_t axis, rank;
};

std::vector<OpenAxis> open_axes(const Graph& graph, const Inputs& inputs) {
  std::vector<OpenAxis> axes;
  std::unordered_set<std::string> seen;
  for (const auto& [id, input] : inputs.symbolic) {
    const Fact& fact = input.container ? input.container->element : input;
    for (size_t axis = 0; fact.shape && axis < fact.shape->size(); ++axis) {
      const Dim& dim = (*fact.shape)[axis];
      if (dim.is_constant() || dim.is_unknown() || !seen.insert(dim.text()).second) continue;
      axes.push_back({dim.text(), graph.value(id).name, fact.type, axis, fact.shape->size()});
    }
  }
  return axes;
}

bool may_be_empty(std::string_view name) { return contains_any(lowercase(name), {"past", "cache"}); }

AxisRole role_of(const OpenAxis& open) {
  const std::string name = lowercase(open.name);
  if (contains_any(name, {"batch"}) && !contains_any(name, {"seq", "len"})) return AxisRole::kBatch;
  if (contains_any(name, {"total", "+"}) && contains_any(open.input, {"mask"})) return AxisRole::kTotal;
  if (may_be_empty(name) && !contains_any(name, {"+"}) && open.axis > 0) return AxisRole::kPast;
  if (contains_any(name, {"height", "width"})) return AxisRole::kImageSide;
  if (contains_any(name, {"channel"})) return AxisRole::kChannels;
  if (contains_any(name, {"seq", "token", "len"}) && !(open.rank == 2 && is_floating(open.type)))
    return AxisRole::kTokens;
  if (open.axis == 0 || contains_any(open.input, {"state"})) return AxisRole::kBatch;
  if (open.rank == 4) return open.axis == 1 && !name.starts_with('h') ? AxisRole::kChannels : AxisRole::kImageSide;
  return open.rank == 2 && is_floating(open.type) ? AxisRole::kSamples : AxisRole::kTokens;
}

int64_t usual_size(AxisRole role, int assumptions) {
  using Sizes = std::array<int64_t, kAssumptionSets>;
  switch (role) {
    case AxisRole::kChannels: return Sizes{3, 3, 1, 1}[assumptions];
    case AxisRole::kImageSide: return Sizes{224, 256, 224, 512}[assumptions];
    case AxisRole::kTokens:
    case AxisRole::kTotal: return Sizes{128, 16, 1, 512}[assumptions];
    case AxisRole::kPast: return Sizes{128, 16, 16, 0}[assumptions];
    case AxisRole::kSamples: return Sizes{512, 16000, 576, 1}[assumptions];
    case AxisRole::kBatch: break;
  }
  return 1;
}

// The sizes of the open axes, as numbers or as symbols, and those among them that follow from others.
class RelatedSizes {
 public:
  struct Relation {
    Dim size;
    bool stated;  // by the name itself, as in "past + seq"
  };

  // Inputs often have different names for the one batch or sequence, so the first size in a role speaks for the others.
  const Dim& first_in_role(AxisRole role, const Dim& size) { return first_.try_emplace(role, size).first->second; }
  void set(const std::string& name, const Dim& size) { sizes_[name] = size; }

  // For an expression, or a mask that covers the past and the new tokens.
  std::optional<Relation> relation_of(const OpenAxis& open) const {
    const auto value_of = [&](std::string_view name) {
      const auto found = sizes_.find(std::string(name));
      return found != sizes_.end() ? std::optional(found->second) : std::nullopt;
    };
    const bool is_expression = contains_any(open.name, {"+", "-", "*", "/"});
    const std::optional<Dim> stated = is_expression ? parse_dim(open.name, value_of) : std::nullopt;
    const bool has_past = first_.contains(AxisRole::kPast) && first_.contains(AxisRole::kTokens);
    if (role_of(open) == AxisRole::kTotal && has_past && (!stated || open.name.ends_with("+ 1"))) {
      return {{first_.at(AxisRole::kPast) + first_.at(AxisRole::kTokens), false}};
    }
    if (!stated || stated->is_unknown() || surely_less(*stated, 0)) return std::nullopt;
    return {{*stated, true}};
  }

 private:
  std::map<AxisRole, Dim> first_;
  std::unordered_map<std::string, Dim> sizes_;
};

Unknown unknown_of(const OpenAxis& open, int64_t start) {
  const AxisRole role = role_of(open);
  const Unknown::Kind kind = role == AxisRole::kBatch       ? Unknown::Kind::kBatch
                             : role == AxisRole::kImageSide ? Unknown::Kind::kImageSide
                                                            : Unknown::Kind::kOtherSize;
  Unknown unknown{open.name, kind, start, may_be_empty(open.name) ? 0 : 1};
  for (int set = 0; set < kAssumptionSets; ++set) unknown.customary.push_back(usual_size(role, set));
  return unknown;
}

}  // namespace

Dim input_symbol(std::string_view name) { return Dim::symbol(name, may_be_empty(name) ? 0 : 1); }

std::vector<InputDimension> assume_dimensions(const Graph& graph, const Inputs& inputs, int assumptions) {
  const std::vector<OpenAxis> axes = open_axes(graph, inputs);
  const NamedDims& given = inputs.concrete_names;
  RelatedSizes sizes;
  for (const OpenAxis& open : axes) {
    if (const auto bound = given.find(open.name); bound != given.end())
      sizes.first_in_role(role_of(open), bound->second);
  }
  std::vector<InputDimension> dimensions;
  for (const OpenAxis& open : axes) {
    const AxisRole role = role_of(open);
    const auto bound = given.find(open.name);
    const Dim& size = bound != given.end() ? bound->second : sizes.first_in_role(role, usual_size(role, assumptions));
    sizes.set(open.name, size);
    dimensions.push_back({open.name, *size.constant(), bound == given.end()});
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto relation = dimensions[i].assumed ? sizes.relation_of(axes[i]) : std::nullopt;
    if (!relation) continue;
    sizes.set(axes[i].name, relation->size);
    dimensions[i] = {axes[i].name, *relation->size.constant(), !relation->stated};
  }
  return dimensions;
}

std::vector<Unknown> unknown_sizes(const Graph& graph, const Inputs& inputs) {
  const std::vector<OpenAxis> axes = open_axes(graph, inputs);
  const std::vector<InputDimension>& dimensions = inputs.dimensions;
  RelatedSizes sizes;
  for (const bool assumed : {false, true}) {
    for (size_t i = 0; i < axes.size(); ++i) {
      if (dimensions[i].assumed != assumed) continue;
      const Dim size = assumed ? input_symbol(axes[i].name) : dimensions[i].value;
      sizes.first_in_role(role_of(axes[i]), size);
      sizes.set(axes[i].name, size);
    }
  }
  const auto value_of = [&](std::string_view name) { return inputs.concrete_names.find(name)->second; };
  std::vector<Unknown> unknowns;
  int64_t shortfall = 0;  // of the past and the new tokens, from a mask that was given
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto relation = sizes.relation_of(axes[i]);
    const Dim gap = relation ? dimensions[i].value - relation->size.substitute(value_of) : Dim::unknown();
    // A size that its name states is not called assumed, but it moves with the sizes that are.
    if (dimensions[i].assumed || (gap == 0 && relation->stated && !relation->size.is_constant())) {
      unknowns.push_back(unknown_of(axes[i], dimensions[i].value));
      if (gap == 0) unknowns.back().formula = relation->size;
    } else if (role_of(axes[i]) == AxisRole::kTotal) {
      shortfall = gap.constant().value_or(0);
    }
  }
  for (Unknown& unknown : unknowns) {
    if (shortfall == 0 || !may_be_empty(unknown.name)) continue;
    unknown.customary.insert(unknown.customary.begin(), checked_add(unknown.start, shortfall));
  }
  return unknowns;
}

Fact with_sizes(Fact fact, const NamedDims& names) {
  if (fact.container) {
    Container container = *fact.container;
    container.element = with_sizes(container.element, names);
    return Fact::of(fact.kind, std::move(container));
  }
  for (size_t axis = 0; fact.shape && axis < fact.shape->size(); ++axis) {
    Dim& dim = (*fact.shape)[axis];
    const auto bound = dim.is_constant() ? names.end() : names.find(dim.text());
    if (bound != names.end()) dim = bound->second;
  }
  return fact;
}

ValueHint hint_from_name(std::string_view input, DataType type, size_t rank, int64_t sequence_length) {
  const std::string name = lowercase(input);
  if (type == DataType::kBool) return {contains_any(name, {"use_cache", "padding"}) ? 0 : 1};
  if (contains_any(name, {"mask"})) return {1};
  if (is_floating(type)) return rank == 0 || contains_any(name, {"scale", "speed"}) ? ValueHint{1} : ValueHint{};
  if (name == "sr" || contains_any(name, {"sample_rate", "sampling_rate"})) return {16000};
  if (contains_any(name, {"token_type", "segment", "past", "offset", "sid", "speaker"})) return {0};
  if (contains_any(name, {"indices", "index"})) return {.indexes = true};
  if (rank <= 1 && contains_any(name, {"len"})) return {static_cast<double>(sequence_length)};
  if (contains_any(name, {"size", "shape"})) return {224};
  return {.counts_up = contains_any(name, {"position"})};
}

}  // namespace onnxscope
