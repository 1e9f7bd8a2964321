#include "onnxscope/machine/measurement.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/kernels/simd/bandwidth.h"
#include "onnxscope/kernels/simd/peak.h"
#include "onnxscope/machine/load.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/machine/rate_probe.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

using Peak = Report::Machine::Peak;
using CurvePoint = Report::Machine::CurvePoint;

constexpr int64_t kMebibyte = int64_t{1} << 20;
constexpr int64_t kMeasuringNs = 1'700'000'000;

void keep_higher(Report::Measure& figure, Report::Measure other) { figure = std::max(figure, other); }

void keep_higher(CurvePoint& point, const CurvePoint& other) {
  for (const auto rate : {&CurvePoint::read_gbps_one_thread, &CurvePoint::read_gbps, &CurvePoint::copy_gbps_one_thread,
                          &CurvePoint::copy_gbps})
    keep_higher(point.*rate, other.*rate);
}

// For a sample that is short enough to fall between interruptions.
int64_t rounds_of_a_sample(const simd::PeakLoop& loop) {
  constexpr int64_t kTrialRounds = 2000, kSampleNs = 250'000;
  int64_t trial_ns = INT64_MAX;
  for (int trial = 0; trial < 5; ++trial) {
    const int64_t start = now_ns();
    loop.run(kTrialRounds);
    trial_ns = std::clamp<int64_t>(now_ns() - start, kTrialRounds, std::max(trial_ns, kTrialRounds));
  }
  return ceil_div(kTrialRounds * kSampleNs, trial_ns);
}

// A peak for each instruction, which the probes fill in.
void add_peak_probes(Report::Machine& machine, std::vector<RateProbe>& probes) {
  const std::vector<simd::PeakLoop> loops = simd::peak_loops();
  machine.peaks.reserve(loops.size());
  for (const simd::PeakLoop& loop : loops) {
    Peak& peak = machine.peaks.emplace_back(Peak{.dtype = std::string(name_of(loop.type))});
    if (!loop.run) {
      peak.unknown_reason = fmt::format("the processor has {}, and {}", loop.instruction, loop.why_not);
      continue;
    }
    peak.instruction = loop.instruction;
    const auto work = [run = loop.run, rounds = rounds_of_a_sample(loop)](int) { return 2 * run(rounds); };
    probes.push_back({.best = &peak.gflops_one_thread, .threads = 1, .work = work, .weight = 3});
    probes.push_back({.best = &peak.gflops, .threads = static_cast<int>(machine.threads), .work = work, .weight = 3});
  }
}

// An instruction that was not measured might be the fastest.
std::vector<Peak> best_of_each_type(const std::vector<Peak>& peaks) {
  std::vector<Peak> best;
  for (const Peak& peak : peaks) {
    const auto same = std::ranges::find(best, peak.dtype, &Peak::dtype);
    if (same == best.end()) {
      best.push_back(peak);
    } else if (!peak.unknown_reason.empty()) {
      *same = peak;
    } else if (same->unknown_reason.empty()) {
      constexpr double kTie = 0.97;  // which goes to the later and newer one
      if (peak.gflops_one_thread >= kTie * same->gflops_one_thread.value_or(0)) same->instruction = peak.instruction;
      keep_higher(same->gflops_one_thread, peak.gflops_one_thread);
      keep_higher(same->gflops, peak.gflops);
    }
  }
  return best;
}

// Goes over `size` bytes once. A copy reads the first half of them and writes the second.
using MemoryPass = void (*)(std::byte* data, int64_t size);

void pass_reading(std::byte* data, int64_t size) { simd::read_bytes(data, size); }
void pass_reading_ahead(std::byte* data, int64_t size) { simd::read_bytes_ahead(data, size); }
void pass_copying(std::byte* data, int64_t size) { simd::copy_bytes(data, size / 2, data + size / 2); }
void pass_streaming(std::byte* data, int64_t size) { simd::stream_bytes(data, size / 2, data + size / 2); }
void pass_with_memcpy(std::byte* data, int64_t size) { std::memcpy(data + size / 2, data, size / 2); }

// The caches' sizes are tried in the first quarter of a buffer. Main memory is the rest, a slice at a time.
class CurveProbes {
 public:
  CurveProbes(const std::vector<int64_t>& caches, int threads)
      : buffer_(std::clamp(std::max(caches.empty() ? 0 : 8 * caches.back(), 16 * kMebibyte * threads), 256 * kMebibyte,
                           1024 * kMebibyte)),
        quarter_(static_cast<int64_t>(buffer_.size()) / 4 / kMebibyte * kMebibyte),
        all_threads_(threads) {
    // Untouched pages would all be one page of zeros.
    parallel_for("measure machine", 4 * quarter_, kMebibyte,
                 [&](int64_t begin, int64_t end) { std::memset(buffer_.data() + begin, 1, end - begin); });
  }

  void add(Report::Machine& machine, std::vector<RateProbe>& probes) {
    for (int64_t bytes = 16 << 10; bytes <= quarter_; bytes *= 2) machine.curve.push_back({bytes});
    machine.curve.push_back({2 * quarter_});
    for (CurvePoint& point : machine.curve) {
      const auto add_both = [&](Report::Measure& one, Report::Measure& all, MemoryPass pass) {
        probes.push_back(probe(one, 1, point.bytes, pass));
        probes.push_back(probe(all, all_threads_, point.bytes, pass));
      };
      add_both(point.read_gbps_one_thread, point.read_gbps, pass_reading);
      add_both(point.copy_gbps_one_thread, point.copy_gbps, pass_copying);
      add_both(point.copy_gbps_one_thread, point.copy_gbps, pass_with_memcpy);
      if (point.bytes < 4 * kMebibyte) continue;  // these pay only far from the core
      add_both(point.read_gbps_one_thread, point.read_gbps, pass_reading_ahead);
      add_both(point.copy_gbps_one_thread, point.copy_gbps, pass_streaming);
    }
  }

 private:
  static int64_t share_of(int64_t bytes, int threads) {
    constexpr int64_t kBlock = 2 * simd::kBandwidthBlock;
    return std::max(bytes / threads / kBlock, int64_t{2}) * kBlock;
  }

  RateProbe probe(Report::Measure& best, int threads, int64_t bytes, MemoryPass pass) {
    constexpr int64_t kSampleBytes = 8 * kMebibyte;  // for each thread
    if (bytes > quarter_) {
      const int64_t slice = std::min(share_of(3 * quarter_, all_threads_), kSampleBytes);
      const auto work = [=, this](int) {
        pass(buffer_.data() + quarter_ + slices_taken_++ % (3 * quarter_ / slice) * slice, slice);
        return slice;
      };
      return {.best = &best, .threads = threads, .work = work, .warm_ups = 0, .weight = 2};
    }
    const int64_t share = share_of(bytes, threads), passes = ceil_div(kSampleBytes, share);
    const auto work = [=, this](int thread) {
      for (int64_t i = 0; i < passes; ++i) pass(buffer_.data() + thread * share, share);
      return passes * share;
    };
    return {.best = &best, .threads = threads, .work = work};
  }

  Buffer buffer_;
  int64_t quarter_;
  int all_threads_;
  std::atomic<int64_t> slices_taken_ = 0;  // by all probes, so that none finds what another has just fetched
};

// Fewer bytes are never slower, nor more threads, since some could stay idle. Where it seems so, a sample was unlucky.
void even_out(std::vector<CurvePoint>& curve) {
  for (size_t i = curve.size(); i-- > 0;) {
    keep_higher(curve[i].read_gbps, curve[i].read_gbps_one_thread);
    keep_higher(curve[i].copy_gbps, curve[i].copy_gbps_one_thread);
    if (i > 0) keep_higher(curve[i - 1], curve[i]);
  }
}

// A level's rate is that of the first point that has surely left the level before it.
void add_levels(Report::Machine& machine, const std::vector<int64_t>& caches) {
  const auto from = [&](int64_t bytes) {
    return *std::ranges::lower_bound(machine.curve.begin(), machine.curve.end() - 1, bytes, {}, &CurvePoint::bytes);
  };
  for (size_t i = 0; i < caches.size(); ++i) {
    const int64_t bytes = i == 0 ? 0 : 4 * caches[i - 1];
    machine.bandwidths.push_back({fmt::format("L{}", i + 1), caches[i], from(bytes).read_gbps_one_thread,
                                  from(bytes * machine.threads).read_gbps});
  }
  const CurvePoint& last = machine.curve.back();
  machine.bandwidths.push_back({"memory", std::nullopt, last.read_gbps_one_thread, last.read_gbps});
}

}  // namespace

Report::Machine measure_machine_after(const Report::Machine& earlier) {
  const ThreadLimit every_core(0);
  const std::vector<int64_t> caches = cache_sizes();
  Report::Machine machine{.name = processor_name(),
                          .instruction_set = std::string(simd::target_name()),
                          .threads = usable_cores(),
                          .memory_bytes = installed_memory()};
  std::vector<RateProbe> probes;
  add_peak_probes(machine, probes);
  CurveProbes curve_probes(caches, usable_cores());
  curve_probes.add(machine, probes);

  const ContentionMeter meter(this_process());
  sample_in_turns(probes, kMeasuringNs);
  const bool was_measured_freely = !earlier.peaks.empty() && !earlier.disturbed;
  machine.disturbed = !was_measured_freely && sign_of_load(meter.read(), usable_cores());

  machine.peaks.insert(machine.peaks.end(), earlier.peaks.begin(), earlier.peaks.end());
  machine.peaks = best_of_each_type(machine.peaks);
  for (CurvePoint& point : machine.curve) {
    const auto before = std::ranges::find(earlier.curve, point.bytes, &CurvePoint::bytes);
    if (before != earlier.curve.end()) keep_higher(point, *before);
  }
  even_out(machine.curve);
  add_levels(machine, caches);
  return machine;
}

Report::Machine measure_machine() { return measure_machine_after({}); }

}  // namespace onnxscope
