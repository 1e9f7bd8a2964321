#include "onnxscope/base/os/core_pin.h"

#include <sched.h>

#include <span>

namespace onnxscope {
namespace {

std::vector<int> cores_of_this_thread() {
  std::vector<int> cores;
#ifdef __linux__
  cpu_set_t mask{};
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
#endif
  return cores;
}

// A refusal leaves the thread where it was, which does no harm.
void keep_this_thread_to([[maybe_unused]] std::span<const int> cores) {
#ifdef __linux__
  cpu_set_t mask{};
  for (const int core : cores) CPU_SET(core, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
#endif
}

}  // namespace

CorePin::CorePin(int seat, int seats) : cores_before_(cores_of_this_thread()) {
  if (std::ssize(cores_before_) == seats) {
    keep_this_thread_to({&cores_before_[seat], 1});
  } else {
    cores_before_.clear();
  }
}

CorePin::~CorePin() {
  if (!cores_before_.empty()) keep_this_thread_to(cores_before_);
}

}  // namespace onnxscope
