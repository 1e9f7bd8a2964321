#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "onnxscope/base/os/this_process.h"

namespace onnxscope {

// What kept a process from the cores over some time, as shares of that time.
struct Contention {
  int64_t wall_ns = 0;
  double queued = 0;  // its most delayed thread was ready to run, and had to wait for a core
  double stolen = 0;  // a hypervisor ran other guests on this machine's busy cores
};

// Measures from now on. Where the system does not tell, it shows no contention.
class ContentionMeter {
 public:
  explicit ContentionMeter(ProcessId process) : process_(process), start_(take_reading()) {}
  Contention read() const;

 private:
  struct Reading {
    int64_t time_ns = 0, busy_ticks = 0, stolen_ticks = 0;
    std::map<std::string, int64_t> queued_ns;  // by thread
  };

  Reading take_reading() const;

  ProcessId process_;
  Reading start_;
};

}  // namespace onnxscope
