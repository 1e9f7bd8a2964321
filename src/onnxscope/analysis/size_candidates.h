#pragma once

#include <set>
#include <span>
#include <vector>

#include "onnxscope/analysis/size_search.h"

namespace onnxscope {

// The values worth trying for one unknown. Whatever a rule asks, it compares a formula in the unknown with a number
// that the node has in sight: so these are the values at which a formula meets such a number, passes it, or becomes a
// multiple or a divisor of it.
class SizeCandidates {
 public:
  explicit SizeCandidates(const Unknown& unknown) : unknown_(unknown) {}

  // Returns how many formulas it evaluated.
  int64_t consider(const Node& node, std::span<const Fact> inputs);

  // The customary values, then the others by their nearness to the start. `scan` adds every number near it.
  std::vector<int64_t> in_order(bool scan) const;

 private:
  void solve(const Dim& formula, int64_t target);
  void add_divisors(int64_t number);
  int64_t roundest_like(const Dim& formula, int64_t value);
  int64_t first_to_reach(const Dim& formula, int64_t target);
  int64_t evaluate(const Dim& formula, int64_t value);

  const Unknown& unknown_;
  std::set<int64_t> found_;
  int64_t evaluations_ = 0;
};

}  // namespace onnxscope
