#pragma once

#include <array>
#include <cstdint>
#include <source_location>
#include <span>
#include <string_view>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// A tensor seen as [outer, extent, inner], where the middle stands for the axes [first, last].
struct AxisSplit {
  AxisSplit(const Shape& shape, int64_t first, int64_t last);
  AxisSplit(const Shape& shape, int64_t axis) : AxisSplit(shape, axis, axis) {}

  int64_t outer = 1, extent = 1, inner = 1;
};

// In elements, row-major.
Shape dense_strides(const Shape& shape);

// A nest of loops over up to four operands, each with its own strides, in elements. It drops axes of size one and
// merges those that every operand crosses without a gap, so that the innermost runs are as long as they can be.
class StridedLoop {
 public:
  using Offsets = std::array<int64_t, 4>;
  struct Axis {
    int64_t extent;
    Offsets strides;
  };
  // A run of `length` elements: operand i starts at `at[i]` and advances by step(i).
  using Body = FunctionRef<void(const Offsets& at, int64_t length)>;

  StridedLoop() { axes_[0] = {1, {}}; }
  // Over the first shape. Each operand is dense and has one of the shapes, which broadcast to the first.
  static StridedLoop broadcasting(std::initializer_list<std::span<const int64_t>> shapes);

  // Wraps a loop around those so far.
  void add_outer_axis(int64_t extent, const Offsets& strides);

  int64_t size() const { return size_; }
  int64_t step(int operand) const { return axes_[0].strides[operand]; }
  std::span<const Axis> axes() const { return std::span(axes_).first(rank_); }  // innermost first; never empty

  // Elements [begin, end), in order, on this thread.
  void run(int64_t begin, int64_t end, Body body) const;
  void run_parallel(std::string_view label, int64_t grain, Body body,
                    std::source_location site = std::source_location::current()) const;

 private:
  static constexpr int kMostAxes = 64;  // each at least doubles the size

  std::array<Axis, kMostAxes> axes_;
  int rank_ = 1;
  int64_t size_ = 1;
};

// Copies elements of any type between two tensors, which must have the same one. Nothing checks the indices.
class Copier {
 public:
  Copier(const Tensor& from, Tensor& to);

  void operator()(int64_t to_index, int64_t from_index, int64_t count = 1, int64_t to_step = 1,
                  int64_t from_step = 1) const {
    copy_(*this, {to_index, to_step}, {from_index, from_step}, count);
  }

  // Every element of the loop, in parallel. Its operand 0 is the destination and its operand 1 the source.
  void operator()(const StridedLoop& loop, int64_t to_start = 0, int64_t from_start = 0) const;

  // How many pieces of `piece_size` elements are worth a thread. Packed elements are never shared out.
  int64_t grain(int64_t piece_size = 1) const;

 private:
  struct Cursor {
    int64_t index, step;
  };

  template <class T>
  static void copy_as(const Copier& self, Cursor to, Cursor from, int64_t count);
  static void copy_packed(const Copier& self, Cursor to, Cursor from, int64_t count);
  void copy_interleaved(const StridedLoop& loop, int64_t to_start, int64_t from_start) const;
  void copy_transposed(const StridedLoop& loop, int source_axis, int64_t to_start, int64_t from_start) const;

  const std::byte* from_;
  std::byte* to_;
  int64_t to_size_;
  int width_;  // in bits
  void (*copy_)(const Copier&, Cursor, Cursor, int64_t);
};

// Stretches `from` to the shape of `to`. From a single element, that fills it.
void broadcast_into(const Tensor& from, Tensor& to);
// Sets every element to zero, or to the empty string.
void fill_zero(Tensor& tensor);
// Axis i of the result is axis permutation[i] of `from`. `to` may have any shape of the right size.
void transpose_into(const Tensor& from, std::span<const int64_t> permutation, Tensor& to);
Tensor transposed(const Tensor& from, std::span<const int64_t> permutation);

}  // namespace onnxscope
