#include "onnxscope/parallel/regions.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <thread>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/counters.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/parallel/parallel_for.h"
#include "onnxscope/parallel/pool.h"

namespace onnxscope {
namespace {

using testing::HasSubstr;

// Records one region in which two threads each call `work` once.
ParallelRegionReport record_two_threads(
    const CounterCalls* calls, void (*work)() = [] {}) {
  ParallelRegionCollector collector(8, calls != nullptr, calls != nullptr ? *calls : kPerfEvents);
  const RegionContext context{.collector = &collector, .run_id = 4, .node = 7};
  const RegionScope scope(context);
  const ThreadLimit limit(2);
  std::atomic<int> arrived = 0;
  parallel_for("pair", 2, 1, [&](int64_t, int64_t) {
    ++arrived;
    while (arrived < 2) std::this_thread::sleep_for(std::chrono::microseconds(200));
    work();
  });
  return collector.report();
}

constexpr int64_t kTouchedPages = 300;

void touch_fresh_pages() {
  const int64_t page = sysconf(_SC_PAGESIZE);
  void* memory = mmap(nullptr, kTouchedPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kTouchedPages * page, MADV_NOHUGEPAGE);
  for (int64_t index = 0; index < kTouchedPages; ++index) static_cast<volatile char*>(memory)[index * page] = 1;
  munmap(memory, kTouchedPages * page);
}

int open_pretended(uint32_t, uint64_t, pid_t, int) { return open("/dev/null", O_RDONLY); }

template <int Code>
int open_refused(uint32_t, uint64_t, pid_t, int) {
  errno = Code;
  return -1;
}

int open_only_leader(uint32_t type, uint64_t config, pid_t thread, int leader) {
  return (leader < 0 ? open_pretended : open_refused<ENFILE>)(type, config, thread, leader);
}

// From one reading to the next, a thread's group is enabled for 100 ns, and counts `Cycles`, 3000, 40 and 10 events.
// The pool's workers run for `WorkerRunning` of those nanoseconds.
template <uint64_t WorkerRunning, uint64_t Cycles, int Members = 4>
ssize_t read_pretended(int, std::span<uint64_t> words) {
  thread_local uint64_t step = 0;
  ++step;
  const uint64_t running = pool::current_worker() == 0 ? 100 : WorkerRunning;
  const uint64_t lost_earlier = 55;
  std::ranges::copy(std::array<uint64_t, 7>{Members, 100 * step + lost_earlier, running * step, Cycles * step,
                                            3000 * step, 40 * step, 10 * step},
                    words.begin());
  return (3 + Members) * sizeof(uint64_t);
}

// The real calls, with page faults standing in for every hardware event.
template <const CounterCalls& Real>
constexpr CounterCalls kSoftwareEvents = {
    [](uint32_t, uint64_t, pid_t thread, int leader) {
      return Real.open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, thread, leader);
    },
    [](int leader, std::span<uint64_t> words) { return Real.read(leader, words); }};

TEST(Regions, AnEventDescribesItsLoop) {
  const ParallelRegionReport report = record_two_threads(nullptr, touch_fresh_pages);
  ASSERT_EQ(report.events.size(), 1);
  const ParallelRegionEvent& event = report.events[0];
  EXPECT_THAT(event.site.file_name(), testing::EndsWith("regions_test.cpp"));
  EXPECT_THAT(event.site.function_name(), HasSubstr("record_two_threads"));
  EXPECT_EQ(event.label, "pair");
  EXPECT_EQ(event.run_id, 4);
  EXPECT_EQ(event.node, 7);
  EXPECT_EQ(event.observed_threads(), 2);
  EXPECT_NE(event.workers[0].worker, event.workers[1].worker);
  for (const WorkerShare& share : event.workers) {
    EXPECT_LE(share.start_delay_ns + share.busy_time_ns, event.wall_time_ns);
  }
  EXPECT_GE(event.usage.page_faults, 2 * kTouchedPages);
  EXPECT_EQ(event.usage.counts.status, CounterStatus::kDisabled);
  EXPECT_EQ(event.usage.counts.time_enabled, std::nullopt);
}

TEST(Regions, WaitingIsNotWork) {
  const auto sleep = [] { std::this_thread::sleep_for(std::chrono::milliseconds(40)); };
  const ParallelRegionEvent event = record_two_threads(nullptr, sleep).events.at(0);
  EXPECT_LT(event.cpu_utilization().value(), 0.5);
  EXPECT_GE(event.usage.context_switches, 2);
}

TEST(Regions, UtilizationAndImbalanceCountAdmittedThreadsThatNeverCame) {
  const ParallelRegionEvent event{.admitted_threads = 4,
                                  .wall_time_ns = 100,
                                  .workers = {{.busy_time_ns = 100}, {.busy_time_ns = 60}},
                                  .usage = {.cpu_time_ns = 150}};
  EXPECT_DOUBLE_EQ(event.cpu_utilization().value(), 0.375);
  EXPECT_DOUBLE_EQ(event.imbalance().value(), 0.6);
}

TEST(Regions, InlineAndNestedLoopsAreRecordedUntilTheCollectorIsFull) {
  ParallelRegionCollector collector(2);
  const RegionContext context{.collector = &collector};
  const RegionScope scope(context);
  const ThreadLimit limit(4);
  int calls = 0;
  parallel_for("outer", 10, 10, [&](int64_t, int64_t) {
    for (int round = 0; round < 3; ++round) parallel_for("inner", 50, 1, [&](int64_t, int64_t) { ++calls; });
    EXPECT_THROW(collector.clear(), Error);
  });
  const ParallelRegionReport report = collector.report();
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(report.dropped_events, 2);
  ASSERT_EQ(report.events.size(), 2);
  EXPECT_EQ(report.events[0].parent_region_id, std::nullopt);
  EXPECT_EQ(report.events[1].parent_region_id, report.events[0].region_id);
  for (const ParallelRegionEvent& event : report.events) {
    EXPECT_EQ(event.requested_threads, 4);
    EXPECT_EQ(event.admitted_threads, 1);
    EXPECT_EQ(event.observed_threads(), 1);
  }
  collector.clear();
  EXPECT_TRUE(collector.report().events.empty());
}

TEST(Regions, ALoopThatThrowsIsStillRecorded) {
  ParallelRegionCollector collector(1);
  const RegionContext context{.collector = &collector};
  const RegionScope scope(context);
  EXPECT_THROW(parallel_for("throws", 1, 1, [](int64_t, int64_t) { fail("no"); }), Error);
  EXPECT_EQ(collector.report().events.size(), 1);
}

TEST(Counters, ARegionsCountsAreTheSumOverItsThreads) {
  static constexpr CounterCalls kCalls = {open_pretended, read_pretended<100, 2000>};
  const ParallelRegionReport report = record_two_threads(&kCalls);
  const Counts& counts = report.events.at(0).usage.counts;
  EXPECT_EQ(to_string(counts.status), "valid");
  EXPECT_THAT(counts.values, testing::ElementsAre(4000, 6000, 80, 20));
  EXPECT_EQ(counts.time_running, 200);
  EXPECT_EQ(counts.ipc(), 1.5);
  EXPECT_EQ(counts.llc_miss_rate(), 0.25);
  EXPECT_EQ(report.counter_note, "");
}

TEST(Counters, CacheEventsThatTheMachineLacksAreAbsent) {
  static constexpr CounterCalls kCalls = {[](uint32_t type, uint64_t config, pid_t thread, int leader) {
                                            return (type == PERF_TYPE_HARDWARE && config <= PERF_COUNT_HW_INSTRUCTIONS
                                                        ? open_pretended
                                                        : open_refused<ENOENT>)(type, config, thread, leader);
                                          },
                                          read_pretended<100, 2000, 2>};
  const Counts counts = record_two_threads(&kCalls).events.at(0).usage.counts;
  EXPECT_EQ(counts.ipc(), 1.5);
  EXPECT_EQ(counts[Counter::kCacheMisses], std::nullopt);
  EXPECT_EQ(counts.llc_miss_rate(), std::nullopt);
}

TEST(Counters, EveryFailureHasItsStatusAndRemedyAndNoFigures) {
  struct Case {
    CounterCalls calls;
    const char *status, *remedy;
  };
  static constexpr std::array<Case, 9> kCases = {{
      {{open_refused<EMFILE>, nullptr}, "out_of_descriptors", "ulimit -n"},
      {{open_only_leader, nullptr}, "out_of_descriptors", "ulimit -n"},
      {{open_refused<ENOENT>, nullptr}, "unsupported", "bare metal"},
      {{open_pretended, [](int, std::span<uint64_t>) -> ssize_t { return 0; }}, "unsupported", "bare metal"},
      {{open_refused<EACCES>, nullptr}, "permission_denied", "perf_event_paranoid"},
      {{open_refused<EPERM>, nullptr}, "permission_denied", "perf_event_paranoid"},
      {{open_pretended, read_pretended<99, 2000>}, "multiplexed", "other profilers"},  // the worker's group alone
      {{open_pretended, read_pretended<100, ~uint64_t{0}>}, "overflowed", "again"},    // runs backwards
      {{open_pretended, read_pretended<100, uint64_t{1} << 63>}, "overflowed", "again"},
  }};
  for (const Case& failure : kCases) {
    const ParallelRegionReport report = record_two_threads(&failure.calls);
    const ParallelRegionEvent& event = report.events.at(0);
    EXPECT_EQ(to_string(event.usage.counts.status), failure.status);
    EXPECT_THAT(event.usage.counts.values, testing::Each(std::nullopt));
    EXPECT_EQ(event.usage.counts.ipc(), std::nullopt);
    EXPECT_GT(event.wall_time_ns, 0);
    EXPECT_THAT(report.counter_note, HasSubstr(failure.remedy));
  }
}

TEST(Counters, RealGroupsCountEveryParticipant) {
  const ParallelRegionReport report = record_two_threads(&kSoftwareEvents<kPerfEvents>, touch_fresh_pages);
  const Usage& usage = report.events.at(0).usage;
  if (!usage.counts.time_enabled) GTEST_SKIP() << report.counter_note;
  ASSERT_EQ(usage.counts.status, CounterStatus::kValid);
  EXPECT_THAT(usage.counts.values,
              testing::Each(testing::AllOf(testing::Ge(2 * kTouchedPages), testing::Le(usage.page_faults))));
}

TEST(Counters, AProcessMeterCoversEveryThread) {
  record_two_threads(nullptr);
  const ProcessMeter meter(getpid(), kSoftwareEvents<kInheritedPerfEvents>);
  record_two_threads(nullptr, touch_fresh_pages);
  const Usage usage = meter.read();
  EXPECT_GE(usage.page_faults, 2 * kTouchedPages);
  EXPECT_GT(usage.cpu_time_ns, 0);
  if (!usage.counts.time_enabled) GTEST_SKIP() << explain(usage.counts.status);
  EXPECT_THAT(usage.counts.values, testing::Each(testing::Ge(2 * kTouchedPages)));
}

TEST(Counters, AProcessMeterCoversThreadsThatStartLate) {
  const ProcessMeter meter(getpid(), kSoftwareEvents<kInheritedPerfEvents>);
  std::thread(touch_fresh_pages).join();
  const Usage usage = meter.read();
  EXPECT_GE(usage.page_faults, kTouchedPages);
  if (!usage.counts.time_enabled) GTEST_SKIP() << explain(usage.counts.status);
  EXPECT_THAT(usage.counts.values, testing::Each(testing::Ge(kTouchedPages)));
}

TEST(Counters, AProcessMeterWithoutDescriptorsKeepsItsOtherFigures) {
  static constexpr CounterCalls kCalls = {open_only_leader, nullptr};
  const ProcessMeter meter(getpid(), kCalls);
  touch_fresh_pages();
  const Usage usage = meter.read();
  EXPECT_EQ(usage.counts.status, CounterStatus::kOutOfDescriptors);
  EXPECT_GE(usage.page_faults, kTouchedPages);
}

}  // namespace
}  // namespace onnxscope
