#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "onnxscope/base/statistics.h"
#include "onnxscope/base/warning.h"
#include "onnxscope/trace/device_time.h"
#include "onnxscope/trace/timeline.h"

// Every time here is in microseconds, as reports show them, and every figure of a kernel is per run.
namespace onnxscope {

// Counts completed runs. Failed and unfinished ones are measured only where there are no others.
struct RunSelection {
  std::optional<int64_t> warmup;  // left out at the start: by default one, unless it is the only run
  std::optional<int64_t> runs;    // measured after those: by default all
};

struct KernelStatistics {
  Timeline::Id kernel = Timeline::kNone;
  Timeline::Id signature = Timeline::kNone;  // of its last measured execution
  bool shapes_vary = false;

  TimeSource source = TimeSource::kHost;
  std::vector<double> samples_us;  // own time in each measured run: 0 where it did not execute
  Summary own_us;
  double total_us = 0;                 // the median host time, its subgraphs included
  std::optional<double> first_run_us;  // own time in the session's first run
  double calls = 0;                    // the mean
  bool too_short = false;              // to be timed reliably

  double pool_share = 0;    // of its executions, those that started a parallel loop
  double pool_wait_us = 0;  // the median
  int pool_workers = 0;     // the most that helped one execution

  std::optional<Timeline::Memory> memory;  // the largest of each figure
};

struct TimelineStatistics {
  std::vector<Timeline::Id> runs;  // those measured
  int64_t warmup_runs = 0;
  Timeline::Id typical_run = Timeline::kNone;  // the measured run nearest to the median

  std::vector<double> latency_samples_us;
  Summary latency_us;
  std::optional<double> first_run_us;
  double outside_kernels_us = 0;  // the median time of a run during which no kernel was running
  std::optional<RunSplit> split;  // of the typical run, where a device reported

  std::vector<KernelStatistics> kernels;   // those that executed in a measured run, in the Timeline's order
  std::optional<Timeline::Memory> memory;  // the largest of each figure, over all runs
  std::vector<Warning> warnings;           // beside the Timeline's own
};

// Throws where the selection leaves none of the Timeline's runs. A Timeline without runs gives empty statistics.
TimelineStatistics compute_statistics(const Timeline& timeline, const RunSelection& selection = {});

}  // namespace onnxscope
