// The operators whose outputs' sizes depend on the data.

#include <algorithm>
#include <numeric>

#include "onnxscope/base/limits.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/indexing.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

std::vector<int64_t> nonzero_indices(const Tensor& tensor) {
  const Tensor truths = convert(tensor, DataType::kBool);
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < truths.size(); ++i) {
    if (truths.data<uint8_t>()[i] != 0) indices.push_back(i);
  }
  return indices;
}

Kernel make_non_zero(KernelSetup& setup) {
  if (bit_width(setup.type(0)) == 0 || is_complex(setup.type(0))) setup.refuse_type(0);
  return [](KernelCall& call) {
    const Tensor& x = call.input(0);
    const std::vector<int64_t> indices = nonzero_indices(x);
    const int64_t count = std::ssize(indices);
    Tensor y(DataType::kInt64, {x.rank(), count});
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t axis = x.rank() - 1, rest = indices[i]; axis >= 0; rest /= x.dim(axis--)) {
        y.mutable_data<int64_t>()[axis * count + i] = rest % x.dim(axis);
      }
    }
    call.set_output(0, std::move(y));
  };
}

// The input as slices along an axis. Without one, the slices are its elements.
struct SlicedInput {
  SlicedInput(const Tensor& input, std::optional<int64_t> along)
      : tensor(along ? input : input.reshaped({input.size()})),
        axis(normalize_axis(along.value_or(0), tensor.rank())) {}

  Tensor taken(std::span<const int64_t> indices) const {
    Shape shape = tensor.shape();
    shape[axis] = std::ssize(indices);
    Tensor result(tensor.type(), std::move(shape));
    gather_slices(tensor, axis, indices, result);
    return result;
  }

  Tensor tensor;
  int64_t axis;
};

std::optional<int64_t> optional_axis(const KernelSetup& setup) {
  return setup.attributes().has("axis") ? std::optional(setup.attributes().integer("axis")) : std::nullopt;
}

Kernel make_compress(KernelSetup& setup) {
  setup.require_type(1, {DataType::kBool});
  return [axis = optional_axis(setup)](KernelCall& call) {
    call.set_output(0, SlicedInput(call.input(0), axis).taken(nonzero_indices(call.input(1))));
  };
}

// Negative, zero or positive. NaN is the largest number, and equal to itself.
int compare_elements(const Tensor& x, int64_t a, int64_t b) {
  const auto order = [](const auto& p, const auto& q) { return p < q ? -1 : q < p ? 1 : 0; };
  if (x.type() == DataType::kString) return order(x.data<std::string>()[a], x.data<std::string>()[b]);
  if (x.type() == DataType::kInt64) return order(x.data<int64_t>()[a], x.data<int64_t>()[b]);
  if (x.type() == DataType::kUint64) return order(x.data<uint64_t>()[a], x.data<uint64_t>()[b]);
  const double p = x.data<double>()[a];
  const double q = x.data<double>()[b];
  return is_nan(p) || is_nan(q) ? order(is_nan(p), is_nan(q)) : order(p, q);
}

// For each distinct slice, in ascending order, the indices at which it occurs.
std::vector<std::vector<int64_t>> group_equal_slices(const SlicedInput& input) {
  const DataType type = input.tensor.type();
  const Tensor keys = convert(input.tensor, is_floating(type) ? DataType::kFloat64 : arithmetic_type(type));
  const AxisSplit split(keys.shape(), input.axis);
  require(keys.size() > 0 || split.extent <= limits::kFoldedElements, "{} slices are empty", split.extent);
  const auto compare = [&](int64_t a, int64_t b) {
    int order = 0;
    for (int64_t i = 0; order == 0 && i < split.outer * split.inner; ++i) {
      const int64_t first = i / split.inner * split.extent * split.inner + i % split.inner;
      order = compare_elements(keys, first + a * split.inner, first + b * split.inner);
    }
    return order;
  };
  std::vector<int64_t> order(split.extent);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return compare(a, b) < 0; });
  std::vector<std::vector<int64_t>> groups;
  for (const int64_t index : order) {
    if (groups.empty() || compare(groups.back().front(), index) != 0) groups.emplace_back();
    groups.back().push_back(index);
  }
  return groups;
}

Kernel make_unique_slices(KernelSetup& setup) {
  if (is_complex(setup.type(0))) setup.refuse_type(0);
  return [axis = optional_axis(setup), sorted = setup.attributes().flag("sorted", true)](KernelCall& call) {
    const SlicedInput input(call.input(0), axis);
    std::vector<std::vector<int64_t>> groups = group_equal_slices(input);
    if (!sorted) std::sort(groups.begin(), groups.end());
    std::vector<int64_t> firsts;
    std::vector<int64_t> counts;
    for (const std::vector<int64_t>& group : groups) {
      for (const int64_t index : group) {
        if (call.has_output(2)) call.output(2).mutable_data<int64_t>()[index] = std::ssize(firsts);
      }
      firsts.push_back(group.front());
      counts.push_back(std::ssize(group));
    }
    call.set_output(0, input.taken(firsts));
    call.set_output(1, Tensor::from_ints(firsts, {std::ssize(groups)}));
    call.set_output(3, Tensor::from_ints(counts, {std::ssize(groups)}));
  };
}

}  // namespace

void add_filtering_kernels(KernelTable& table) {
  table.add({kOnnx, "NonZero", make_non_zero});
  table.add({kOnnx, "Compress", make_compress});
  table.add({kOnnx, "Unique", make_unique_slices});
}

}  // namespace onnxscope
