#include "onnxscope/base/os/contention.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <system_error>

#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/os/usage.h"

namespace onnxscope {

ContentionMeter::Reading ContentionMeter::take_reading() const {
  Reading reading{now_ns()};
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", process_), gone), end;
       !gone && thread != end; thread.increment(gone)) {
    int64_t running_ns = 0;
    std::istringstream(read_setting(thread->path() / "schedstat")) >> running_ns >>
        reading.queued_ns[thread->path().filename()];
  }
  std::string all_cores;
  int64_t user = 0, nice = 0, system = 0, idle = 0, waiting = 0, interrupts = 0, soft_interrupts = 0;
  std::istringstream(read_setting("/proc/stat")) >> all_cores >> user >> nice >> system >> idle >> waiting >>
      interrupts >> soft_interrupts >> reading.stolen_ticks;
  reading.busy_ticks = user + nice + system + interrupts + soft_interrupts + reading.stolen_ticks;
  return reading;
}

Contention ContentionMeter::read() const {
  const Reading end = take_reading();
  Contention contention{std::max<int64_t>(end.time_ns - start_.time_ns, 1)};
  for (const auto& [thread, queued_ns] : end.queued_ns) {
    const auto before = start_.queued_ns.find(thread);
    const auto since_ns = static_cast<double>(queued_ns - (before == start_.queued_ns.end() ? 0 : before->second));
    contention.queued = std::clamp(since_ns / static_cast<double>(contention.wall_ns), contention.queued, 1.0);
  }
  // The first tick may have been stolen almost wholly before the start.
  if (const int64_t stolen = end.stolen_ticks - start_.stolen_ticks - 1; stolen > 0)
    contention.stolen =
        static_cast<double>(stolen) / static_cast<double>(std::max(end.busy_ticks - start_.busy_ticks, stolen));
  return contention;
}

}  // namespace onnxscope
