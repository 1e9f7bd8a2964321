#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace onnxscope {

// The unused stretches of an arena that has no end. Each call takes logarithmic time.
class FreeSpace {
 public:
  // Returns the offset. Low ones are preferred: they are reused soonest, while they are still in the cache.
  int64_t take(int64_t size);
  void give_back(int64_t offset, int64_t size);

 private:
  using Gaps = std::map<int64_t, int64_t>;  // from offsets to sizes

  Gaps::iterator find_gap(int64_t size);
  void add_gap(int64_t offset, int64_t size);
  void remove_gap(Gaps::iterator gap);

  Gaps gaps_;
  std::set<std::pair<int64_t, int64_t>> gaps_by_size_;
  int64_t top_ = 0;  // all is free from here on
};

}  // namespace onnxscope
