#pragma once

#include <memory>

namespace onnxscope {

class KernelTable;
class OperatorTable;
class ParallelRegionCollector;

struct RuntimeParameters {
  int threads = 0;  // 0 means the cores that this process may really use
};

struct RuntimeSessionOptions {
  RuntimeParameters parameters;
  std::shared_ptr<ParallelRegionCollector> parallel_region_collector;
  bool fuse = true;
  // Lets a run replace the initializers that the graph also lists as inputs, which are otherwise constants.
  bool override_initializers = false;
  // Copies of the standard tables with rows of your own, which must outlive the session.
  const OperatorTable* operators = nullptr;
  const KernelTable* kernels = nullptr;
};

}  // namespace onnxscope
