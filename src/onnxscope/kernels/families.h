#pragma once

namespace onnxscope {

class KernelTable;

}  // namespace onnxscope
