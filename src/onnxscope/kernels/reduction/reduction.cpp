#include "onnxscope/kernels/reduction/reduction.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/reduction.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

enum class Fold { kSum, kMean, kMin, kMax, kSumSquare, kL2, kL1, kProd, kLogSum, kLogSumExp };

constexpr std::pair<std::string_view, Fold> kReductions[] = {{"ReduceSum", Fold::kSum},
                                                             {"ReduceMean", Fold::kMean},
                                                             {"ReduceMin", Fold::kMin},
                                                             {"ReduceMax", Fold::kMax},
                                                             {"ReduceSumSquare", Fold::kSumSquare},
                                                             {"ReduceL1", Fold::kL1},
                                                             {"ReduceL2", Fold::kL2},
                                                             {"ReduceProd", Fold::kProd},
                                                             {"ReduceLogSum", Fold::kLogSum},
                                                             {"ReduceLogSumExp", Fold::kLogSumExp}};

// Where a line along the middle axis starts. The lines are numbered as the elements of [outer, inner].
int64_t line_start(const AxisSplit& split, int64_t line) {
  return line / split.inner * split.extent * split.inner + line % split.inner;
}

// Sees the reduced axes as one. Where they do not lie together, that needs a copy with them last, put in `moved`.
AxisSplit split_around(const Tensor& x, uint64_t axes, Tensor& moved) {
  const auto is_reduced = [&](int64_t axis) { return (axes >> axis & 1) != 0; };
  int64_t first = 0;
  int64_t last = x.rank() - 1;
  while (first <= last && (!is_reduced(first) || x.dim(first) == 1)) ++first;
  while (first <= last && (!is_reduced(last) || x.dim(last) == 1)) --last;
  bool together = true;
  for (int64_t axis = first; axis < last; ++axis) together = together && (is_reduced(axis) || x.dim(axis) == 1);
  if (together) return {x.shape(), first, last};

  Shape order;
  for (const bool reduced : {false, true}) {
    first = std::ssize(order);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (is_reduced(axis) == reduced) order.push_back(axis);
    }
  }
  moved = transposed(x, order);
  return {moved.shape(), first, moved.rank()};
}

template <class T>
struct Line {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;

  template <class Step>
  Wide accumulate(Wide result, const Step& step) const {
    for (int64_t i = 0; i < size; ++i) result = step(result, Wide{first[i * stride]});
    return result;
  }

  const T* first;
  int64_t size, stride;
};

template <class T>
T from_real(double value) {
  if constexpr (std::is_integral_v<T>) return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0;
  return static_cast<T>(value);
}

// `range` is that of the tensor's own type, which gives the extremes of no integers.
template <class T>
T fold_line(Fold fold, Line<T> line, IntegerRange range) {
  using Wide = typename Line<T>::Wide;
  using Limits = std::numeric_limits<Wide>;
  const auto squares = [](Wide sum, Wide x) { return kPlus(sum, kTimes(x, x)); };
  const auto magnitudes = [](Wide sum, Wide x) { return std::less()(x, Wide{}) ? kMinus(sum, x) : kPlus(sum, x); };
  const Wide least = Limits::has_infinity ? -Limits::infinity() : Wide(range.least);
  const Wide most = Limits::has_infinity ? Limits::infinity() : Limits::is_signed ? Wide(range.most) : Limits::max();
  switch (fold) {
    case Fold::kSum: return line.accumulate(0, kPlus);
    case Fold::kMean:
      return line.accumulate(0, kPlus) / Wide(Limits::is_integer ? std::max<int64_t>(line.size, 1) : line.size);
    case Fold::kMin: return line.accumulate(most, kLesser);
    case Fold::kMax: return line.accumulate(least, kGreater);
    case Fold::kSumSquare: return line.accumulate(0, squares);
    case Fold::kL2: return from_real<T>(std::sqrt(line.accumulate(0, squares)));
    case Fold::kL1: return line.accumulate(0, magnitudes);
    case Fold::kProd: return line.accumulate(1, kTimes);
    case Fold::kLogSum: return from_real<T>(std::log(line.accumulate(0, kPlus)));
    case Fold::kLogSumExp: break;
  }
  const double top = line.accumulate(least, kGreater);
  double sum = 0;
  for (int64_t i = 0; i < line.size; ++i) sum += std::exp(line.first[i * line.stride] - top);
  return from_real<T>(std::isfinite(top) ? top + std::log(sum) : top);
}

float fold_row(Fold fold, const float* x, int64_t size) {
  switch (fold) {
    case Fold::kSum: return simd::sum(x, size);
    case Fold::kMean: return simd::sum(x, size) / static_cast<float>(size);
    case Fold::kMin: return simd::extremes(x, size).min;
    case Fold::kMax: return simd::extremes(x, size).max;
    case Fold::kSumSquare: return simd::dot(x, x, size);
    case Fold::kL2: return std::sqrt(simd::dot(x, x, size));
    default: return fold_line<float>(fold, {x, size, 1}, {});
  }
}

constexpr int64_t kFoldedColumns = 1024;  // their sums stay in the nearest cache
constexpr int64_t kFloatSumTerms = 128;   // a longer sum would drift in float32

// Combines `rows` rows of `width` elements, which lie `stride` apart.
void combine_rows(simd::Binary op, const float* x, int64_t rows, int64_t stride, int64_t width, float* y) {
  std::copy_n(x, width, y);
  for (int64_t row = 1; row < rows; ++row) simd::binary(op, y, x + row * stride, y, width);
}

// Folds `width` neighbouring lines at once, a row at a time. Blocks of rows are summed in float, and those in double.
void fold_columns(Fold fold, const float* x, const AxisSplit& split, int64_t width, float* y) {
  using simd::Binary;
  const Binary op = fold == Fold::kMin ? Binary::kMin : fold == Fold::kMax ? Binary::kMax : Binary::kAdd;
  if (op != Binary::kAdd || split.extent <= kFloatSumTerms) {
    combine_rows(op, x, split.extent, split.inner, width, y);
  } else {
    std::array<double, kFoldedColumns> totals;
    std::fill_n(totals.begin(), width, 0);
    for (int64_t row = 0; row < split.extent; row += kFloatSumTerms) {
      combine_rows(op, x + row * split.inner, std::min(kFloatSumTerms, split.extent - row), split.inner, width, y);
      simd::accumulate(y, totals.data(), y, width);
    }
  }
  if (fold == Fold::kMean) simd::binary_right_scalar(Binary::kDiv, y, static_cast<float>(split.extent), y, width);
}

template <class T>
void reduce_axes(Fold fold, const Tensor& input, uint64_t axes, IntegerRange range, Tensor& output) {
  Tensor moved;
  const AxisSplit split = split_around(input, axes, moved);
  const T* x = (moved.type() == DataType::kUndefined ? input : moved).data<T>();
  T* y = output.mutable_data<T>();
  const int64_t grain =
      std::max<int64_t>(kElementwiseGrain / std::max<int64_t>(split.extent, 1), split.inner > 1 ? 64 : 1);
  parallel_for("reduce", output.size(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin, width = 1; i < end; i += width) {
      if constexpr (std::is_same_v<T, float>) {
        if (split.inner == 1) {
          y[i] = fold_row(fold, x + i * split.extent, split.extent);
          continue;
        }
        if (fold <= Fold::kMax && split.extent > 0) {
          width = std::min({end - i, split.inner - i % split.inner, kFoldedColumns});
          fold_columns(fold, x + line_start(split, i), split, width, y + i);
          continue;
        }
      }
      y[i] = fold_line<T>(fold, {x + line_start(split, i), split.extent, split.inner}, range);
    }
  });
}

Kernel make_reduce(Fold fold, const KernelSetup& setup) {
  setup.attributes().ignore({"keepdims"});
  const Shape& listed = setup.attributes().integers("axes");
  const bool empty_means_none = setup.attributes().flag("noop_with_empty_axes");
  return arithmetic_kernel(setup, 0, [&]<class T>(T) -> Kernel {
    const IntegerRange range = std::is_integral_v<T> ? integer_range(setup.type(0)) : IntegerRange{};
    return [=](KernelCall& call) {
      const Tensor& x = call.input(0);
      const uint64_t axes = call.has_input(1) ? reduced_axes(call.input(1).to_ints(), x.rank(), empty_means_none)
                                              : reduced_axes(listed, x.rank(), empty_means_none);
      reduce_axes<T>(fold, x, axes, range, call.output(0));
    };
  });
}

constexpr int64_t kBandWidth = 256;

// Neighbouring lines along an axis, which are walked together so that memory is read in rows.
struct Band {
  int64_t line, start, width;  // the first line's number and first element
};

void for_each_band(const AxisSplit& split, FunctionRef<void(Band)> function) {
  if (split.extent == 0) return;
  const int64_t grain = std::max(kElementwiseGrain / 2 / split.extent, std::clamp<int64_t>(split.inner, 1, 64));
  parallel_for("lines", split.outer * split.inner, grain, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin, width = 0; line < end; line += width) {
      width = std::min({end - line, split.inner - line % split.inner, kBandWidth});
      function({line, line_start(split, line), width});
    }
  });
}

AxisSplit split_at(const Tensor& x, int64_t axis) { return {x.shape(), normalize_axis(axis, x.rank())}; }

// A total order, in which NaN is the largest.
template <class T>
bool ranks_above(T a, T b) {
  return a > b || (is_nan(a) && !is_nan(b));
}

// The first NaN wins. With `last`, the lines are walked backwards.
template <class T>
void find_extremes(const T* x, const AxisSplit& split, int64_t width, bool largest, bool last, int64_t* best) {
  std::array<T, kBandWidth> extremes;
  const int64_t first = last ? split.extent - 1 : 0;
  std::copy_n(x + first * split.inner, width, extremes.begin());
  std::fill_n(best, width, first);
  for (int64_t n = 1; n < split.extent; ++n) {
    const int64_t index = last ? first - n : n;
    const T* row = x + index * split.inner;
    for (int64_t i = 0; i < width; ++i) {
      if ((largest ? row[i] <= extremes[i] : row[i] >= extremes[i]) || is_nan(extremes[i])) continue;
      extremes[i] = row[i];
      best[i] = index;
    }
  }
}

Kernel make_arg_extreme(const KernelSetup& setup, bool largest) {
  setup.attributes().ignore({"keepdims"});
  const int64_t axis = setup.attributes().integer("axis", 0);
  const bool last = setup.attributes().flag("select_last_index");
  return arithmetic_kernel(setup, 0, [=]<class T>(T) -> Kernel {
    return [=](KernelCall& call) {
      const AxisSplit split = split_at(call.input(0), axis);
      for_each_band(split, [&, x = call.input(0).data<T>(), y = call.output(0).mutable_data<int64_t>()](Band band) {
        find_extremes(x + band.start, split, band.width, largest, last, y + band.line);
      });
    };
  });
}

// The first k of a line, in order. Equal elements keep theirs.
template <class T>
std::span<const std::pair<T, int64_t>> leading_elements(Line<T> line, int64_t k, bool largest) {
  thread_local std::vector<std::pair<T, int64_t>> ranked;
  ranked.resize(line.size);
  for (int64_t i = 0; i < line.size; ++i) ranked[i] = {line.first[i * line.stride], i};
  std::partial_sort(ranked.begin(), ranked.begin() + k, ranked.end(), [&](const auto& a, const auto& b) {
    if (ranks_above(a.first, b.first)) return largest;
    return ranks_above(b.first, a.first) ? !largest : a.second < b.second;
  });
  return std::span(ranked).first(k);
}

Kernel make_top_k(KernelSetup& setup) {
  setup.attributes().ignore({"k", "sorted"});
  if (!setup.node().has_output(0) || !setup.node().has_output(1)) unsupported("no kernel leaves out an output of TopK");
  const int64_t axis = setup.attributes().integer("axis", -1);
  const bool largest = setup.attributes().flag("largest", true);
  return arithmetic_kernel(setup, 0, [=]<class T>(T) -> Kernel {
    return [=](KernelCall& call) {
      const AxisSplit from = split_at(call.input(0), axis);
      const AxisSplit to = split_at(call.output(0), axis);
      T* values = call.output(0).mutable_data<T>();
      auto* indices = call.output(1).mutable_data<int64_t>();
      for_each_band(from, [&, x = call.input(0).data<T>()](Band band) {
        for (int64_t i = 0; i < band.width; ++i) {
          int64_t at = line_start(to, band.line) + i;
          for (const auto& element :
               leading_elements<T>({x + band.start + i, from.extent, from.inner}, to.extent, largest)) {
            std::tie(values[at], indices[at]) = element;
            at += to.inner;
          }
        }
      });
    };
  });
}

double log_add_exp(double a, double b) {
  const double top = kGreater(a, b);
  return std::isfinite(top) ? top + std::log1p(std::exp(-std::abs(a - b))) : top;
}

template <class T>
T cumulative_step(Fold fold, T total, T x) {
  if (fold == Fold::kSum) return kPlus(total, x);
  return fold == Fold::kProd ? kTimes(total, x) : from_real<T>(log_add_exp(total, x));
}

Kernel make_cumulative(Fold fold, const KernelSetup& setup) {
  const int64_t fixed_axis = setup.attributes().integer("axis", 0);
  const bool exclusive = setup.attributes().flag("exclusive");
  const bool reverse = setup.attributes().flag("reverse");
  if (fold == Fold::kLogSumExp && !is_floating(setup.type(0))) setup.refuse_type(0);
  return arithmetic_kernel(setup, 0, [=]<class T>(T) -> Kernel {
    return [=](KernelCall& call) {
      const AxisSplit split = split_at(call.input(0), call.has_input(1) ? call.input(1).int_at(0) : fixed_axis);
      T* y = call.output(0).mutable_data<T>();
      for_each_band(split, [&, x = call.input(0).data<T>()](Band band) {
        using Wide = typename Line<T>::Wide;
        std::array<Wide, kBandWidth> totals;
        std::fill_n(totals.begin(), band.width,
                    fold == Fold::kSum    ? 0
                    : fold == Fold::kProd ? 1
                                          : -std::numeric_limits<T>::infinity());
        for (int64_t n = 0; n < split.extent; ++n) {
          const int64_t row = band.start + (reverse ? split.extent - 1 - n : n) * split.inner;
          if constexpr (std::is_same_v<T, float>) {
            if (fold == Fold::kSum && !exclusive && band.width > 1) {
              simd::accumulate(x + row, totals.data(), y + row, band.width);
              continue;
            }
          }
          for (int64_t i = 0; i < band.width; ++i) {
            const Wide before = totals[i];
            totals[i] = cumulative_step<Wide>(fold, before, x[row + i]);
            y[row + i] = static_cast<T>(exclusive ? before : totals[i]);
          }
        }
      });
    };
  });
}

}  // namespace

void reduce_mean(const Tensor& x, uint64_t axes, Tensor& y) { reduce_axes<float>(Fold::kMean, x, axes, {}, y); }

void add_reduction_kernels(KernelTable& table) {
  for (const auto& [name, fold] : kReductions) {
    table.add({kOnnx, name, [kind = fold](KernelSetup& setup) { return make_reduce(kind, setup); }});
  }
  table.add({kOnnx, "CumSum", [](KernelSetup& setup) { return make_cumulative(Fold::kSum, setup); }});
  table.add({kOnnx, "CumProd", [](KernelSetup& setup) { return make_cumulative(Fold::kProd, setup); }});
  table.add({kOnnx, "LogCumSumExp", [](KernelSetup& setup) { return make_cumulative(Fold::kLogSumExp, setup); }});
  table.add({kOnnx, "ArgMax", [](KernelSetup& setup) { return make_arg_extreme(setup, true); }});
  table.add({kOnnx, "ArgMin", [](KernelSetup& setup) { return make_arg_extreme(setup, false); }});
  table.add({kOnnx, "TopK", make_top_k});
}

}  // namespace onnxscope
