#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/interval.h"

namespace onnxscope {

// Two timings made at different moments differ by more than most changes to a model gain. So sessions take turns: in
// each round, every one of them runs for a short block, in shuffled order, while the others rest. What is judged is the
// ratio of two blocks of the same round, which the machine's slower and faster spells mostly cancel out of. A block
// during which other work held the session up is left out, as long as enough rounds are free of that.
//
// Two sessions of one model also differ, for as long as they live, by where their memory lies. No number of rounds
// shows that. So the rounds are played in several sittings, each with new sessions, and intervals allow for what
// remains.

struct Turn {
  double median_us = 0;
  int64_t runs = 0;
  bool disturbed = false;
};

struct Player {
  Session* session = nullptr;  // warm already
  const NamedValues* inputs = nullptr;
  int threads = 0;          // as in its settings
  std::vector<Turn> turns;  // one for each round, until it failed
  std::optional<Error> failure;
  int sittings = 1;
};

// A player's time, and the first player's over it.
struct Standing {
  double median_us = 0;
  int64_t runs = 0;
  std::optional<Interval> log_speedup;  // none where the first player has failed
  bool rests_on_disturbed_turns = false;
};

// The player must have had a turn.
Standing standing_of(const Player& player, const Player& first);

// Fills in the row's time, speed-up and verdict.
void report_standing(Report::Candidate& row, const Standing& standing);

struct TurnPlan {
  double seconds = 0;  // after which no further round starts, once there have been a few
  // A slowdown, as a fraction, that an interval should come to lie on one side of. It may take `patient_seconds` to get
  // there.
  std::optional<double> threshold;
  double patient_seconds = 0;
  int sittings = 1;
  bool (*is_settled)(std::span<const Player>) = nullptr;  // ends a sitting early
};

// Plays rounds until every interval is narrow, or the time is up. `renew` gives the player at that position a new, warm
// session.
void take_turns(std::span<Player> players, const TurnPlan& plan, FunctionRef<Session*(size_t position)> renew,
                FunctionRef<void(int64_t round)> announce);

}  // namespace onnxscope
