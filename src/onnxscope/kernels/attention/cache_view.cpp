#include "onnxscope/kernels/attention/cache_view.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/thin_gemm.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

// A stand-in's deleter, which is the one thing that a shared_ptr<void> can be asked for.
struct ViewOwner {
  void operator()(const void* /*no_elements*/) const {}

  CacheView view;
};

}  // namespace

CacheView::CacheView(std::shared_ptr<CacheMemory> memory, Shape shape)
    : memory_(std::move(memory)), shape_(std::move(shape)), axes_(shape_.size()) {
  const Shape strides = dense_strides(memory_->tensor.shape());
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1) axes_[axis] = {{shape_[axis], strides[axis]}};
  }
}

const CacheView* CacheView::in(const Tensor& tensor) {
  const ViewOwner* owner = tensor.data() == nullptr ? std::get_deleter<ViewOwner>(tensor.storage()) : nullptr;
  return owner != nullptr ? &owner->view : nullptr;
}

Tensor CacheView::stand_in(DataType type) const {
  const std::shared_ptr<const void> owner(static_cast<const std::byte*>(nullptr), ViewOwner{*this});
  return {type, shape_, Bytes(owner, nullptr, byte_size(type, checked_product(shape_)))};
}

CacheView CacheView::with(Shape shape, std::vector<Axis> axes) const {
  CacheView view = *this;
  view.shape_ = std::move(shape);
  view.axes_ = std::move(axes);
  view.is_corner_ = false;
  return view;
}

// The loops keep their order, and are dealt out to the new axes. One may be split between two.
std::optional<CacheView> CacheView::reshaped(const Shape& shape) const {
  if (shape == shape_) return *this;
  if (checked_product(shape) == 0) return std::nullopt;
  Axis loops;
  for (const Axis& axis : axes_) loops.insert(loops.end(), axis.begin(), axis.end());
  std::vector<Axis> axes(shape.size());
  auto next = loops.begin();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t left = shape[axis]; left > 1; left /= axes[axis].back().extent) {
      if (left % next->extent == 0) {
        axes[axis].push_back(*next++);
      } else if (next->extent % left == 0) {
        next->extent /= left;
        axes[axis].push_back({left, next->stride * next->extent});
      } else {
        return std::nullopt;
      }
    }
  }
  return with(shape, std::move(axes));
}

CacheView CacheView::expanded(const Shape& shape) const {
  if (shape == shape_) return *this;
  std::vector<Axis> axes(shape.size() - shape_.size());
  axes.insert(axes.end(), axes_.begin(), axes_.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis].empty() && shape[axis] != 1) axes[axis] = {{shape[axis], 0}};
  }
  return with(shape, std::move(axes));
}

CacheView CacheView::transposed(std::span<const int64_t> permutation) const {
  Shape shape;
  std::vector<Axis> axes;
  for (const int64_t axis : permutation) {
    shape.push_back(shape_[axis]);
    axes.push_back(axes_[axis]);
  }
  return with(std::move(shape), std::move(axes));
}

CacheView CacheView::scaled(float factor) const {
  CacheView view = with(shape_, axes_);
  view.factor_ *= factor;
  return view;
}

bool CacheView::is_dense(DataType type) const {
  return is_corner_ && shape_ == memory_->tensor.shape() && type == memory_->tensor.type();
}

Tensor CacheView::dense(DataType type) const {
  if (is_dense(type)) return memory_->tensor;
  Tensor copy(memory_->tensor.type(), shape_);
  if (copy.size() == 0) return {type, shape_};
  StridedLoop walk;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    for (auto loop = axis->rbegin(); loop != axis->rend(); ++loop)
      walk.add_outer_axis(loop->extent, {walk.size(), loop->stride});
  }
  Copier(memory_->tensor, copy)(walk);
  if (factor_ != 1)
    simd::binary_right_scalar(simd::Binary::kMul, copy.data<float>(), factor_, copy.mutable_data<float>(), copy.size());
  return convert(copy, type);
}

void CacheView::write(const Tensor& part, int64_t axis, int64_t first) const {
  if (part.size() == 0) return;
  Tensor& whole = memory_->tensor;
  const Shape strides = dense_strides(whole.shape());
  StridedLoop walk;
  for (int64_t i = part.rank() - 1; i >= 0; --i) walk.add_outer_axis(part.dim(i), {strides[i], walk.size()});
  const Tensor converted = convert(part, whole.type());
  Copier(converted, whole)(walk, first * strides[axis]);
}

bool CacheView::is_heads() const {
  const int64_t rank = std::ssize(shape_);
  if (!holds_floats() || factor_ != 1 || (rank != 3 && rank != 4) || !is_contiguous(rank - 1)) return false;
  const bool repeats_heads = rank == 4 && axes_[1].size() == 2 && axes_[1][1].stride == 0;
  return axes_[0].size() <= 1 && (axes_[1].size() <= 1 || repeats_heads) && axes_[2].size() <= 1;
}

Heads CacheView::heads(int64_t heads) const {
  const auto* data = memory_->tensor.data<float>();
  if (shape_.size() == 3) {
    const int64_t size = shape_[2] / heads;
    return {data, shape_[0], heads, shape_[1], size, stride(0), size, stride(1)};
  }
  const int64_t distinct = axes_[1].empty() ? 1 : axes_[1].front().extent;
  return {data, shape_[0], distinct, shape_[2], shape_[3], stride(0), stride(1), stride(2)};
}

bool CacheView::is_matrices() const {
  const int64_t rows = std::ssize(shape_) - 2;
  return holds_floats() && rows >= 0 && checked_product(shape_) > 0 && axes_[rows].size() <= 1 &&
         axes_[rows + 1].size() <= 1 && (is_contiguous(rows) || is_contiguous(rows + 1));
}

int64_t CacheView::offset(int64_t axis, int64_t index) const {
  int64_t offset = 0;
  for (auto loop = axes_[axis].rbegin(); loop != axes_[axis].rend(); index /= loop++->extent)
    offset += index % loop->extent * loop->stride;
  return offset;
}

void CacheView::multiply(const Tensor& a, Tensor& product) const {
  if (product.size() == 0) return;
  const int64_t rank = std::ssize(shape_), m = a.dim(-2), k = a.dim(-1), n = shape_.back();
  const bool is_transposed = !is_contiguous(rank - 1);
  const Tensor left = convert(a, DataType::kFloat32);
  Tensor result = product.type() == DataType::kFloat32 ? product : Tensor(DataType::kFloat32, product.shape());
  const auto product_at = [&](int64_t index) {
    int64_t left_at = 0, right_at = 0;
    for (int64_t back = 3, rest = index, step = m * k; back <= product.rank(); rest /= product.dim(-back++)) {
      const int64_t place = rest % product.dim(-back);
      if (back <= rank) right_at += offset(rank - back, place);
      if (back > a.rank()) continue;
      left_at += place % a.dim(-back) * step;
      step *= a.dim(-back);
    }
    const simd::Matrix right{memory_->tensor.data<float>() + right_at, stride(is_transposed ? rank - 1 : rank - 2),
                             is_transposed};
    return simd::ThinGemm{
        m, n, k, left.data<float>() + left_at, k, right, result.mutable_data<float>() + index * m * n, n, factor_};
  };
  const int64_t count = product.size() / (m * n);
  if (m == 1) {
    const int64_t sharing = a.rank() > 2 ? rows_that_share(a.dim(-3)) : 1;
    simd::thin_gemm_batch(count / sharing, [&](int64_t group) {
      simd::ThinGemm joined = product_at(group * sharing);
      joined.m = sharing;
      return joined;
    });
  } else {
    simd::gemm_batch(count, [&](int64_t index) {
      const simd::ThinGemm each = product_at(index);
      return simd::Gemm{m, n, k, {each.a, k}, each.b, each.c, n, {.scale = factor_}};
    });
  }
  convert(result, product);
}

// Of a stack of that many rows, how many neighbours meet the same matrix.
int64_t CacheView::rows_that_share(int64_t rows) const {
  if (shape_.size() < 3 || shape_.end()[-3] == 1) return rows;
  const Loop& innermost = axes_.end()[-3].back();
  return rows > 1 && innermost.stride == 0 ? innermost.extent : 1;
}

}  // namespace onnxscope
