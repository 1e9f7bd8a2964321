#pragma once

#include <string_view>
#include <vector>

#include "onnxscope/graph/graph.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// What the graph that onnxruntime saved adds to a trace: the tensors that each kernel reads and writes. One that has
// kept its name anchors its kernel to an original value. Without that graph, every answer is empty.
class Anchors {
 public:
  using KernelId = Timeline::Id;

  // `optimized` may be null. It is left aside where it lacks a kernel of the main graph.
  Anchors(const Timeline& timeline, const Graph* optimized);

  bool has_graph() const { return optimized_ != nullptr; }

  // For each of the kernel's outputs, the name that it has, and the name that it has once it is converted back.
  struct Output {
    std::string_view name, converted_name;
  };
  std::vector<Output> outputs(KernelId kernel) const;
  std::vector<KernelId> readers(KernelId kernel) const;

  // The original value that a tensor holds, as far as that has been noted.
  void note_original(KernelId kernel, size_t output, ValueId original);
  ValueId original_of_input(KernelId kernel) const;

 private:
  const Timeline& timeline_;
  const Graph* optimized_;
  std::vector<NodeId> nodes_;       // of each kernel
  std::vector<KernelId> kernels_;   // of each optimised node
  std::vector<ValueId> originals_;  // of each optimised value
};

}  // namespace onnxscope
