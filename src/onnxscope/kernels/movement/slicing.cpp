#include "onnxscope/ops/slicing.h"

#include <algorithm>
#include <array>

#include "onnxscope/base/limits.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

using PerAxis = std::array<int64_t, limits::kRank>;

// A list that is an input, or else an attribute.
struct IntegerList {
  int64_t size() const { return input != nullptr ? input->size() : std::ssize(attribute); }
  int64_t at(int64_t index, int64_t fallback = 0) const {
    if (size() == 0) return fallback;
    return input != nullptr ? input->int_at(index) : attribute[index];
  }

  const Tensor* input;
  std::span<const int64_t> attribute;
};

Kernel make_slice(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"ends"});  // the output's shape says as much
  return [listed_starts = attributes.integers("starts"), listed_axes = attributes.integers("axes")](KernelCall& call) {
    const Tensor& x = call.input(0);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const IntegerList starts{call.optional_input(1), listed_starts};
    const IntegerList axes{call.optional_input(3), listed_axes};
    const IntegerList steps{call.optional_input(4), {}};
    PerAxis first{};
    PerAxis step;
    step.fill(1);
    for (int64_t i = 0; i < starts.size(); ++i) {
      const int64_t axis = normalize_axis(axes.at(i, i), x.rank());
      first[axis] = *slice_start(starts.at(i), steps.at(i, 1), x.dim(axis)).constant();
      if (y.dim(axis) > 1) step[axis] = steps.at(i, 1);
    }
    StridedLoop loop;
    int64_t start = 0;
    for (int64_t axis = x.rank() - 1, stride = 1; axis >= 0; stride *= x.dim(axis--)) {
      loop.add_outer_axis(y.dim(axis), {loop.size(), step[axis] * stride});
      start += first[axis] * stride;
    }
    Copier(x, y)(loop, 0, start);
  };
}

// One axis of a Pad. Negative pads crop the input first.
struct PaddedAxis {
  static constexpr int64_t kFill = -1;

  PaddedAxis() = default;
  PaddedAxis(int64_t from, int64_t to, int64_t pad)
      : before(std::clamp<int64_t>(pad, 0, to)),
        skipped(-std::clamp<int64_t>(pad, -from, 0)),
        kept(std::min(from - skipped, to - before)) {}

  // The input index that an output index reads.
  int64_t source(int64_t index, PadMode mode) const {
    index -= before;
    if (index >= 0 && index < kept) return skipped + index;
    if (mode == PadMode::kConstant) return kFill;
    if (mode == PadMode::kEdge || kept == 1) return skipped + std::clamp<int64_t>(index, 0, kept - 1);
    const int64_t period = mode == PadMode::kWrap ? kept : 2 * (kept - 1);
    const int64_t phase = (index % period + period) % period;
    return skipped + (phase < kept ? phase : period - phase);
  }

  int64_t before, skipped, kept;
};

// Works by rows along the last axis that changes, whose elements are blocks of the axes after it.
void pad_into(const Tensor& x, const PerAxis& pads, PadMode mode, const Tensor& fill_value, Tensor& y) {
  if (y.size() == 0) return;
  if (x.size() == 0 && mode == PadMode::kConstant) return Copier(fill_value, y)(0, 0, y.size(), 1, 0);
  int64_t last = x.rank() - 1;
  while (last >= 0 && pads[last] == 0 && x.dim(last) == y.dim(last)) --last;
  if (last < 0) return convert(x, y);
  std::array<PaddedAxis, limits::kRank> axes;
  for (int64_t axis = 0; axis <= last; ++axis) {
    axes[axis] = PaddedAxis(x.dim(axis), y.dim(axis), pads[axis]);
    require(mode == PadMode::kConstant || axes[axis].kept > 0, "axis {} has no elements to pad with", axis);
  }
  const AxisSplit split(y.shape(), last);
  const int64_t block = split.inner;
  const PaddedAxis along = axes[last];
  const Copier copy(x, y);
  const Copier fill(fill_value, y);
  const auto source_of_row = [&](int64_t row) {
    int64_t start = 0;
    for (int64_t axis = last - 1, stride = x.dim(last) * block; axis >= 0; stride *= x.dim(axis--)) {
      const int64_t index = axes[axis].source(row % y.dim(axis), mode);
      if (index == PaddedAxis::kFill) return index;
      start += index * stride;
      row /= y.dim(axis);
    }
    return start;
  };
  parallel_for("pad", split.outer, copy.grain(split.extent * block), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t to = row * split.extent * block;
      const int64_t from = source_of_row(row);
      const auto margin = [&](int64_t first, int64_t stop) {
        if (mode == PadMode::kConstant) return fill(to + first * block, 0, (stop - first) * block, 1, 0);
        for (int64_t i = first; i < stop; ++i) copy(to + i * block, from + along.source(i, mode) * block, block);
      };
      const int64_t kept = from == PaddedAxis::kFill ? 0 : along.kept;
      margin(0, along.before);
      if (kept > 0) copy(to + along.before * block, from + along.skipped * block, kept * block);
      margin(along.before + kept, split.extent);
    }
  });
}

Tensor zero_of(DataType type) {
  Tensor zero(type, {});
  fill_zero(zero);
  return zero;
}

Kernel make_pad(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  if (setup.has_input(2) && setup.type(2) != setup.type(0)) setup.refuse_type(2);
  const Tensor fallback = attributes.has("value")
                              ? Tensor::from_doubles({{attributes.real("value")}}, {}, setup.type(0))
                              : zero_of(setup.type(0));
  return [fallback, mode = pad_mode(attributes),
          listed = attributes.integers(pads_attribute(attributes))](KernelCall& call) {
    const Tensor& x = call.input(0);
    const IntegerList pads{call.optional_input(1), listed};
    const IntegerList axes{call.optional_input(3), {}};
    PerAxis before{};
    for (int64_t i = 0; i < pads.size() / 2; ++i) before[normalize_axis(axes.at(i, i), x.rank())] = pads.at(i);
    const bool has_value = call.has_input(2) && call.input(2).size() > 0;
    pad_into(x, before, mode, has_value ? call.input(2) : fallback, call.output(0));
  };
}

Kernel make_center_crop_pad(KernelSetup& setup) {
  setup.attributes().ignore({"axes"});
  return [zero = zero_of(setup.type(0))](KernelCall& call) {
    const Tensor& x = call.input(0);
    PerAxis before{};
    for (int64_t axis = 0; axis < x.rank(); ++axis) before[axis] = (call.output(0).dim(axis) - x.dim(axis)) / 2;
    pad_into(x, before, PadMode::kConstant, zero, call.output(0));
  };
}

Kernel make_crop(KernelSetup& setup) {
  setup.attributes().ignore({"scale"});
  return [zero = zero_of(setup.type(0)), border = setup.attributes().integers("border")](KernelCall& call) {
    pad_into(call.input(0), {0, 0, -border[1], -border[0]}, PadMode::kConstant, zero, call.output(0));
  };
}

}  // namespace

void add_slicing_kernels(KernelTable& table) {
  table.add({kOnnx, "Slice", make_slice});
  table.add({kOnnx, "DynamicSlice", make_slice});
  table.add({kOnnx, "Pad", make_pad});
  table.add({kMicrosoft, "Pad", make_pad});
  table.add({kOnnx, "CenterCropPad", make_center_crop_pad});
  table.add({kOnnx, "Crop", make_crop});
}

}  // namespace onnxscope
