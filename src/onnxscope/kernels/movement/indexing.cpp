#include "onnxscope/kernels/movement/indexing.h"

#include <algorithm>
#include <cstring>

#include "onnxscope/base/limits.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/indexing.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

void require_index_type(const KernelSetup& setup, int input) {
  setup.require_type(input, {DataType::kInt32, DataType::kInt64});
}

Kernel make_gather(KernelSetup& setup) {
  require_index_type(setup, 1);
  // Few rows of an embedding are ever read, so it stays where it lies in the file.
  std::optional<Tensor> table;
  if (const Tensor* constant = setup.constant(0);
      constant != nullptr && constant->size() > limits::kFoldedInputElements) {
    table = *constant;
    setup.mark_packed(0);
  }
  return [table, axis = setup.attributes().integer("axis", 0)](KernelCall& call) {
    const Tensor& data = table ? *table : call.input(0);
    const Tensor indices = convert(call.input(1), DataType::kInt64);
    gather_slices(data, normalize_axis(axis, data.rank()), std::span(indices.data<int64_t>(), indices.size()),
                  call.output(0));
  };
}

// The places in the data that indices name, in their order: each is `slice` elements from one of `starts`.
struct Selection {
  std::vector<int64_t> starts;
  int64_t slice = 1;
};

using Selector = Selection (*)(const Tensor& data, const Tensor& indices, int64_t setting);

Selection select_elements(const Tensor& data, const Tensor& indices, int64_t axis) {
  axis = normalize_axis(axis, data.rank());
  const Shape strides = dense_strides(data.shape());
  StridedLoop loop;
  for (int64_t i = data.rank() - 1; i >= 0; --i)
    loop.add_outer_axis(indices.dim(i), {loop.size(), i == axis ? 0 : strides[i]});
  Selection selection{std::vector<int64_t>(indices.size())};
  loop.run(0, loop.size(), [&, index = indices.data<int64_t>()](const StridedLoop::Offsets& at, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      selection.starts[at[0] + i] =
          at[1] + i * loop.step(1) + checked_index(index[at[0] + i], data.dim(axis)) * strides[axis];
    }
  });
  return selection;
}

Selection select_tuples(const Tensor& data, const Tensor& indices, int64_t batch_dims) {
  const int64_t length = indices.dim(-1);
  const AxisSplit split(data.shape(), batch_dims, batch_dims + length - 1);
  const AxisSplit tuples(indices.shape(), batch_dims, indices.rank() - 2);
  if (length == 0 && split.inner == 0) return {};
  Selection selection{std::vector<int64_t>(tuples.outer * tuples.extent), split.inner};
  const auto* index = indices.data<int64_t>();
  for (int64_t tuple = 0; tuple < std::ssize(selection.starts); ++tuple) {
    int64_t start = tuple / tuples.extent;
    for (int64_t axis = batch_dims; axis < batch_dims + length; ++axis) {
      start = start * data.dim(axis) + checked_index(*index++, data.dim(axis));
    }
    selection.starts[tuple] = start * split.inner;
  }
  return selection;
}

Kernel make_selecting_gather(const KernelSetup& setup, Selector select, int64_t setting) {
  require_index_type(setup, 1);
  return [=](KernelCall& call) {
    const Selection selection = select(call.input(0), convert(call.input(1), DataType::kInt64), setting);
    const Copier copy(call.input(0), call.output(0));
    parallel_for("gather", std::ssize(selection.starts), copy.grain(selection.slice), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) copy(i * selection.slice, selection.starts[i], selection.slice);
    });
  };
}

Kernel make_gather_elements(KernelSetup& setup) {
  return make_selecting_gather(setup, select_elements, setup.attributes().integer("axis", 0));
}

Kernel make_gather_nd(KernelSetup& setup) {
  return make_selecting_gather(setup, select_tuples, setup.attributes().integer("batch_dims", 0));
}

// The sum of 64-bit integers may need more bits, and the mean rounds down.
template <class T>
void scatter_mean(const Selection& selection, const T* updates, Tensor& output) {
  using Sum = std::conditional_t<std::is_integral_v<T>, __int128, long double>;
  T* y = output.mutable_data<T>();
  std::vector<Sum> sums(y, y + output.size());
  std::vector<int64_t> counts(output.size(), 1);
  for (const int64_t start : selection.starts) {
    for (int64_t i = start; i < start + selection.slice; ++i) {
      sums[i] += *updates++;
      ++counts[i];
    }
  }
  for (int64_t i = 0; i < output.size(); ++i) {
    if (std::is_integral_v<T> && sums[i] < 0) sums[i] -= counts[i] - 1;
    y[i] = static_cast<T>(sums[i] / counts[i]);
  }
}

template <class T>
void scatter_reduced(ScatterReduction reduction, const Selection& selection, const T* updates, Tensor& output) {
  if (reduction == ScatterReduction::kMean) return scatter_mean(selection, updates, output);
  for (const int64_t start : selection.starts) {
    for (T& y : std::span(output.mutable_data<T>() + start, selection.slice)) {
      switch (const T update = *updates++; reduction) {
        case ScatterReduction::kAdd: y = kPlus(y, update); break;
        case ScatterReduction::kMul: y = kTimes(y, update); break;
        case ScatterReduction::kMax: y = kGreater(y, update); break;
        default: y = kLesser(y, update);
      }
    }
  }
}

Kernel make_scatter(const KernelSetup& setup, Selector select, int64_t setting) {
  require_index_type(setup, 1);
  if (setup.type(2) != setup.type(0)) setup.refuse_type(2);
  const auto begin = [=](KernelCall& call) {
    convert(call.input(0), call.output(0));
    return select(call.input(0), convert(call.input(1), DataType::kInt64), setting);
  };
  if (const ScatterReduction reduction = scatter_reduction(setup.attributes()); reduction != ScatterReduction::kNone) {
    return arithmetic_kernel(setup, 0, [&]<class T>(T) -> Kernel {
      return
          [=](KernelCall& call) { scatter_reduced(reduction, begin(call), call.input(2).data<T>(), call.output(0)); };
    });
  }
  return [begin](KernelCall& call) {
    const auto [starts, slice] = begin(call);
    const Copier copy(call.input(2), call.output(0));
    for (int64_t i = 0; i < std::ssize(starts); ++i) copy(starts[i], i * slice, slice);
  };
}

Kernel make_scatter_elements(KernelSetup& setup) {
  return make_scatter(setup, select_elements, setup.attributes().integer("axis", 0));
}

Kernel make_scatter_nd(KernelSetup& setup) { return make_scatter(setup, select_tuples, 0); }

Kernel make_tensor_scatter(KernelSetup& setup) {
  if (setup.type(1) != setup.type(0)) setup.refuse_type(1);
  const bool circular = setup.attributes().choice("mode", {"linear", "circular"}) == 1;
  return [circular, axis = setup.attributes().integer("axis", -2)](KernelCall& call) {
    const Tensor& update = call.input(1);
    Tensor& cache = call.output(0);
    convert(call.input(0), cache);
    if (update.size() == 0 || update.data() == cache.data()) return;
    const AxisSplit split(cache.shape(), normalize_axis(axis, cache.rank()));
    const int64_t length = update.dim(axis);
    const Copier copy(update, cache);
    for (int64_t row = 0; row < split.outer; ++row) {
      int64_t first = call.has_input(2) ? call.input(2).int_at(row / (split.outer / cache.dim(0))) : 0;
      if (circular) first = (first % split.extent + split.extent) % split.extent;
      require(circular || (first >= 0 && first <= split.extent - length), "{} steps from {} do not fit a cache of {}",
              length, first, split.extent);
      const int64_t unwrapped = std::min(length, split.extent - first);
      copy((row * split.extent + first) * split.inner, row * length * split.inner, unwrapped * split.inner);
      copy(row * split.extent * split.inner, (row * length + unwrapped) * split.inner,
           (length - unwrapped) * split.inner);
    }
  };
}

Kernel make_one_hot(KernelSetup& setup) {
  return [axis = setup.attributes().integer("axis", -1)](KernelCall& call) {
    Tensor& y = call.output(0);
    const AxisSplit split(y.shape(), normalize_axis(axis, y.rank()));
    const Copier copy(call.input(2), y);
    copy(0, 0, y.size(), 1, 0);
    const Tensor indices = convert(call.input(0), DataType::kInt64);
    for (int64_t i = 0; i < indices.size(); ++i) {
      const int64_t index = indices.data<int64_t>()[i];
      if (index < -split.extent || index >= split.extent) continue;
      copy((i / split.inner * split.extent + checked_index(index, split.extent)) * split.inner + i % split.inner, 1);
    }
  };
}

}  // namespace

void gather_slices(const Tensor& data, int64_t axis, std::span<const int64_t> indices, Tensor& y) {
  const AxisSplit split(data.shape(), axis);
  if (y.size() == 0) return;
  const int64_t count = std::ssize(indices);
  const Copier copy(data, y);
  if (count == 1) {  // a slice, which may be strided
    StridedLoop loop;
    loop.add_outer_axis(split.inner, {1, 1});
    loop.add_outer_axis(split.outer, {split.inner, split.extent * split.inner});
    return copy(loop, 0, checked_index(indices[0], split.extent) * split.inner);
  }
  const bool single_words = split.inner == 1 && bit_width(y.type()) == 32;  // too small to be worth a call each
  parallel_for("gather", split.outer * count, copy.grain(split.inner), [&](int64_t begin, int64_t end) {
    const std::byte* source = data.data();
    std::byte* target = y.mutable_data();
    for (int64_t row = begin / count; begin < end; ++row) {
      for (const int64_t index : indices.subspan(begin % count, std::min(end - begin, count - begin % count))) {
        const int64_t from = row * split.extent + checked_index(index, split.extent);
        if (single_words) {
          std::memcpy(target + 4 * begin, source + 4 * from, 4);
        } else {
          copy(begin * split.inner, from * split.inner, split.inner);
        }
        ++begin;
      }
    }
  });
}

void add_indexing_kernels(KernelTable& table) {
  table.add({kOnnx, "Gather", make_gather});
  table.add({kOnnx, "GatherElements", make_gather_elements});
  table.add({kOnnx, "GatherND", make_gather_nd});
  table.add({kMicrosoft, "GatherND", make_gather_nd});
  table.add({kOnnx, "Scatter", make_scatter_elements});
  table.add({kOnnx, "ScatterElements", make_scatter_elements});
  table.add({kOnnx, "ScatterND", make_scatter_nd});
  table.add({kOnnx, "TensorScatter", make_tensor_scatter, Aliasing::kInPlace});
  table.add({kOnnx, "OneHot", make_one_hot});
}

}  // namespace onnxscope
