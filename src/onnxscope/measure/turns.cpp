#include "onnxscope/measure/turns.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "onnxscope/base/os/usage.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/machine/load.h"
#include "onnxscope/measure/failure.h"
#include "onnxscope/measure/run_budget.h"

namespace onnxscope {
namespace {

constexpr RunBudget kTurnBudget{30e3, 1, 1000};
constexpr double kWorthALeadInUs = 100e3;
constexpr size_t kFewestRounds = 3, kEnoughRounds = 12;
constexpr double kNarrowMargin = 0.01;
constexpr double kMarginBetweenSessions = 0.045;  // of one pair; docs/benchmarks.md shows how well it holds

// A lead-in run wakes the threads and refills the caches, and tells how many runs fit a turn.
Turn play(const Player& player) {
  double run_us = player.turns.empty() ? 0 : player.turns.back().median_us;
  if (run_us < kWorthALeadInUs) {
    const double lead_in_us = player.session->time(*player.inputs, 1).front();
    if (player.turns.empty()) run_us = lead_in_us;
  }
  const ContentionMeter meter(player.session->process());
  const std::vector<double> times = player.session->time(*player.inputs, kTurnBudget.runs_of(run_us));
  const bool disturbed = sign_of_load(meter.read(), player.threads).has_value();
  player.session->rest();
  return {median(times), std::ssize(times), disturbed};
}

struct PairedTurns {
  std::vector<double> own_us, log_ratios;
  int64_t runs = 0;
};

PairedTurns pair_turns(const Player& player, const Player& first, bool with_disturbed) {
  PairedTurns paired;
  for (size_t round = 0; round < player.turns.size(); ++round) {
    const Turn &own = player.turns[round], &other = first.failure ? own : first.turns[round];
    if (!with_disturbed && (own.disturbed || other.disturbed)) continue;
    paired.own_us.push_back(own.median_us);
    paired.log_ratios.push_back(std::log(other.median_us / own.median_us));
    paired.runs += own.runs;
  }
  return paired;
}

double with_session_margin(double margin, const Player& player) {
  return std::hypot(margin, kMarginBetweenSessions / std::sqrt(player.sittings));
}

enum class Progress { kUndecided, kWide, kNarrow };

Progress progress_of(const Player& player, const Player& first, std::optional<double> threshold) {
  if (player.failure) return Progress::kNarrow;
  const Standing standing = standing_of(player, first);
  if (!standing.log_speedup || &player == &first) return Progress::kNarrow;
  const auto [centre, margin] = *standing.log_speedup;
  if (!margin) return Progress::kWide;
  if (!standing.rests_on_disturbed_turns && margin <= with_session_margin(kNarrowMargin, player))
    return Progress::kNarrow;
  const bool in_doubt =
      threshold && (standing.rests_on_disturbed_turns || std::abs(centre + std::log1p(*threshold)) < margin);
  return in_doubt ? Progress::kUndecided : Progress::kWide;
}

void play_sitting(std::span<Player> players, const TurnPlan& plan, bool is_last, FunctionRef<void()> announce) {
  std::vector<Player*> order;
  for (Player& player : players) order.push_back(&player);
  std::minstd_rand random(std::random_device{}());
  const double share_s = plan.seconds / plan.sittings,
               patient_s = share_s + (is_last ? plan.patient_seconds - plan.seconds : 0);
  const int64_t start_ns = now_ns();
  for (size_t rounds = 1;; ++rounds) {
    announce();
    std::ranges::shuffle(order, random);
    for (Player* player : order) {
      if (!player->failure) player->failure = failure_of([&] { player->turns.push_back(play(*player)); });
    }
    if (plan.is_settled != nullptr && rounds > kFewestRounds && plan.is_settled(players)) return;
    Progress least = Progress::kNarrow;
    for (const Player& player : players) least = std::min(least, progress_of(player, players.front(), plan.threshold));
    const bool time_is_up =
        static_cast<double>(now_ns() - start_ns) / 1e9 > (least == Progress::kUndecided ? patient_s : share_s);
    if (rounds * plan.sittings >= (time_is_up ? kFewestRounds : kEnoughRounds) &&
        (time_is_up || least == Progress::kNarrow))
      return;
  }
}

}  // namespace

Standing standing_of(const Player& player, const Player& first) {
  PairedTurns paired = pair_turns(player, first, false);
  const bool too_few = paired.own_us.size() < std::min(kEnoughRounds, (player.turns.size() + 1) / 2);
  if (too_few) paired = pair_turns(player, first, true);
  Standing standing{.median_us = median(paired.own_us), .runs = paired.runs, .rests_on_disturbed_turns = too_few};
  if (first.failure) return standing;
  Interval& interval = standing.log_speedup.emplace(trimmed_mean(paired.log_ratios));
  if (interval.margin && &player != &first) interval.margin = with_session_margin(*interval.margin, player);
  return standing;
}

void report_standing(Report::Candidate& row, const Standing& standing) {
  row.runs = standing.runs;
  row.median_us = standing.median_us;
  if (!standing.log_speedup) return;
  const auto [centre, margin] = *standing.log_speedup;
  row.speedup = std::exp(centre);
  row.verdict = ChangeVerdict::kNoise;
  if (!margin) return;
  row.speedup_low = std::exp(centre - *margin);
  row.speedup_high = std::exp(centre + *margin);
  row.verdict = verdict_on_ratio(1 / *row.speedup_high, 1 / *row.speedup_low);
}

void take_turns(std::span<Player> players, const TurnPlan& plan, FunctionRef<Session*(size_t position)> renew,
                FunctionRef<void(int64_t round)> announce) {
  int64_t round = 0;
  for (int sitting = 1; sitting <= plan.sittings; ++sitting) {
    for (size_t position = 0; sitting > 1 && position < players.size(); ++position) {
      Player& player = players[position];
      if (!player.failure) player.failure = failure_of([&] { player.session = renew(position); });
      player.sittings = sitting;
    }
    play_sitting(players, plan, sitting == plan.sittings, [&] { announce(++round); });
  }
}

}  // namespace onnxscope
