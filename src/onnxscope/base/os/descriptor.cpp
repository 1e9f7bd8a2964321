#include "onnxscope/base/os/descriptor.h"

#include <unistd.h>

namespace onnxscope {

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace onnxscope
