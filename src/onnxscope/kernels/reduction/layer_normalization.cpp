#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/normalization.h"
#include "onnxscope/ops/rules.h"

// The norms that take their statistics along chosen axes.
namespace onnxscope {
namespace {

// An optional operand that broadcasts to `shape`, in rows of `size`. It is copied only where its rows do not just
// repeat.
class BroadcastRows {
 public:
  BroadcastRows(const Tensor* operand, const Shape& shape, int64_t size) : size_(size) {
    if (operand == nullptr || operand->size() == 0) return;
    const auto first = std::ranges::find_if(operand->shape(), [](int64_t dim) { return dim != 1; });
    if (operand->size() < size ||
        !std::equal(first, operand->shape().end(), shape.end() - (operand->shape().end() - first))) {
      stretched_ = Tensor(operand->type(), shape);
      broadcast_into(*operand, stretched_);
      operand = &stretched_;
    }
    data_ = operand->data<float>();
    rows_ = operand->size() / std::max<int64_t>(size, 1);
  }

  const float* operator[](int64_t row) const { return rows_ <= 1 ? data_ : data_ + row % rows_ * size_; }

 private:
  Tensor stretched_;
  const float* data_ = nullptr;
  int64_t rows_ = 0, size_;
};

struct RowNorm {
  // Also fills that row of the statistics that are wanted.
  void operator()(int64_t row, const float* x, const float* scale, const float* bias, float* y, int64_t size) const {
    const simd::Moments moments = centers ? simd::layer_norm(x, scale, bias, epsilon, y, size)
                                          : simd::Moments{0, simd::rms_norm(x, scale, bias, epsilon, y, size)};
    if (means != nullptr) means[row] = moments.mean;
    if (inverse_deviations != nullptr) inverse_deviations[row] = 1 / std::sqrt(moments.variance + epsilon);
  }

  bool centers;
  float epsilon;
  float* means = nullptr;
  float* inverse_deviations = nullptr;
};

Kernel make_layer_norm(KernelSetup& setup) {
  const LayerNormAttributes attributes(setup.attributes());
  if (attributes.stash_type != DataType::kFloat32 && (setup.node().has_output(1) || setup.node().has_output(2))) {
    unsupported("no kernel gives statistics as {}", name_of(attributes.stash_type));
  }
  return [attributes, centers = setup.node().op_type == "LayerNormalization"](KernelCall& call) {
    const Tensor& input = call.input(0);
    const AxisSplit split(input.shape(), normalize_axis(attributes.axis, input.rank()), input.rank() - 1);
    const int64_t size = split.extent;
    const BroadcastRows scale(&call.input(1), input.shape(), size), bias(call.optional_input(2), input.shape(), size);
    const RowNorm norm{centers, attributes.epsilon, centers ? optional_output_floats(call, 1) : nullptr,
                       optional_output_floats(call, centers ? 2 : 1)};
    const auto* x = input.data<float>();
    auto* y = output_floats(call, 0);
    for_each_row("layer norm", split.outer, 3 * size,
                 [&](int64_t row) { norm(row, x + row * size, scale[row], bias[row], y + row * size, size); });
  };
}

constexpr float kContribEpsilon = 1e-12F;

Kernel make_skip_norm(KernelSetup& setup) {
  const bool centers = setup.node().op_type == "SkipLayerNormalization";
  return [centers, epsilon = setup.attributes().real("epsilon", kContribEpsilon)](KernelCall& call) {
    const Tensor& input = call.input(0);
    const int64_t size = input.dim(-1);
    const BroadcastRows skip(&call.input(1), input.shape(), size);
    const RowNorm norm{centers, epsilon, optional_output_floats(call, 1), optional_output_floats(call, 2)};
    const auto* gamma = input_floats(call, 2);
    const float* beta = centers ? optional_input_floats(call, 3) : nullptr;
    const float* bias = optional_input_floats(call, centers ? 4 : 3);
    auto* y = output_floats(call, 0);
    float* sums = call.has_output(3) ? output_floats(call, 3) : y;
    for_each_row("skip layer norm", AxisSplit(input.shape(), input.rank() - 1).outer, 4 * size, [&](int64_t row) {
      float* sum = sums + row * size;
      simd::binary(simd::Binary::kAdd, input.data<float>() + row * size, skip[row], sum, size);
      if (bias != nullptr) simd::binary(simd::Binary::kAdd, sum, bias, sum, size);
      norm(row, sum, gamma, beta, y + row * size, size);
    });
  };
}

// One of the inputs 2 to 6 of an embedding norm: three tables, gamma and beta. Where they are quantised, their scales
// and then their zero points follow the mask, in the same order.
class EmbeddingTable {
 public:
  static constexpr int kFirst = 2, kCount = 5, kScales = 8, kZeroPoints = kScales + kCount;

  EmbeddingTable(const KernelCall& call, int input) : values_(call.optional_input(input)), size_(call.input(2).dim(1)) {
    if (values_ == nullptr || is_floating(values_->type())) return;
    scale_ = *input_floats(call, kScales + input - kFirst);
    zero_point_ = static_cast<int32_t>(call.input(kZeroPoints + input - kFirst).int_at(0));
  }

  // It lies in the table, or else in `room`.
  const float* row(int64_t index, float* room) const {
    const int64_t rows = size_ > 0 ? values_->size() / size_ : INT64_MAX;
    require(index >= 0 && index < rows, "index {} is out of range for {} embeddings", index, rows);
    const int64_t start = index * size_;
    if (is_floating(values_->type())) return values_->data<float>() + start;
    if (values_->type() == DataType::kInt8) {
      simd::dequantize(values_->data<int8_t>() + start, scale_, zero_point_, room, size_);
    } else {
      simd::dequantize(values_->data<uint8_t>() + start, scale_, zero_point_, room, size_);
    }
    return room;
  }

 private:
  const Tensor* values_;
  int64_t size_;
  float scale_ = 1;
  int32_t zero_point_ = 0;
};

void count_unmasked_tokens(const Tensor* mask, Tensor& counts) {
  auto* count = counts.mutable_data<int32_t>();
  std::fill_n(count, counts.size(), 0);
  for (int64_t i = 0; mask != nullptr && i < mask->size(); ++i) count[i / mask->dim(1)] += mask->int_at(i) == 1 ? 1 : 0;
}

int64_t position_of(const Tensor* positions, int64_t sample, int64_t token) {
  if (positions == nullptr) return token;
  const int64_t length = positions->rank() == 0 ? 1 : positions->dim(-1);
  return positions->int_at((sample * length + token % length) % positions->size());
}

Kernel embed_norm(const KernelSetup& setup, bool takes_positions) {
  for (const int i : {0, 1, 7}) setup.require_type(i, {DataType::kInt32, DataType::kInt64});
  const RowNorm norm{true, setup.attributes().real("epsilon", kContribEpsilon)};
  return [norm, takes_positions](KernelCall& call) {
    const Tensor& ids = call.input(0);
    const Tensor* positions = takes_positions ? call.optional_input(8) : nullptr;
    const EmbeddingTable words(call, 2), places(call, 3), segments(call, 4), gamma(call, 5), beta(call, 6);
    const int64_t size = call.input(2).dim(1), length = ids.dim(1);
    auto* y = output_floats(call, 0);
    float* sums = call.has_output(2) ? output_floats(call, 2) : y;
    for_each_row("embed layer norm", ids.size(), 5 * size, [&](int64_t row) {
      thread_local simd::Scratch scratch;
      float *room = scratch.get<float>(2 * size), *sum = sums + row * size;
      simd::binary(simd::Binary::kAdd, words.row(ids.int_at(row), sum),
                   places.row(position_of(positions, row / length, row % length), room), sum, size);
      if (call.has_input(1)) simd::add_scaled(segments.row(call.input(1).int_at(row), room), 1, sum, size);
      norm(row, sum, gamma.row(0, room), beta.row(0, room + size), y + row * size, size);
    });
    if (call.has_output(1)) count_unmasked_tokens(call.optional_input(7), call.output(1));
  };
}

Kernel make_embed_norm(KernelSetup& setup) {
  setup.require_type(8, {DataType::kInt32, DataType::kInt64});
  setup.attributes().ignore({"mask_index_type"});
  return embed_norm(setup, true);
}

Kernel make_quantized_embed_norm(KernelSetup& setup) {
  for (int i = 0; i < EmbeddingTable::kCount; ++i) {
    setup.require_type(EmbeddingTable::kFirst + i, {DataType::kInt8, DataType::kUint8});
    setup.require_type(EmbeddingTable::kScales + i, {DataType::kFloat32});
    setup.require_type(EmbeddingTable::kZeroPoints + i, {DataType::kInt8, DataType::kUint8});
  }
  return embed_norm(setup, false);
}

// In double, where the squares of a float can neither overflow nor vanish.
void normalize_by_length(const float* x, float* y, int64_t size, bool euclidean) {
  double length = 0;
  for (int64_t i = 0; i < size; ++i) length += euclidean ? static_cast<double>(x[i]) * x[i] : std::abs(x[i]);
  const double factor = length == 0 ? 0 : 1 / (euclidean ? std::sqrt(length) : length);
  for (int64_t i = 0; i < size; ++i) y[i] = static_cast<float>(x[i] * factor);
}

Kernel make_lp_norm(KernelSetup& setup) {
  const int64_t p = setup.attributes().integer("p", 2);
  if (p != 1 && p != 2) unsupported("no kernel takes p = {}", p);
  return [p, given_axis = setup.attributes().integer("axis", -1)](KernelCall& call) {
    const int64_t axis = normalize_axis(given_axis, call.input(0).rank());
    map_lines("lp norm", call, axis, axis,
              [p](const float* x, float* y, int64_t size) { normalize_by_length(x, y, size, p == 2); });
  };
}

// Moves the axes to the end, normalises the rows that they then make, and moves them back.
void mean_variance_norm(const KernelCall& call, const std::vector<int64_t>& given_axes, float epsilon, bool divides) {
  const int64_t rank = call.input(0).rank();
  const std::vector<int64_t> axes = normalize_axes(given_axes, rank);
  std::vector<int64_t> order(rank), back(rank);
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; });
  const int64_t kept = axes.empty() ? 0 : std::ssize(order);
  order.insert(order.end(), axes.begin(), axes.end());
  for (int64_t i = 0; i < rank; ++i) back[order[i]] = i;

  Tensor rows = transposed(call.input(0), order).clone();
  const AxisSplit split(rows.shape(), kept, rank - 1);
  for_each_row("mean variance norm", split.outer, 3 * split.extent, [&](int64_t row) {
    float* x = rows.mutable_data<float>() + row * split.extent;
    const simd::Moments moments = simd::moments(x, split.extent);
    const float factor = divides ? 1 / (std::sqrt(moments.variance) + epsilon) : 1;
    simd::normalize(x, moments.mean, factor, nullptr, nullptr, x, split.extent);
  });
  transpose_into(rows, back, call.output(0));
}

Kernel make_mean_variance_norm(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  return [axes = mean_variance_axes(attributes), epsilon = attributes.real("epsilon", 1e-9F),
          divides = attributes.flag("normalize_variance", true)](KernelCall& call) {
    mean_variance_norm(call, axes, epsilon, divides);
  };
}

}  // namespace

void add_layer_normalization_kernels(KernelTable& table) {
  table.add(computed_in_float32({kOnnx, "LayerNormalization", make_layer_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kOnnx, "RMSNormalization", make_layer_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kMicrosoft, "SimplifiedLayerNormalization", make_layer_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kMicrosoft, "SkipLayerNormalization", make_skip_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kMicrosoft, "SkipSimplifiedLayerNormalization", make_skip_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kMicrosoft, "EmbedLayerNormalization", make_embed_norm}, inputs_at(0, 1, 7, 8)));
  table.add({kMicrosoft, "QEmbedLayerNormalization", make_quantized_embed_norm});
  table.add(computed_in_float32({kOnnx, "LpNormalization", make_lp_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kOnnx, "MeanVarianceNormalization", make_mean_variance_norm}));
}

}  // namespace onnxscope
