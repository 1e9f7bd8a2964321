#include "onnxscope/commands/machine.h"

#include "onnxscope/machine/machine.h"
#include "onnxscope/machine/roofline.h"

namespace onnxscope {

Report machine_report() {
  Report report{.command = "machine", .machine = remeasure_machine()};
  apply_roofline(report);  // which has nothing to judge, but warns of a busy machine
  return report;
}

}  // namespace onnxscope
