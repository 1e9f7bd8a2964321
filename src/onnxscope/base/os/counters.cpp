#include "onnxscope/base/os/counters.h"

#include <fmt/format.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/perf_event.h>
#include <sys/syscall.h>
#endif

#include <cerrno>

#include "onnxscope/base/os/cores.h"

namespace onnxscope {
namespace {

struct PerfEvent {
  uint32_t type;
  uint64_t config;
};

// A group reads as its size, its time enabled and its time running, followed by a count for each member.
constexpr size_t kHeaderWords = 3;

#ifdef __linux__

// The kernel's generic cache events are of the last level only on Intel's processors: on AMD's they are of the second,
// and on Arm's of the first. There the last level is asked for by name, and is absent where it cannot be counted.
PerfEvent last_level_event([[maybe_unused]] uint64_t generic, uint64_t result) {
#if defined(__x86_64__)
  if (__builtin_cpu_is("intel")) return {PERF_TYPE_HARDWARE, generic};
#endif
  return {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_OP_READ << 8 | result << 16};
}

// In the order of Counter.
std::array<PerfEvent, kCounterCount> hardware_events() {
  return {{{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
           {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
           last_level_event(PERF_COUNT_HW_CACHE_REFERENCES, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
           last_level_event(PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_RESULT_MISS)}};
}

template <bool Inherited>
int open_perf_event(uint32_t type, uint64_t config, pid_t thread, int leader) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  attributes.type = type;
  attributes.config = config;
  attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.inherit = Inherited;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  return static_cast<int>(syscall(SYS_perf_event_open, &attributes, thread, -1, leader, PERF_FLAG_FD_CLOEXEC));
}

#else

std::array<PerfEvent, kCounterCount> hardware_events() { return {}; }

template <bool Inherited>
int open_perf_event(uint32_t, uint64_t, pid_t, int) {
  errno = ENOSYS;
  return -1;
}

#endif

ssize_t read_perf_group(int leader, std::span<uint64_t> words) {
  return read(leader, words.data(), words.size_bytes());
}

std::optional<double> count_ratio(std::optional<uint64_t> part, std::optional<uint64_t> whole) {
  if (!part || whole.value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*part) / static_cast<double>(*whole);
}

// Applies `step`, which tells whether it overflowed, to every figure that both sides have.
Counts combine_counts(const Counts& left, const Counts& right, bool (*step)(uint64_t, uint64_t, uint64_t*)) {
  bool overflowed = false;
  const auto combine = [&](std::optional<uint64_t> a, std::optional<uint64_t> b) -> std::optional<uint64_t> {
    if (!a || !b) return std::nullopt;
    uint64_t result = 0;
    if (!step(*a, *b, &result)) return result;
    overflowed = true;
    return std::nullopt;
  };
  Counts result{.status = left.status == CounterStatus::kValid ? right.status : left.status,
                .time_enabled = combine(left.time_enabled, right.time_enabled),
                .time_running = combine(left.time_running, right.time_running)};
  for (size_t index = 0; index < kCounterCount; ++index) {
    result.values[index] = combine(left.values[index], right.values[index]);
  }
  if (result.status == CounterStatus::kValid && overflowed) result.status = CounterStatus::kOverflowed;
  if (result.status == CounterStatus::kValid && result.time_running != result.time_enabled) {
    result.status = CounterStatus::kMultiplexed;
  }
  if (result.status != CounterStatus::kValid) result.values = {};
  return result;
}

std::string paranoia_level() {
  const std::string level = read_setting("/proc/sys/kernel/perf_event_paranoid");
  return level.empty() ? "unknown" : level.substr(0, level.find('\n'));
}

}  // namespace

const CounterCalls kPerfEvents = {open_perf_event<false>, read_perf_group};
const CounterCalls kInheritedPerfEvents = {open_perf_event<true>, read_perf_group};

std::string_view to_string(CounterStatus status) {
  constexpr std::array<std::string_view, 7> kNames = {"disabled",   "unsupported", "permission_denied", "multiplexed",
                                                      "overflowed", "valid",       "out_of_descriptors"};
  return kNames[static_cast<size_t>(status)];
}

std::string explain(CounterStatus status) {
  switch (status) {
    case CounterStatus::kDisabled:
      return "hardware counters were not asked for: pass hardware_counters=True, or --counters";
    case CounterStatus::kUnsupported:
      return "this machine offers no hardware counters: run on bare metal, or in a virtual machine with a virtual PMU";
    case CounterStatus::kPermissionDenied:
      return fmt::format(
          "hardware counters are not permitted: kernel.perf_event_paranoid is {} and must be at most 2, and a "
          "container must allow perf_event_open (--cap-add PERFMON)",
          paranoia_level());
    case CounterStatus::kMultiplexed:
      return "the hardware counters were shared for part of the time, so their counts are left out: stop other "
             "profilers, set kernel.nmi_watchdog=0, and on a hybrid processor keep to the performance cores";
    case CounterStatus::kOverflowed: return "a hardware counter overflowed, so the counts are left out: measure again";
    case CounterStatus::kOutOfDescriptors:
      return "the hardware counters need four file descriptors for each thread, and there were too few: raise the "
             "limit with `ulimit -n`";
    case CounterStatus::kValid: break;
  }
  return {};
}

std::optional<double> Counts::ipc() const {
  return count_ratio((*this)[Counter::kInstructions], (*this)[Counter::kCycles]);
}

std::optional<double> Counts::llc_miss_rate() const {
  return count_ratio((*this)[Counter::kCacheMisses], (*this)[Counter::kCacheReferences]);
}

Counts operator+(const Counts& left, const Counts& right) {
  return combine_counts(left, right,
                        [](uint64_t a, uint64_t b, uint64_t* sum) { return __builtin_add_overflow(a, b, sum); });
}

CounterGroup::CounterGroup(const CounterCalls& calls, pid_t thread) : calls_(&calls) {
  for (size_t index = 0; const auto [type, config] : hardware_events()) {
    const Descriptor& member = members_[index++] = Descriptor(calls.open(type, config, thread, members_[0].get()));
    if (member) continue;
    if (errno == EMFILE || errno == ENFILE) {
      status_ = CounterStatus::kOutOfDescriptors;
      for (Descriptor& opened : members_) opened = Descriptor();
      return;
    }
    // Some machines count cycles and instructions but not cache events, which are then simply absent.
    if (members_[0]) continue;
    status_ = errno == EACCES || errno == EPERM ? CounterStatus::kPermissionDenied : CounterStatus::kUnsupported;
    return;
  }
}

const CounterGroup& CounterGroup::of_this_thread(const CounterCalls& calls) {
  thread_local std::optional<CounterGroup> group;
  thread_local pid_t owner = 0;  // a group inherited through fork would go on counting the parent's thread
  const pid_t process = getpid();
  if (owner != process || group->calls_ != &calls) {
    group.emplace(calls, 0);
    owner = process;
  }
  return *group;
}

Counts CounterGroup::read() const {
  if (status_ != CounterStatus::kValid) return {.status = status_};
  std::array<uint64_t, kHeaderWords + kCounterCount> words{};
  const ssize_t bytes = calls_->read(members_[0].get(), words);
  Counts counts{.status = CounterStatus::kValid, .time_enabled = words[1], .time_running = words[2]};
  size_t next = kHeaderWords;
  for (size_t index = 0; index < kCounterCount; ++index) {
    if (members_[index]) counts.values[index] = words[next++];
  }
  return bytes == static_cast<ssize_t>(next * sizeof(uint64_t)) ? counts : Counts{CounterStatus::kUnsupported};
}

Counts CounterGroup::since(const Counts& start) const {
  return combine_counts(read(), start, [](uint64_t a, uint64_t b, uint64_t* difference) {
    return __builtin_sub_overflow(a, b, difference);
  });
}

}  // namespace onnxscope
