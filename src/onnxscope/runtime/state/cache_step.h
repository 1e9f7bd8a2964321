#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "onnxscope/kernels/attention/cache_view.h"
#include "onnxscope/runtime/program.h"

namespace onnxscope {

// How to run a step of which an input stands in for a decoder's cache, without copying that if it can be helped. The
// step becomes another view, or writes only the new positions, or reads the cache where it lies. Any other gets a copy.
class CacheStep {
 public:
  // `results` are the outputs' facts. Replaces those of `inputs` that the kernel cannot take as they are.
  CacheStep(const Step& step, std::span<const Datum*> inputs, std::span<const Fact> results);

  // Null where there is nothing to compute.
  const Kernel* kernel() const { return kernel_; }
  // A stand-in, for an output that lies in the cache's memory.
  const std::optional<Tensor>& output(size_t index) const { return outputs_[index]; }
  int64_t copied_bytes() const { return copied_bytes_; }

 private:
  const CacheView* view(size_t input) const;
  std::optional<CacheView> view_of_result(const Shape& shape) const;
  std::optional<CacheView> scaled_view() const;
  bool extend(size_t input, size_t output);
  void choose_kernel();

  const Step& step_;
  const Node& node_;
  std::span<const Datum*> inputs_;
  std::span<const Fact> results_;
  const Kernel* kernel_;
  Kernel replacement_;
  std::vector<std::optional<Tensor>> outputs_;
  std::vector<bool> takes_view_;  // of each input
  std::deque<Datum> copies_;
  int64_t copied_bytes_ = 0;
};

}  // namespace onnxscope
