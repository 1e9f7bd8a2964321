#include "onnxscope/kernels/families.h"

#include "onnxscope/kernels/kernel.h"

namespace onnxscope {

const KernelTable& KernelTable::standard() {
  static const KernelTable standard_table = [] {
    KernelTable table;
    return table;
  }();
  return standard_table;
}

}  // namespace onnxscope
