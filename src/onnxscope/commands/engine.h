#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "onnxscope/base/os/this_process.h"
#include "onnxscope/commands/profile.h"
#include "onnxscope/engines/attribution.h"
#include "onnxscope/measure/workload.h"
#include "onnxscope/report/report.h"
#include "onnxscope/runtime/recorder.h"

namespace onnxscope {

// What an engine's profiler saw.
struct ProfiledRuns {
  Recording recording;  // only the built-in engine has more than its timeline
  Attribution attribution;
  int64_t warmup_runs = 0;  // at the start of the timeline
  bool starts_cold = false;
};

// Runs one workload, which must outlive it. Its steps are called in the order that they stand in.
class Engine {
 public:
  virtual ~Engine() = default;

  // Returns the microseconds that it took.
  virtual double open_session() = 0;
  // Without the profiler. Returns the microseconds of each run.
  virtual std::vector<double> run(int64_t runs) = 0;
  virtual ProfiledRuns run_profiled(int64_t runs) = 0;

  virtual Report::Engine description() const = 0;
  virtual ProcessId process() const = 0;
};

std::unique_ptr<Engine> builtin_engine(const Workload& workload, const ProfileOptions& options);

// In a child process, where a crash is only an error and its spinning threads end with it. Null where onnxruntime is
// not installed, unless it is `required`.
std::unique_ptr<Engine> onnxruntime_engine(const Workload& workload, const Path& path, const ProfileOptions& options,
                                           bool required);

}  // namespace onnxscope
