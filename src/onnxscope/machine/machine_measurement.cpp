#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/kernels/simd/peak.h"
#include "onnxscope/machine/load.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

constexpr int64_t kMeasuringNs = 1'700'000'000;
constexpr int64_t kPeakRounds = 400'000;  // about a millisecond: short enough to fall between interruptions
constexpr int64_t kCacheProbeBytes = int64_t{64} << 20;  // read by each thread in one sample
constexpr int64_t kLeastMemoryBytes = int64_t{256} << 20;
constexpr int64_t kMostMemoryBytes = int64_t{1} << 30;

// A figure of the machine, and one thread's share of the work that shows it, which returns its FLOPs or bytes.
struct RateProbe {
  Report::Measure* best;
  int threads;
  std::function<int64_t(int64_t thread)> work;

  // Workers sleep through the probes of one thread, and waking them takes a tenth of the first sample.
  void sample() const {
    if (threads > 1) time_once();
    time_once();
  }

  // Whatever else the machine does can only slow a sample down, so the fastest is the truest.
  void time_once() const {
    std::vector<int64_t> amounts(threads);
    const int64_t start = now_ns();
    parallel_for("measure machine", threads, 1, [&](int64_t begin, int64_t end) {
      for (int64_t thread = begin; thread < end; ++thread) amounts[thread] = work(thread);
    });
    const auto elapsed_ns = static_cast<double>(std::max<int64_t>(now_ns() - start, 1));
    *best = std::max(best->value_or(0), static_cast<double>(amounts[0] * threads) / elapsed_ns);
  }
};

void add_peak_probes(Report::Machine& machine, std::vector<RateProbe>& probes) {
  machine.peaks = {{.dtype = "float32"}, {.dtype = "float64"}, {.dtype = "int8"}};
  auto peak = machine.peaks.begin();
  for (const auto loop : {simd::run_float32_peak, simd::run_float64_peak, simd::run_int8_peak}) {
    const auto work = [loop](int64_t) { return 2 * loop(kPeakRounds); };
    probes.push_back({&peak->gflops_one_thread, 1, work});
    probes.push_back({&peak->gflops, static_cast<int>(machine.threads), work});
    ++peak;
  }
}

// Each thread reads `bytes` of its own, again and again.
RateProbe reading_probe(Report::Measure& best, int threads, const Buffer& memory, int64_t bytes) {
  const int64_t line = Buffer::kAlignment;
  bytes = std::max(line, std::min(bytes, static_cast<int64_t>(memory.size()) / threads) / line * line);
  return {&best, threads, [memory, bytes](int64_t thread) {
            const int64_t passes = std::max<int64_t>(kCacheProbeBytes / bytes, 1);
            const int64_t size = bytes / static_cast<int64_t>(sizeof(float));
            for (int64_t pass = 0; pass < passes; ++pass)
              simd::stream_through(memory.as<float>() + thread * size, size);
            return passes * bytes;
          }};
}

void add_bandwidth_probes(Report::Machine& machine, std::vector<RateProbe>& probes) {
  const std::vector<int64_t> caches = cache_sizes();
  const int64_t memory_bytes = std::clamp(caches.empty() ? 0 : 8 * caches.back(), kLeastMemoryBytes, kMostMemoryBytes);
  const Buffer memory(memory_bytes);
  std::ranges::fill(memory.span(), std::byte{1});  // untouched pages would all be one page of zeros

  const auto threads = static_cast<int>(machine.threads);
  machine.bandwidths.resize(caches.size() + 1);
  for (size_t i = 0; i <= caches.size(); ++i) {
    Report::Machine::Bandwidth& level = machine.bandwidths[i];
    level.level = i < caches.size() ? fmt::format("L{}", i + 1) : "memory";
    if (i < caches.size()) level.bytes = caches[i];
    const int64_t bytes = level.bytes ? *level.bytes / 2 : memory_bytes;
    const bool shared = i + 1 >= caches.size();
    probes.push_back(reading_probe(level.gbps_one_thread, 1, memory, bytes));
    probes.push_back(reading_probe(level.gbps, threads, memory, shared ? bytes / threads : bytes));
  }
}

}  // namespace

Report::Machine measure_machine() {
  const ThreadLimit every_core(0);
  Report::Machine machine{
      .name = processor_name(), .instruction_set = std::string(simd::target_name()), .threads = usable_cores()};
  std::vector<RateProbe> probes;
  add_peak_probes(machine, probes);
  add_bandwidth_probes(machine, probes);
  // In turns, so that a busy moment spoils a few samples of every figure rather than all the samples of one.
  const ContentionMeter meter(this_process());
  const int64_t end = now_ns() + kMeasuringNs;
  do {
    check_interrupt();
    for (const RateProbe& probe : probes) probe.sample();
  } while (now_ns() < end);
  machine.disturbed = sign_of_load(meter.read(), usable_cores()).has_value();
  return machine;
}

}  // namespace onnxscope
