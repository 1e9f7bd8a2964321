#pragma once

#include <cstdint>

#include "onnxscope/base/os/usage.h"
#include "onnxscope/report/report.h"
#include "onnxscope/runtime/recorder.h"

// Threads' and the processor's statistics, as figures for one run.
namespace onnxscope {

// Of a whole process, over `runs` runs that took `wall_us` together.
Report::Counters process_counters(const Usage& usage, int64_t runs, double wall_us, int64_t threads);

Report::Counters kernel_counters(const KernelRegions& regions, int64_t runs);

}  // namespace onnxscope
