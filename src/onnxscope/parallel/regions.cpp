#include "onnxscope/parallel/regions.h"

#include <algorithm>
#include <cstddef>

#include "onnxscope/base/error.h"
#include "onnxscope/parallel/pool.h"

namespace onnxscope {
namespace {

constexpr int64_t kMostRegionEvents = int64_t{1} << 22;

ParallelRegionEvent summarise_record(const ParallelRegionCollector::Record& record) {
  ParallelRegionEvent event = record.event;
  for (const WorkerShare& share : record.shares) {
    if (share.iterations == 0) continue;
    event.usage = event.workers.empty() ? share.usage : event.usage + share.usage;
    event.workers.push_back(share);
  }
  return event;
}

}  // namespace

std::optional<double> ParallelRegionEvent::cpu_utilization() const {
  if (wall_time_ns <= 0 || usage.cpu_time_ns == 0) return std::nullopt;
  return static_cast<double>(usage.cpu_time_ns) / static_cast<double>(wall_time_ns * admitted_threads);
}

std::optional<double> ParallelRegionEvent::imbalance() const {
  int64_t longest = 0, total = 0;
  for (const WorkerShare& share : workers) {
    longest = std::max(longest, share.busy_time_ns);
    total += share.busy_time_ns;
  }
  if (longest == 0) return std::nullopt;
  return 1 - static_cast<double>(total) / static_cast<double>(longest * admitted_threads);
}

ParallelRegionCollector::ParallelRegionCollector(int64_t capacity, bool hardware_counters, const CounterCalls& calls)
    : capacity_(capacity), counters_(hardware_counters ? &calls : nullptr) {
  require(capacity >= 0 && capacity <= kMostRegionEvents, "a collector's capacity must be between 0 and {}, not {}",
          kMostRegionEvents, capacity);
  records_.reserve(capacity);
  // Room for every core in every region, and some to spare for runs with more threads than cores.
  shares_.reserve(capacity * std::max(pool::default_threads(), 8) + pool::kMostThreads);
}

ParallelRegionCollector::Record* ParallelRegionCollector::begin(int admitted_threads) {
  const std::lock_guard lock(mutex_);
  const int64_t region_id = ++regions_;
  const size_t first = shares_.size();
  if (records_.size() == capacity_ || first + admitted_threads > shares_.capacity()) {
    ++dropped_;
    return nullptr;
  }
  shares_.resize(first + admitted_threads);
  records_.push_back({.event = {.region_id = region_id, .admitted_threads = admitted_threads},
                      .shares = std::span(shares_).subspan(first)});
  return &records_.back();
}

void ParallelRegionCollector::end(Record& record) {
  const std::lock_guard lock(mutex_);
  record.ended = true;
}

int64_t ParallelRegionCollector::next_run_id() {
  const std::lock_guard lock(mutex_);
  return ++runs_;
}

ParallelRegionReport ParallelRegionCollector::report() const {
  const std::lock_guard lock(mutex_);
  ParallelRegionReport report{.dropped_events = dropped_};
  report.events.reserve(records_.size());
  for (const Record& record : records_) {
    if (!record.ended) continue;
    report.events.push_back(summarise_record(record));
    if (report.counter_note.empty()) report.counter_note = explain(report.events.back().usage.counts.status);
  }
  return report;
}

void ParallelRegionCollector::clear() {
  const std::lock_guard lock(mutex_);
  const auto is_over = [](const Record& record) { return record.ended || record.generation != fork_generation(); };
  require(std::ranges::all_of(records_, is_over), "a collector cannot be cleared while it is recording a region");
  records_.clear();
  shares_.clear();
  dropped_ = 0;
}

}  // namespace onnxscope
