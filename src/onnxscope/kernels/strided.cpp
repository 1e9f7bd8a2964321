#include "onnxscope/kernels/strided.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/packed_bits.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

constexpr int64_t kCopyGrainBytes = 96 << 10;
// The piece of a transposition that is one unit of work, as rows and columns of the source.
constexpr int64_t kTileRows = 1024;
constexpr int64_t kTileColumns = 64;

}  // namespace

AxisSplit::AxisSplit(const Shape& shape, int64_t first, int64_t last) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    int64_t& part = axis < first ? outer : axis <= last ? extent : inner;
    part = checked_mul(part, shape[axis]);
  }
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis)
    strides[axis - 1] = checked_mul(strides[axis], shape[axis]);
  return strides;
}

StridedLoop StridedLoop::broadcasting(std::initializer_list<std::span<const int64_t>> shapes) {
  StridedLoop loop;
  const std::span<const int64_t> target = *shapes.begin();
  Offsets dense{1, 1, 1, 1};
  for (size_t back = 1; back <= target.size(); ++back) {
    const int64_t extent = target[target.size() - back];
    Offsets strides{};
    for (size_t i = 0; i < shapes.size(); ++i) {
      const std::span<const int64_t> shape = shapes.begin()[i];
      if (back > shape.size() || shape[shape.size() - back] == 1) continue;
      require(shape[shape.size() - back] == extent, "a size of {} does not broadcast to {}", shape[shape.size() - back],
              extent);
      strides[i] = dense[i];
      dense[i] = checked_mul(dense[i], extent);
    }
    loop.add_outer_axis(extent, strides);
  }
  return loop;
}

void StridedLoop::add_outer_axis(int64_t extent, const Offsets& strides) {
  size_ = checked_mul(size_, extent);
  if (extent == 1 || size_ == 0) return;
  Axis& inner = axes_[rank_ - 1];
  const auto continues = [&](int64_t outer_stride, int64_t stride) { return outer_stride == stride * inner.extent; };
  if (inner.extent == 1) {
    inner = {extent, strides};
  } else if (std::ranges::equal(strides, inner.strides, continues)) {
    inner.extent *= extent;
  } else {
    axes_[rank_++] = {extent, strides};
  }
}

void StridedLoop::run(int64_t begin, int64_t end, Body body) const {
  if (begin >= end) return;
  std::array<int64_t, kMostAxes> position;
  Offsets at{};
  const auto move = [&](int axis, int64_t steps) {
    position[axis] += steps;
    for (size_t i = 0; i < at.size(); ++i) at[i] += steps * axes_[axis].strides[i];
  };
  std::fill_n(position.begin(), rank_, 0);
  for (int64_t axis = 0, rest = begin; rest > 0; rest /= axes_[axis++].extent) move(axis, rest % axes_[axis].extent);
  for (int64_t left = end - begin;;) {
    const int64_t length = std::min(axes_[0].extent - position[0], left);
    body(at, length);
    left -= length;
    if (left == 0) return;
    if (position[0] != 0) move(0, -position[0]);
    int axis = 1;
    for (; position[axis] + 1 == axes_[axis].extent; ++axis) move(axis, -position[axis]);
    move(axis, 1);
  }
}

void StridedLoop::run_parallel(std::string_view label, int64_t grain, Body body, std::source_location site) const {
  parallel_for(
      label, size_, grain, [&](int64_t begin, int64_t end) { run(begin, end, body); }, site);
}

template <class T>
void Copier::copy_as(const Copier& self, Cursor to, Cursor from, int64_t count) {
  const T* source = reinterpret_cast<const T*>(self.from_) + from.index;
  T* target = reinterpret_cast<T*>(self.to_) + to.index;
  if (to.step == 1 && from.step == 1 && count > 1) {
    std::copy_n(source, count, target);
  } else if (to.step == 1 && from.step == 0 && count > 1) {
    // Doubling what is filled already lets memcpy do the work.
    int64_t filled = std::min<int64_t>(count, 16);
    std::fill_n(target, filled, *source);
    for (int64_t more = 0; filled < count; filled += more) {
      more = std::min({filled, count - filled, int64_t{2048}});
      std::copy_n(target, more, target + filled);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) target[i * to.step] = source[i * from.step];
  }
}

void Copier::copy_packed(const Copier& self, Cursor to, Cursor from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const unsigned code = packed_code(self.from_, self.width_, from.index + i * from.step);
    set_packed_code(self.to_, self.width_, to.index + i * to.step, self.to_size_, code);
  }
}

Copier::Copier(const Tensor& from, Tensor& to)
    : from_(from.data()), to_(to.mutable_data()), to_size_(to.size()), width_(bit_width(to.type())) {
  if (from.type() != to.type()) fail("the types {} and {} differ", name_of(to.type()), name_of(from.type()));
  // Arrays of bytes may alias anything, and need no alignment.
  switch (width_) {
    case 0: copy_ = copy_as<std::string>; break;
    case 8: copy_ = copy_as<std::byte>; break;
    case 16: copy_ = copy_as<std::array<std::byte, 2>>; break;
    case 32: copy_ = copy_as<std::array<std::byte, 4>>; break;
    case 64: copy_ = copy_as<std::array<std::byte, 8>>; break;
    case 128: copy_ = copy_as<std::array<std::byte, 16>>; break;
    default: copy_ = copy_packed;
  }
}

int64_t Copier::grain(int64_t piece_size) const {
  if (width_ % 8 != 0) return int64_t{1} << 48;
  return std::max<int64_t>(kCopyGrainBytes / std::max(width_ / 8, 4) / std::max<int64_t>(piece_size, 1), 1);
}

void Copier::operator()(const StridedLoop& loop, int64_t to_start, int64_t from_start) const {
  if (loop.size() == 0) return;
  const int64_t to_step = loop.step(0);
  const int64_t from_step = loop.step(1);
  if ((width_ == 32 || (width_ == 8 && loop.axes()[0].extent >= 8)) && to_step == 1 && from_step > 1) {
    const auto axes = loop.axes();
    const auto dense = std::ranges::find(axes, 1, [](const StridedLoop::Axis& axis) { return axis.strides[1]; });
    if (dense != axes.end()) return copy_transposed(loop, dense - axes.begin(), to_start, from_start);
  }
  if (from_step > 1 && loop.axes().size() > 1 && loop.axes()[0].extent <= 4 && loop.axes()[1].extent >= 16)
    return copy_interleaved(loop, to_start, from_start);
  loop.run_parallel("copy", grain(), [&](const StridedLoop::Offsets& at, int64_t length) {
    (*this)(to_start + at[0], from_start + at[1], length, to_step, from_step);
  });
}

// The innermost axis is too short to be worth a call, as the colours of a pixel are, so the runs go along the next one.
void Copier::copy_interleaved(const StridedLoop& loop, int64_t to_start, int64_t from_start) const {
  const int64_t few = loop.axes()[0].extent;
  StridedLoop outer;
  for (const StridedLoop::Axis& axis : loop.axes().subspan(1)) outer.add_outer_axis(axis.extent, axis.strides);
  outer.run_parallel("copy", grain(few), [&](const StridedLoop::Offsets& at, int64_t length) {
    for (int64_t i = 0; i < few; ++i)
      (*this)(to_start + at[0] + i * loop.step(0), from_start + at[1] + i * loop.step(1), length, outer.step(0),
              outer.step(1));
  });
}

// The destination is dense along the innermost axis, and the source along another: those two are moved as tiles.
void Copier::copy_transposed(const StridedLoop& loop, int source_axis, int64_t to_start, int64_t from_start) const {
  const StridedLoop::Axis rows = loop.axes()[0];
  const StridedLoop::Axis columns = loop.axes()[source_axis];
  const int64_t bytes = width_ / 8;
  const auto transpose = bytes == 4 ? simd::transpose32 : simd::transpose8;
  StridedLoop tiles;  // operands 2 and 3 are a tile's first column and first row
  tiles.add_outer_axis(ceil_div(columns.extent, kTileColumns),
                       {kTileColumns * columns.strides[0], kTileColumns, kTileColumns, 0});
  tiles.add_outer_axis(ceil_div(rows.extent, kTileRows), {kTileRows, kTileRows * rows.strides[1], 0, kTileRows});
  for (int axis = 1; axis < std::ssize(loop.axes()); ++axis) {
    if (axis != source_axis) tiles.add_outer_axis(loop.axes()[axis].extent, loop.axes()[axis].strides);
  }
  const int64_t tile_size = std::min(rows.extent, kTileRows) * std::min(columns.extent, kTileColumns);
  tiles.run_parallel("transpose", grain(tile_size), [&](const StridedLoop::Offsets& first, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const auto at = [&](int operand) { return first[operand] + i * tiles.step(operand); };
      transpose(from_ + (from_start + at(1)) * bytes, rows.strides[1], std::min(kTileRows, rows.extent - at(3)),
                std::min(kTileColumns, columns.extent - at(2)), to_ + (to_start + at(0)) * bytes, columns.strides[0]);
    }
  });
}

void broadcast_into(const Tensor& from, Tensor& to) {
  Copier(from, to)(StridedLoop::broadcasting({to.shape(), from.shape()}));
}

void fill_zero(Tensor& tensor) {
  if (tensor.type() == DataType::kString) {
    std::fill_n(tensor.mutable_data<std::string>(), tensor.size(), std::string());
  } else {
    std::fill_n(tensor.mutable_data(), byte_size(tensor.type(), tensor.size()), std::byte{0});
  }
}

void transpose_into(const Tensor& from, std::span<const int64_t> permutation, Tensor& to) {
  const Shape strides = dense_strides(from.shape());
  StridedLoop loop;
  for (auto axis = permutation.rbegin(); axis != permutation.rend(); ++axis) {
    loop.add_outer_axis(from.dim(*axis), {loop.size(), strides[*axis]});
  }
  Copier(from, to)(loop);
}

Tensor transposed(const Tensor& from, std::span<const int64_t> permutation) {
  Shape shape;
  for (const int64_t axis : permutation) shape.push_back(from.dim(axis));
  Tensor to(from.type(), std::move(shape));
  transpose_into(from, permutation, to);
  return to;
}

}  // namespace onnxscope
