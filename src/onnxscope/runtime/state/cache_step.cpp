#include "onnxscope/runtime/state/cache_step.h"

#include <algorithm>
#include <array>
#include <functional>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/ops/layout.h"

namespace onnxscope {
namespace {

void append_in_place(KernelCall& call) {
  const Shape& past = call.input(0).shape();
  const int64_t axis = std::ranges::mismatch(past, call.output(0).shape()).in1 - past.begin();
  if (axis == std::ssize(past)) return;
  int64_t first = past[axis];
  for (int i = 1; i < call.input_count(); first += call.input(i++).dim(axis))
    CacheView::in(call.input(0))->write(call.input(i), axis, first);
}

void multiply_by_cache(KernelCall& call) { CacheView::in(call.input(1))->multiply(call.input(0), call.output(0)); }

// The operator's own kernel works in place, on the whole of the memory and in its type.
void scatter_in_place(const Kernel& scatter, KernelCall& call) {
  Datum whole = CacheView::in(call.input(0))->memory()->tensor;
  const Datum update = convert(call.input(1), whole.tensor.type());
  const std::array<const Datum*, 3> inputs{&whole, &update, call.has_input(2) ? &call.input_datum(2) : nullptr};
  const std::array outputs{&whole};
  KernelCall on_memory(inputs, outputs);
  scatter(on_memory);
}

bool has_standard_kernel(const Step& step) { return step.row == KernelTable::standard().find(*step.op); }

}  // namespace

CacheStep::CacheStep(const Step& step, std::span<const Datum*> inputs, std::span<const Fact> results)
    : step_(step),
      node_(*step.node),
      inputs_(inputs),
      results_(results),
      kernel_(&step.kernel),
      outputs_(results.size()),
      takes_view_(inputs.size()) {
  const bool is_plain = has_standard_kernel(step) && std::ranges::count(node_.outputs, kAbsent) + 1 == results.size();
  const std::optional<Shape> shape = is_plain && node_.has_output(0) ? fixed_shape(results[0]) : std::nullopt;
  if (const std::optional<CacheView> result = shape ? view_of_result(*shape) : std::nullopt) {
    outputs_[0] = result->stand_in(results[0].type);
    kernel_ = nullptr;
    return;
  }
  choose_kernel();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (view(i) == nullptr || takes_view_[i] || !reads_contents(node_, i)) continue;
    const Tensor& stand_in = inputs[i]->tensor;
    if (!view(i)->is_dense(stand_in.type())) copied_bytes_ += byte_size(stand_in.type(), stand_in.size());
    inputs[i] = &copies_.emplace_back(view(i)->dense(stand_in.type()));
  }
}

const CacheView* CacheStep::view(size_t input) const {
  return input < inputs_.size() && inputs_[input] != nullptr ? CacheView::in(inputs_[input]->tensor) : nullptr;
}

std::optional<CacheView> CacheStep::view_of_result(const Shape& shape) const {
  if (node_.is("Concat")) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (view(i) != nullptr && view(i)->shape() == shape) return *view(i);  // the others are empty
    }
  }
  if (node_.is("Mul") || node_.is("Div")) {
    const std::optional<CacheView> scaled = scaled_view();
    return scaled ? std::optional(scaled->expanded(shape)) : std::nullopt;
  }
  const CacheView* first = view(0);
  if (first == nullptr) return std::nullopt;
  const DataType type = inputs_[0]->tensor.type();
  if (step_.row->aliasing == Aliasing::kView && results_[0].type == type) return first->reshaped(shape);
  if (node_.is("Expand")) return first->expanded(shape);
  if (node_.is("Transpose"))
    return first->transposed(checked_permutation(Attributes(node_).integers("perm"), std::ssize(shape)));
  const bool keeps_values = results_[0].type == type || results_[0].type == first->memory()->tensor.type();
  return node_.is("Cast") && keeps_values && bit_width(type) >= 16 ? std::optional(*first) : std::nullopt;
}

std::optional<CacheView> CacheStep::scaled_view() const {
  const size_t cache = view(0) != nullptr ? 0 : 1;
  const Tensor& other = inputs_[1 - cache]->tensor;
  if (view(1 - cache) != nullptr || other.size() != 1 || !view(cache)->holds_floats()) return std::nullopt;
  if (node_.is("Div") && cache == 1) return std::nullopt;
  // A factor is applied late, which must neither cause nor prevent an overflow.
  const double factor = node_.is("Div") ? 1 / other.double_at(0) : other.double_at(0);
  return factor > 0x1p-20 && factor < 0x1p20 ? std::optional(view(cache)->scaled(static_cast<float>(factor)))
                                             : std::nullopt;
}

// Lets the output be the input's own memory. What is appended disturbs no other reader of the input, but what keeps its
// shape overwrites it.
bool CacheStep::extend(size_t input, size_t output) {
  const CacheView* past = view(input);
  const std::optional<Shape> shape = node_.has_output(output) ? fixed_shape(results_[output]) : std::nullopt;
  if (past == nullptr || !shape || !past->is_corner() || past->memory()->is_written) return false;
  if (!std::ranges::equal(*shape, past->memory()->tensor.shape(), std::less_equal())) return false;
  constexpr int kOwnerAndView = 2;
  const bool is_last_reader = std::ranges::count(step_.dying, node_.inputs[input]) > 0 &&
                              inputs_[input]->tensor.storage().use_count() == 1 &&
                              past->memory().use_count() == kOwnerAndView;
  if (*shape == past->shape() && !is_last_reader) return false;
  past->memory()->is_written = takes_view_[input] = true;
  outputs_[output] = CacheView(past->memory(), *shape).stand_in(results_[output].type);
  return true;
}

void CacheStep::choose_kernel() {
  const auto offer_heads = [&](size_t input) {
    if (view(input) != nullptr) takes_view_[input] = view(input)->is_heads();
  };
  if (step_.reads_heads_in_place) std::ranges::for_each(std::array{1, 2}, offer_heads);
  if (!has_standard_kernel(step_)) return;

  if (node_.is("Concat") && extend(0, 0)) {
    replacement_ = append_in_place;
  } else if (node_.is("TensorScatter") && view(0) != nullptr && view(0)->shape() == view(0)->memory()->tensor.shape() &&
             extend(0, 0)) {
    replacement_ = [&scatter = step_.kernel](KernelCall& call) { scatter_in_place(scatter, call); };
  } else if (node_.is("MatMul") && view(1) != nullptr && view(1)->is_matrices() && inputs_[0]->tensor.rank() >= 2) {
    takes_view_[1] = true;
    replacement_ = multiply_by_cache;
  } else if (const std::optional<int> past = first_past_input(node_);
             past && node_.op_type.ends_with("Attention") && node_.op_type != "LinearAttention") {
    for (const int part : {0, 1}) {
      if (view(*past + part) != nullptr && view(*past + part)->holds_floats()) extend(*past + part, 1 + part);
    }
    const bool has_own_cache = node_.has_input(*past) || node_.has_output(1) || node_.has_output(2);
    if (step_.op->domain == kOnnx && !has_own_cache) std::ranges::for_each(std::array{1, 2}, offer_heads);
  }
  if (replacement_) kernel_ = &replacement_;
}

}  // namespace onnxscope
