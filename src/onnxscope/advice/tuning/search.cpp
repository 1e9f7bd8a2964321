#include "onnxscope/advice/tuning/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "onnxscope/advice/tuning/float_layers.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

double speedup_of(const Trial& trial) { return trial.row.speedup.value_or(0); }

bool is_quantized(const Trial& trial) { return trial.recipe.at(Remedy::Stage::kQuantization) != nullptr; }

// By their intervals against the original, which spares a race.
bool is_plainly_faster(const Trial& a, const Trial& b) {
  return a.row.speedup_low && b.row.speedup_high && *a.row.speedup_low > *b.row.speedup_high;
}

}  // namespace

Search::Search(Bench& bench, const Engines& engines, std::vector<Remedy> remedies)
    : bench_(bench), remedies_(std::move(remedies)), leader_(&bench.original()) {
  for (const std::shared_ptr<const Engine>& engine : engines) lines_.push_back({engine});
  lines_.front().best = leader_;
}

void Search::run() {
  for (Line& line : std::span(lines_).subspan(1)) challenge(line, {line.engine});
  try_each_remedy();
  for (const auto& [line, quantizer] : later_quantizers_) {
    if (is_open(*line)) challenge(*line, line->best->recipe.with(*quantizer));
  }
  try_losers_again();
  leave_out_idlers();
}

// The first engine's line is the user's own. No remedy is likely to lift another from so far behind.
bool Search::is_open(const Line& line) const {
  constexpr double kHopeless = 0.5;
  return &line == lines_.data() || line.best == nullptr || speedup_of(*line.best) >= kHopeless * speedup_of(*leader_);
}

// One that is too inexact is timed all the same if it is quantised, to tell whether it is worth mending.
void Search::challenge(Line& line, const Recipe& recipe) {
  Trial& trial = bench_.enter(recipe);
  Trial& rival = line.best != nullptr ? *line.best : bench_.original();
  const bool was_beaten = trial.row.outcome == TrialOutcome::kBeaten;
  if (&trial == &rival || &trial == &bench_.original() || was_beaten || !trial.runs() ||
      (!trial.qualifies && !is_quantized(trial)) || !raced_.emplace(&trial, &rival).second)
    return;
  const bool wins = bench_.outruns(trial, rival);
  if (trial.qualifies) {
    const bool gains = wins && trial.row.verdict == ChangeVerdict::kBetter;
    trial.row.outcome = gains ? TrialOutcome::kBeaten : TrialOutcome::kNoGain;
    if (!wins && line.best != nullptr) return;
    line.best = &trial;
    if (&rival == leader_ ? wins : takes_the_lead(line)) leader_ = &trial;
  } else if (trial.runs() && wins && speedup_of(trial) > speedup_of(*leader_)) {
    keep_layers_in_float(line, trial);
  }
}

// Changing the engine is a remedy too, and must pay: so the first engine's line wins a draw.
bool Search::takes_the_lead(const Line& line) {
  if (is_plainly_faster(*line.best, *leader_)) return true;
  if (leader_ == &bench_.original() || is_plainly_faster(*leader_, *line.best)) return false;
  return &line == lines_.data() ? !bench_.outruns(*leader_, *line.best) : bench_.outruns(*line.best, *leader_);
}

// An engine that refuses the model as it is may take it once it is simplified.
void Search::try_each_remedy() {
  for (const Remedy& remedy : remedies_) {
    for (Line& line : lines_) {
      if (!is_open(line) || !remedy.suits(*line.engine)) continue;
      if (line.best == nullptr) {
        if (remedy.stage == Remedy::Stage::kRewrite) challenge(line, Recipe{line.engine}.with(remedy));
      } else if (remedy.stage == Remedy::Stage::kQuantization && std::exchange(line.has_met_a_quantizer, true)) {
        later_quantizers_.emplace_back(&line, &remedy);
      } else {
        challenge(line, line.best->recipe.with(remedy));
      }
    }
  }
}

void Search::keep_layers_in_float(Line& line, const Trial& inexact) {
  constexpr int kMostTries = 5;
  FloatLayers layers(bench_.layer_costs(inexact), inexact.worst_error.value_or(INFINITY), bench_.allowed_error());
  for (int tries = 0; tries < kMostTries && layers.next(); ++tries) {
    const size_t count = *layers.next();
    Remedy remedy = *inexact.recipe.at(Remedy::Stage::kQuantization);
    std::get<Quantization>(remedy.action).kept_in_float = layers.nodes_of(count);
    remedy.effect += fmt::format(", and keeps {} in float", counted(static_cast<int64_t>(count), "layer"));
    remedy.label = fmt::format("{} ({} in float)", remedy.name, count);
    Trial& trial = bench_.enter(inexact.recipe.with(remedy));
    if (!trial.runs()) return;
    layers.note(count, trial.worst_error.value_or(INFINITY));
    if (trial.qualifies) challenge(line, trial.recipe);
  }
}

// Quantisers are dear, and do not hinge on what else is done.
void Search::try_losers_again() {
  for (const Remedy& remedy : remedies_) {
    Line& line = leading_line();
    const bool has_its_place = remedy.stage != Remedy::Stage::kTweak && line.best->recipe.at(remedy.stage) != nullptr;
    const bool is_dear =
        remedy.stage == Remedy::Stage::kQuantization || (remedy.changes_model() && is_quantized(*leader_));
    if (!has_its_place && !is_dear && remedy.suits(*line.engine)) challenge(line, line.best->recipe.with(remedy));
  }
}

// The last remedy to join has just won such a race.
void Search::leave_out_idlers() {
  Line& line = leading_line();
  for (const Remedy& remedy : std::vector(leader_->recipe.remedies)) {
    Trial& plainer = bench_.enter(leader_->recipe.without(remedy.name));
    if (&plainer == leader_ || !plainer.qualifies || raced_.contains({leader_, &plainer})) continue;
    if (is_plainly_faster(*leader_, plainer) || bench_.outruns(*leader_, plainer)) {
      if (plainer.row.outcome == TrialOutcome::kUntimed) plainer.row.outcome = TrialOutcome::kBeaten;
    } else if (plainer.qualifies) {
      leader_->row.outcome = TrialOutcome::kNoGain;
      leader_ = line.best = &plainer;
    }
  }
}

Search::Line& Search::leading_line() { return *std::ranges::find(lines_, leader_->recipe.engine, &Line::engine); }

}  // namespace onnxscope
