#pragma once

#include <cstddef>
#include <set>
#include <utility>
#include <vector>

#include "onnxscope/advice/tuning/bench.h"
#include "onnxscope/engines/choice.h"

// Looks for the fastest recipe whose error is allowed.
//
// What helps one engine may hurt another, so each has a line of its own: its best recipe so far. A remedy is tried on
// top of each line, and stays only if that beats the line in a race. The best of the lines is the leader, which is
// ready at any moment, since the search may be stopped at any.
//
// A quantiser that is fast and too inexact is tried again with some layers kept in float. That is dear, so at first a
// line gets only the most promising one. After all other remedies have had their turn:
//
//   the other quantisers follow;
//   the remedies that lost are tried again on top of the later winners;
//   each of the leader's remedies is left out once, and goes if it is not missed.
namespace onnxscope {

class Search {
 public:
  // The first engine is the original's.
  Search(Bench& bench, const Engines& engines, std::vector<Remedy> remedies);

  void run();
  const Trial& leader() const { return *leader_; }

 private:
  struct Line {
    std::shared_ptr<const Engine> engine;
    Trial* best = nullptr;  // null until something qualifies on this engine
    bool has_met_a_quantizer = false;
  };

  bool is_open(const Line& line) const;
  void challenge(Line& line, const Recipe& recipe);
  bool takes_the_lead(const Line& line);
  void try_each_remedy();
  void keep_layers_in_float(Line& line, const Trial& inexact);
  void try_losers_again();
  void leave_out_idlers();
  Line& leading_line();

  Bench& bench_;
  std::vector<Remedy> remedies_;
  std::vector<Line> lines_;
  Trial* leader_;
  std::set<std::pair<const Trial*, const Trial*>> raced_;  // challenger and rival
  std::vector<std::pair<Line*, const Remedy*>> later_quantizers_;
};

}  // namespace onnxscope
