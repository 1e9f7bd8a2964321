#include "onnxscope/advice/tuning/recipe.h"

#include <algorithm>
#include <tuple>

namespace onnxscope {

bool Remedy::suits(const Engine& engine) const {
  const EngineHabits habits = engine.habits();
  switch (stage) {
    case Stage::kFusion: return habits.runs_onnxruntimes_operators;
    case Stage::kSignedness: return habits.wants_unsigned_activations;
    case Stage::kQuantization:
      return std::get<Quantization>(action).kind == Quantization::Kind::kStatic ? habits.computes_qdq_in_integers
                                                                                : habits.runs_onnxruntimes_operators;
    case Stage::kTweak: return std::ranges::count(habits.tweaks, name, &Tweak::name) > 0;
    default: return true;
  }
}

Recipe Recipe::with(const Remedy& remedy) const {
  const auto covers = [](const Remedy& a, const Remedy& b) { return std::ranges::count(a.includes, b.name) > 0; };
  if (std::ranges::any_of(remedies, [&](const Remedy& held) { return covers(held, remedy); })) return *this;
  Recipe recipe = *this;
  std::erase_if(recipe.remedies, [&](const Remedy& held) {
    return covers(remedy, held) ||
           (remedy.stage == Remedy::Stage::kTweak ? held.name == remedy.name : held.stage == remedy.stage);
  });
  recipe.remedies.push_back(remedy);
  std::ranges::sort(recipe.remedies, {}, [](const Remedy& held) { return std::tie(held.stage, held.name); });
  return recipe;
}

Recipe Recipe::without(std::string_view name) const {
  Recipe recipe = *this;
  std::erase_if(recipe.remedies, [&](const Remedy& held) { return held.name == name; });
  return recipe;
}

std::span<const Remedy> Recipe::of_model() const {
  return {remedies.begin(), std::ranges::partition_point(remedies, &Remedy::changes_model)};
}

const Remedy* Recipe::at(Remedy::Stage stage) const {
  const auto found = std::ranges::find(remedies, stage, &Remedy::stage);
  return found != remedies.end() ? &*found : nullptr;
}

SessionSettings Recipe::applied_to(SessionSettings settings) const {
  for (const Remedy& remedy : remedies) {
    if (const auto* threads = std::get_if<Remedy::Threads>(&remedy.action)) settings.threads = threads->count;
    if (const auto* tweak = std::get_if<const Tweak*>(&remedy.action)) (*tweak)->apply(settings);
    const auto* quantization = std::get_if<Quantization>(&remedy.action);
    const bool has_float_islands = quantization != nullptr && quantization->kind == Quantization::Kind::kStatic &&
                                   !quantization->kept_in_float.empty();
    if (const auto keep = engine->habits().keep_from_quantizing; has_float_islands && keep != nullptr) keep(settings);
  }
  return settings;
}

}  // namespace onnxscope
