#pragma once

#include <memory>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/kernels/attention/cache_view.h"

namespace onnxscope {

// One of a decoder's caches, between steps.
class HeldCache {
 public:
  explicit HeldCache(Decoder::Cache cache) : cache_(std::move(cache)) {}

  const Decoder::Cache& description() const { return cache_; }
  bool is_empty() const { return shape_.empty(); }
  const Shape& shape() const { return shape_; }
  int64_t bytes() const;
  Tensor copy() const;

  // A stand-in for the past, with room for what the step will add. An empty cache starts as zeros.
  Tensor past_for(const StepSizes& sizes);
  // Takes the step's output. Returns the bytes that were copied to make it, where the step should only have added some.
  int64_t take_present(const Tensor& present);

  void set(const Tensor& contents);
  void clear() { shape_.clear(); }

 private:
  DataType stored_type() const;
  void move_to(Shape room);

  Decoder::Cache cache_;
  std::shared_ptr<CacheMemory> memory_;
  Shape shape_;                 // of what it holds; empty before the first step
  bool stays_in_place_ = true;  // until a step shows that spare room is of no use to the model
};

}  // namespace onnxscope
