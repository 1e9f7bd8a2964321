#pragma once

#include "onnxscope/base/file.h"
#include "onnxscope/base/os/processor.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// The arithmetic peaks and the bandwidths of this machine, for one thread and for all. Takes about two seconds.
Report::Machine measure_machine();

// Measures, and replaces what is cached, unless the machine was busy.
Report::Machine remeasure_machine();

// From the cache under XDG_CACHE_HOME, or measured now. A cache that cannot be read or written is no error.
Report::Machine this_machine();

// From a saved report that has a machine, or from a file that holds only that object.
Report::Machine load_machine(const Path& path);

}  // namespace onnxscope
