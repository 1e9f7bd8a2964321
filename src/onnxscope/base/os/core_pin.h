#pragma once

#include <vector>

namespace onnxscope {

// While it lives, the calling thread has a core of its own: that of its `seat` among `seats`. It does nothing unless
// there are exactly as many cores as seats, since among more the system knows better which are free.
class CorePin {
 public:
  CorePin(int seat, int seats);
  ~CorePin();
  CorePin(const CorePin&) = delete;
  CorePin& operator=(const CorePin&) = delete;

 private:
  std::vector<int> cores_before_;  // empty where it did nothing
};

}  // namespace onnxscope
