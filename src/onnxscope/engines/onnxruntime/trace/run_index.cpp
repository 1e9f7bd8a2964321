#include "onnxscope/engines/onnxruntime/trace/run_index.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace onnxscope {

RunIndex::RunIndex(std::vector<EventPlace> runs) : runs_(std::move(runs)) {
  std::sort(runs_.begin(), runs_.end(), [](const EventPlace& a, const EventPlace& b) {
    return std::tie(a.start, a.position) < std::tie(b.start, b.position);
  });
  for (Timeline::Id run = 0; run < runs_.size(); ++run) {
    all_.push_back(run);
    by_thread_[runs_[run].thread].push_back(run);
  }
}

Timeline::Id RunIndex::find(const EventPlace& event) const {
  const auto own = by_thread_.find(event.thread);
  const std::vector<Timeline::Id>& candidates = own == by_thread_.end() ? all_ : own->second;
  const auto outlasts = [&](Timeline::Id run) { return event.end <= runs_[run].end + kRoundingError; };
  const auto started = std::partition_point(candidates.begin(), candidates.end(),
                                            [&](Timeline::Id run) { return runs_[run].start <= event.start; });

  // Several runs can contain the event, with a browser's coarse clock or with concurrent runs in parallel mode. The
  // first that was written after it is the likeliest, and in a file that was sorted, the last to start.
  constexpr ptrdiff_t kMostOverlapping = 256;
  Timeline::Id found = Timeline::kNone;
  for (auto run = started; run != candidates.begin() && started - run < kMostOverlapping;) {
    --run;
    if (!outlasts(*run)) {
      if (own != by_thread_.end()) break;
    } else if (found == Timeline::kNone || runs_[*run].position >= event.position) {
      found = *run;
    }
  }
  return found;
}

}  // namespace onnxscope
