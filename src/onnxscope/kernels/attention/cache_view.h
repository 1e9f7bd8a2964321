#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "onnxscope/graph/tensor.h"
#include "onnxscope/kernels/attention/attention_core.h"

// A decoder's cache lies in the leading corner of a larger tensor, so that it can grow where it is. Tensors are dense,
// so the cache travels through a run as a stand-in: a tensor with the right type and shape and no elements, whose owner
// is a view of that memory. What only reshapes, transposes, repeats or scales the cache gives another view of it.
//
// The runtime shows a stand-in only to the kernels that ask `CacheView::in`, and gives all others a dense copy.
namespace onnxscope {

struct CacheMemory {
  Tensor tensor;            // may be float32 where the model's type is narrower
  bool is_written = false;  // in this run, which only one node may do
};

class CacheView {
 public:
  // The corner that has this shape.
  CacheView(std::shared_ptr<CacheMemory> memory, Shape shape);

  // Null for an ordinary tensor.
  static const CacheView* in(const Tensor& tensor);
  Tensor stand_in(DataType type) const;

  const Shape& shape() const { return shape_; }
  const std::shared_ptr<CacheMemory>& memory() const { return memory_; }
  bool is_corner() const { return is_corner_; }
  bool holds_floats() const { return memory_->tensor.type() == DataType::kFloat32; }

  // Nothing where no strides can express it.
  std::optional<CacheView> reshaped(const Shape& shape) const;
  CacheView expanded(const Shape& shape) const;
  CacheView transposed(std::span<const int64_t> permutation) const;
  CacheView scaled(float factor) const;  // of one that holds floats

  // Shares the memory where that is dense already.
  Tensor dense(DataType type) const;
  bool is_dense(DataType type) const;
  // Writes `part` into a corner's memory, from position `first` of the axis on.
  void write(const Tensor& part, int64_t axis, int64_t first) const;

  // Whether it is [batch, heads, positions, size] or [batch, positions, width], with strides that attention takes.
  bool is_heads() const;
  // Repeated heads count once. `heads` says how many lie in a width.
  Heads heads(int64_t heads = 1) const;

  // Whether it is a stack of matrices that a product can read where they are.
  bool is_matrices() const;
  // As MatMul does, for an `a` of two or more axes.
  void multiply(const Tensor& a, Tensor& product) const;

 private:
  // An axis is a nest of these, the outermost first. One of size 1 has none, and a stride of 0 repeats.
  struct Loop {
    int64_t extent, stride;
  };
  using Axis = std::vector<Loop>;

  CacheView with(Shape shape, std::vector<Axis> axes) const;
  int64_t stride(int64_t axis) const { return axes_[axis].empty() ? 0 : axes_[axis].front().stride; }
  int64_t offset(int64_t axis, int64_t index) const;
  int64_t rows_that_share(int64_t rows) const;
  bool is_contiguous(int64_t axis) const {
    return axes_[axis].empty() || (axes_[axis].size() == 1 && stride(axis) == 1);
  }

  std::shared_ptr<CacheMemory> memory_;
  Shape shape_;
  std::vector<Axis> axes_;
  float factor_ = 1;
  bool is_corner_ = true;
};

}  // namespace onnxscope
