#include "onnxscope/runtime/free_space.h"

#include "onnxscope/base/checked.h"

namespace onnxscope {

// The first that fits among the lowest few, or else the smallest that fits.
FreeSpace::Gaps::iterator FreeSpace::find_gap(int64_t size) {
  constexpr int kLowestGaps = 32;
  auto gap = gaps_.begin();
  for (int tried = 0; tried < kLowestGaps && gap != gaps_.end(); ++tried, ++gap) {
    if (gap->second >= size) return gap;
  }
  const auto smallest = gaps_by_size_.lower_bound({size, 0});
  return smallest != gaps_by_size_.end() ? gaps_.find(smallest->second) : gaps_.end();
}

int64_t FreeSpace::take(int64_t size) {
  if (size == 0) return 0;
  const auto gap = find_gap(size);
  if (gap == gaps_.end()) return std::exchange(top_, checked_add(top_, size));
  const auto [offset, room] = *gap;
  remove_gap(gap);
  if (room > size) add_gap(offset + size, room - size);
  return offset;
}

void FreeSpace::give_back(int64_t offset, int64_t size) {
  if (size == 0) return;
  int64_t end = offset + size;
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      remove_gap(before);
    }
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

void FreeSpace::add_gap(int64_t offset, int64_t size) {
  gaps_.emplace(offset, size);
  gaps_by_size_.emplace(size, offset);
}

void FreeSpace::remove_gap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace onnxscope
