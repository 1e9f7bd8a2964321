#include "onnxscope/analysis/assumptions.h"

#include <algorithm>
#include <array>

#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

enum class AxisRole { kBatch, kChannels, kImageSide, kTokens, kPast, kTotal, kSamples };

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

}  // namespace

bool may_be_empty(std::string_view name) { return contains_any(lowercase(name), {"past", "cache"}); }

std::vector<InputDimension> assume_dimensions(std::span<const OpenAxis> axes, const NamedDims& given, int assumptions) {
  std::vector<InputDimension> dimensions;
  std::map<AxisRole, int64_t> first_size;
  for (const OpenAxis& open : axes) {
    if (const auto bound = given.find(open.name); bound != given.end()) {
      first_size.try_emplace(role_of(open), *bound->second.constant());
    }
  }
  for (const OpenAxis& open : axes) {
    const AxisRole role = role_of(open);
    const auto bound = given.find(open.name);
    // Inputs often have different names for the one batch or sequence.
    const int64_t usual = first_size.try_emplace(role, usual_size(role, assumptions)).first->second;
    dimensions.push_back({open.name, bound != given.end() ? *bound->second.constant() : usual, bound == given.end()});
  }

  // A size that follows from the others: an expression, or a mask that covers the past and the new tokens.
  const auto value_of = [&](std::string_view name) -> std::optional<Dim> {
    const auto found = std::ranges::find(dimensions, name, &InputDimension::name);
    return found != dimensions.end() ? std::optional<Dim>(found->value) : std::nullopt;
  };
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!dimensions[i].assumed) continue;
    const bool is_expression = contains_any(axes[i].name, {"+", "-", "*", "/"});
    const std::optional<Dim> stated = is_expression ? parse_dim(axes[i].name, value_of) : std::nullopt;
    const bool has_past = first_size.contains(AxisRole::kPast) && first_size.contains(AxisRole::kTokens);
    if (role_of(axes[i]) == AxisRole::kTotal && has_past && (!stated || axes[i].name.ends_with("+ 1"))) {
      dimensions[i].value = *(Dim(first_size[AxisRole::kPast]) + first_size[AxisRole::kTokens]).constant();
    } else if (stated && surely_at_least(*stated, 0)) {
      dimensions[i] = {axes[i].name, *stated->constant(), false};
    }
  }
  return dimensions;
}

}  // namespace onnxscope
