#include "onnxscope/kernels/reduction/pooling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/stencil.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

enum class PoolKind { kMax, kAverage, kLp };

constexpr double kMostFloatTaps = 2048;  // larger windows are summed in double

// How many of an output's taps lie in [low, high).
int64_t taps_between(const simd::SlidingAxis& axis, int64_t output, int64_t low, int64_t high) {
  const int64_t start = output * axis.stride - axis.pad;
  const auto taps_before = [&](int64_t place) {
    return std::min(axis.taps, ceil_div(std::max<int64_t>(place - start, 0), axis.dilation));
  };
  return taps_before(high) - taps_before(low);
}

int64_t to_column_major(int64_t index, simd::SlidingAxes axes) {
  int64_t result = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); index /= axis->input, ++axis)
    result = result * axis->input + index % axis->input;
  return result;
}

bool pays_to_fold_rows_first(const simd::PaddedLayout& layout) {
  const simd::SlidingAxis& down = layout.first_axis;
  return layout.rank == 2 && down.input > 0 && layout.input_size >= 8 * down.input && layout.tap_lists.ends.empty() &&
         down.dilation == 1 && down.taps > (down.stride == 1 ? 3 : 1);
}

class Pool {
 public:
  Pool(const KernelSetup& setup, PoolKind kind, bool global)
      : kind_(kind),
        global_(global),
        window_(setup.attributes()),
        counts_padding_(setup.attributes().flag("count_include_pad")),
        column_major_(setup.attributes().flag("storage_order")),
        power_(setup.opset() == 1 ? setup.attributes().real("p", 2)
                                  : static_cast<double>(setup.attributes().integer("p", 2))) {
    if (setup.attributes().flag("channels_last")) unsupported("no kernel takes the channels last");
    if (counts_padding_ && window_.ceil_mode && window_.pads.empty() &&
        window_.auto_pad == WindowAttributes::AutoPad::kNotSet) {
      unsupported(
          "with 'ceil_mode' and 'count_include_pad', state 'pads' too: without it, ONNX's reference counts what "
          "overhangs the input and onnxruntime does not");
    }
    require(power_ > 0, "'p' must be positive, but is {}", power_);
  }

  void operator()(KernelCall& call) const { pool(call.input(0), call.output(0), call.optional_output(1)); }

  void pool(const Tensor& x, Tensor& y, Tensor* indices) const {
    if (y.size() == 0) return;
    const auto plan = plans_.get(x.shape(), y.shape(), [&] { return plan_for(x); });
    if (x.type() != DataType::kFloat32 || kind_ == PoolKind::kLp || indices || !(plan->whole_plane || plan->layout)) {
      Tensor wide(DataType::kFloat64, y.shape());
      pool_by_definition(*plan, convert(x, DataType::kFloat64), wide, indices);
      convert(wide, y);
    } else if (plan->whole_plane) {
      pool_whole_planes(x, y);
    } else {
      simd::slide(*plan->layout, {.x = x.data<float>(),
                                  .y = y.mutable_data<float>(),
                                  .planes = x.dim(0) * x.dim(1),
                                  .weights = kind_ == PoolKind::kMax ? nullptr : plan->ones.data(),
                                  .factors = plan->shares.data(),
                                  .down = plan->down ? &*plan->down : nullptr});
    }
  }

 private:
  struct Plan {
    std::vector<simd::SlidingAxis> axes;
    bool whole_plane = false;
    std::optional<simd::PaddedLayout> layout;  // unless the padding dwarfs the data, or the sums are long
    std::optional<simd::SlidingAxis> down;     // where the rows are folded first
    std::vector<float> ones;
    std::vector<double> counts{1};  // an average's divisor, for each place in an output plane
    std::vector<float> shares;      // their reciprocals
  };

  WindowAxes axes_for(const Tensor& x) const {
    if (!global_) return window_.slide(spatial_dims(x.shape()), to_dims(window_.kernel_shape));
    const int64_t size = AxisSplit(x.shape(), 1).inner;
    return {{size, 1, size, 1, 1, 0, 0}};
  }

  Plan plan_for(const Tensor& x) const {
    const WindowAxes stated = axes_for(x);
    Plan plan{sliding_axes(stated), true};
    double padded = 1, data = 1, taps = 1;
    for (const simd::SlidingAxis& axis : plan.axes) {
      plan.whole_plane &= axis.output == 1 && axis.taps == axis.input && axis.pad == 0 && axis.dilation == 1;
      padded *= static_cast<double>(axis.output * axis.stride + axis.taps * axis.dilation);
      data *= static_cast<double>(axis.input + axis.output);
      taps *= static_cast<double>(axis.taps);
    }
    if (kind_ == PoolKind::kAverage) plan.counts = average_divisors(stated, counts_padding_);
    const bool would_drift = kind_ == PoolKind::kAverage && taps > kMostFloatTaps;
    if (plan.whole_plane || would_drift || padded > 8 * data + 4096) return plan;
    plan.layout.emplace(plan.axes);
    if (pays_to_fold_rows_first(*plan.layout)) {
      plan.down = plan.axes[0];
      plan.layout.emplace(std::array{simd::SlidingAxis{plan.down->output, plan.down->output}, plan.axes[1]});
    }
    plan.ones.assign(plan.layout->tap_offsets.size(), 1);
    for (const double count : plan.counts) plan.shares.push_back(static_cast<float>(1 / count));
    return plan;
  }

  void pool_whole_planes(const Tensor& x, Tensor& y) const {
    const int64_t size = x.size() / y.size();
    parallel_for("global pool", y.size(), ceil_div(32768, size + 1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const float* plane = x.data<float>() + i * size;
        y.mutable_data<float>()[i] =
            kind_ == PoolKind::kMax ? simd::extremes(plane, size).max : simd::sum(plane, size) / size;
      }
    });
  }

  void pool_by_definition(const Plan& plan, const Tensor& x, Tensor& y, Tensor* indices) const {
    const int64_t planes = y.dim(0) * y.dim(1), x_size = x.size() / planes, y_size = y.size() / planes;
    parallel_for("pool", planes, ceil_div(8192, y_size), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        const double* from = x.data<double>() + plane * x_size;
        const std::span<double> to(y.mutable_data<double>() + plane * y_size, y_size);
        if (kind_ != PoolKind::kMax) {
          sum_windows(plan, from, to);
          continue;
        }
        thread_local simd::Scratch scratch;
        int64_t* places = indices ? indices->mutable_data<int64_t>() + plane * y_size : scratch.get<int64_t>(y_size);
        find_maxima(plan.axes, from, to, places);
        for (int64_t& place : std::span(places, y_size)) {
          if (place >= 0) place = plane * x_size + (column_major_ ? to_column_major(place, plan.axes) : place);
        }
      }
    });
  }

  static void find_maxima(simd::SlidingAxes axes, const double* x, std::span<double> y, int64_t* places) {
    std::fill(y.begin(), y.end(), -std::numeric_limits<double>::infinity());
    std::fill_n(places, y.size(), -1);
    simd::for_each_tap_run(axes, [&](const simd::TapRun& run) {
      for (int64_t to = run.output, from = run.input; to < run.output + run.count; ++to, from += axes.back().stride) {
        if (places[to] < 0 || x[from] > y[to]) y[to] = x[from], places[to] = from;
      }
    });
  }

  void sum_windows(const Plan& plan, const double* x, std::span<double> y) const {
    const bool average = kind_ == PoolKind::kAverage;
    std::fill(y.begin(), y.end(), 0);
    simd::for_each_tap_run(plan.axes, [&](const simd::TapRun& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        const double value = x[run.input + i * plan.axes.back().stride];
        y[run.output + i] += average ? value : std::pow(std::abs(value), power_);
      }
    });
    for (size_t i = 0; i < y.size(); ++i) y[i] = average ? y[i] / plan.counts[i] : std::pow(y[i], 1 / power_);
  }

  PoolKind kind_;
  bool global_;
  WindowAttributes window_;
  bool counts_padding_, column_major_;
  double power_;
  PlanCache<Plan> plans_;
};

auto pool_maker(PoolKind kind, bool global) {
  return [=](KernelSetup& setup) {
    using enum DataType;
    const bool takes_bytes = kind == PoolKind::kMax && (setup.type(0) == kInt8 || setup.type(0) == kUint8);
    if (!takes_bytes) setup.require_type(0, {kFloat32, kFloat64, kFloat16, kBfloat16});
    const ComputeType widened = [](DataType type) { return bit_width(type) < 32 ? kFloat32 : type; };
    return computing_in(widened, setup, shared_kernel<Pool>(setup, kind, global));
  };
}

auto quantized_pool_maker(bool global) {
  return [=](KernelSetup& setup) -> Kernel {
    require_bytes(setup, 0, 2);
    require_bytes(setup, 0, 4);
    return [pool = std::make_shared<const Pool>(setup, PoolKind::kAverage, global)](KernelCall& call) {
      const auto zero_point = [&](int index) {
        return call.has_input(index) ? static_cast<int32_t>(call.input(index).int_at(0)) : 0;
      };
      Tensor x(DataType::kFloat32, call.input(0).shape()), y(DataType::kFloat32, call.output(0).shape());
      load_quantized(call.input(0), static_cast<float>(call.input(1).double_at(0) / call.input(3).double_at(0)),
                     zero_point(2), x.mutable_data<float>());
      pool->pool(x, y, nullptr);
      store_quantized(y.data<float>(), zero_point(4), call.output(0), 0, y.size());
    };
  };
}

Kernel make_max_unpool(KernelSetup& setup) {
  setup.require_type(1, {DataType::kInt64});
  setup.attributes().ignore({"kernel_shape", "strides", "pads"});
  return [](KernelCall& call) {
    Tensor& y = call.output(0);
    fill_zero(y);
    const Copier copy(call.input(0), y);
    for (int64_t i = 0; i < call.input(0).size(); ++i) {
      const int64_t place = call.input(1).data<int64_t>()[i];
      require(place >= 0 && place < y.size(), "the index {} lies outside the output's {} elements", place, y.size());
      copy(place, i);
    }
  };
}

// The pixels of one of `bins` equal parts of a region's side, whose ends are given in the image's coordinates.
std::pair<int64_t, int64_t> bin_of(float low, float high, float scale, int64_t bin, int64_t bins, int64_t size) {
  const float first = std::round(low * scale), step = std::max(std::round(high * scale) - first + 1, 1.F) / bins;
  const auto inside = [&](float edge) { return static_cast<int64_t>(edge > 0 ? std::min<double>(edge, size) : 0); };
  return {inside(first + std::floor(bin * step)), inside(first + std::ceil((bin + 1) * step))};
}

Kernel make_max_roi_pool(KernelSetup& setup) {
  require_one_type(setup, 2, {}, {DataType::kFloat32, DataType::kFloat16, DataType::kBfloat16});
  setup.attributes().ignore({"pooled_shape"});
  return in_float32(setup, [scale = setup.attributes().real("spatial_scale", 1)](KernelCall& call) {
    const Tensor& x = call.input(0);
    Tensor& y = call.output(0);
    const int64_t channels = x.dim(1), height = x.dim(2), width = x.dim(3), rows = y.dim(2), columns = y.dim(3);
    parallel_for("region pool", y.size(), 4096, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t plane = i / (rows * columns);
        const float* region = call.input(1).data<float>() + plane / channels * 5;
        require(region[0] >= 0 && region[0] < x.dim(0), "a region names image {} of {}", region[0], x.dim(0));
        const float* image =
            x.data<float>() + (static_cast<int64_t>(region[0]) * channels + plane % channels) * height * width;
        const auto [top, bottom] = bin_of(region[2], region[4], scale, i / columns % rows, rows, height);
        const auto [left, right] = bin_of(region[1], region[3], scale, i % columns, columns, width);
        float most = top < bottom && left < right ? std::numeric_limits<float>::lowest() : 0;
        for (int64_t row = top; row < bottom; ++row) {
          for (int64_t column = left; column < right; ++column) most = std::max(most, image[row * width + column]);
        }
        y.mutable_data<float>()[i] = most;
      }
    });
  });
}

}  // namespace

std::vector<double> average_divisors(const WindowAxes& axes, bool counts_padding) {
  const std::vector<simd::SlidingAxis> numbers = sliding_axes(axes);
  std::vector<double> counts{1};
  for (size_t i = 0; i < axes.size(); ++i) {
    const simd::SlidingAxis& axis = numbers[i];
    const int64_t low = counts_padding ? -axis.pad : 0;
    const int64_t high = axis.input + (counts_padding ? number_of(axes[i].pad_end) : 0);
    for (const double outer : std::exchange(counts, {})) {
      for (int64_t place = 0; place < axis.output; ++place)
        counts.push_back(outer * std::max<int64_t>(taps_between(axis, place, low, high), 1));
    }
  }
  return counts;
}

void add_pooling_kernels(KernelTable& table) {
  table.add({kOnnx, "MaxPool", pool_maker(PoolKind::kMax, false)});
  table.add({kOnnx, "AveragePool", pool_maker(PoolKind::kAverage, false)});
  table.add({kOnnx, "LpPool", pool_maker(PoolKind::kLp, false)});
  table.add({kOnnx, "GlobalMaxPool", pool_maker(PoolKind::kMax, true)});
  table.add({kOnnx, "GlobalAveragePool", pool_maker(PoolKind::kAverage, true)});
  table.add({kOnnx, "GlobalLpPool", pool_maker(PoolKind::kLp, true)});
  table.add({kOnnx, "MaxUnpool", make_max_unpool});
  table.add({kOnnx, "MaxRoiPool", make_max_roi_pool});
  table.add({kMicrosoft, "QLinearAveragePool", quantized_pool_maker(false)});
  table.add({kMicrosoft, "QLinearGlobalAveragePool", quantized_pool_maker(true)});
}

}  // namespace onnxscope
