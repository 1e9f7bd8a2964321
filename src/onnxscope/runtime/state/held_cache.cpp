#include "onnxscope/runtime/state/held_cache.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {

// Attention computes in float32, so a narrower cache would be widened again at each step.
DataType HeldCache::stored_type() const {
  const DataType type = cache_.past.type;
  const bool is_half = type == DataType::kFloat16 || type == DataType::kBfloat16;
  return is_half && stays_in_place_ && cache_.kind != CacheKind::kRecurrent ? DataType::kFloat32 : type;
}

int64_t HeldCache::bytes() const { return memory_ ? byte_size(memory_->tensor.type(), memory_->tensor.size()) : 0; }

Tensor HeldCache::copy() const {
  const CacheView view(memory_, shape_);
  return view.is_dense(cache_.past.type) ? memory_->tensor.clone() : view.dense(cache_.past.type);
}

void HeldCache::move_to(Shape room) {
  const Tensor contents = is_empty() ? Tensor() : CacheView(memory_, shape_).dense(memory_->tensor.type());
  auto memory = std::make_shared<CacheMemory>(CacheMemory{{stored_type(), std::move(room)}});
  fill_zero(memory->tensor);
  if (!is_empty()) CacheView(memory, shape_).write(contents, 0, 0);
  memory_ = std::move(memory);
}

Tensor HeldCache::past_for(const StepSizes& sizes) {
  const bool grows = cache_.kind == CacheKind::kGrowing;
  const Shape shape = is_empty() ? sizes.shape_of(cache_.past.shape) : shape_;
  Shape room = shape;
  if (grows && stays_in_place_) room[cache_.axis] = std::max(sizes.capacity, shape[cache_.axis]);
  const bool has_room = memory_ && memory_->tensor.shape() == room && memory_->tensor.type() == stored_type();
  if (!has_room) {
    move_to(std::move(room));
  } else if (is_empty() && (!grows || sizes.past > 0)) {
    fill_zero(memory_->tensor);
  }
  shape_ = shape;
  memory_->is_written = false;
  return CacheView(memory_, shape_).stand_in(cache_.past.type);
}

int64_t HeldCache::take_present(const Tensor& present) {
  const CacheView* view = CacheView::in(present);
  const bool is_in_place = view != nullptr && view->is_corner() && view->memory() == memory_;
  // A branch for the prompt makes the present anew, where later steps extend it.
  const bool is_first = checked_product(shape_) == 0;
  if (!is_in_place) {
    const bool is_shared = view != nullptr && view->is_dense(present.type());
    memory_ = std::make_shared<CacheMemory>(CacheMemory{view == nullptr ? present
                                                        : is_shared     ? view->memory()->tensor.clone()
                                                                        : view->dense(present.type())});
  }
  shape_ = present.shape();
  if (is_in_place || is_first || !cache_.has_positions()) return 0;
  stays_in_place_ = false;
  return bytes();
}

void HeldCache::set(const Tensor& contents) {
  const bool fits = memory_ && cache_.kind == CacheKind::kGrowing && stays_in_place_ &&
                    std::ranges::equal(contents.shape(), memory_->tensor.shape(), std::less_equal());
  if (fits) {
    CacheView(memory_, contents.shape()).write(contents, 0, 0);
  } else {
    memory_ = std::make_shared<CacheMemory>(CacheMemory{contents.clone()});
  }
  shape_ = contents.shape();
}

}  // namespace onnxscope
