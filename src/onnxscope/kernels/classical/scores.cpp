#include "onnxscope/kernels/classical/scores.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

template <class T, class Visit>
void for_score_rows(std::span<T> scores, int64_t width, const Visit& visit) {
  for (size_t first = 0; first < scores.size(); first += width) visit(scores.subspan(first, width));
}

void exponentiate(std::span<float> x) { simd::unary({simd::Unary::kExp}, x.data(), x.data(), std::ssize(x)); }
void exponentiate(std::span<double> x) {
  for (double& each : x) each = std::exp(each);
}

void logistic(std::span<float> x) { simd::unary({simd::Unary::kSigmoid}, x.data(), x.data(), std::ssize(x)); }
void logistic(std::span<double> x) {
  for (double& each : x) each = 1 / (1 + std::exp(-each));
}

// Rows are mostly narrower than a vector, so the exponentials of all rows are taken together.
template <class T>
void softmax_of_scores(std::span<T> scores, int64_t width, bool keeps_zeros) {
  constexpr T kAsGoodAsZero = 1e-7F, kNever = -std::numeric_limits<T>::infinity();
  for_score_rows(scores, width, [&](std::span<T> row) {
    T highest = std::numeric_limits<T>::lowest();
    for (T& score : row) {
      if (keeps_zeros && std::abs(score) <= kAsGoodAsZero) score = kNever;
      highest = std::max(highest, score);
    }
    for (T& score : row) score -= highest;
  });
  exponentiate(scores);
  for_score_rows(scores, width, [](std::span<T> row) {
    const T total = std::accumulate(row.begin(), row.end(), T{0}), factor = total == 0 ? 0 : 1 / total;
    for (T& score : row) score *= factor;
  });
}

// By Winitzki's approximation of the inverse error function, which onnxruntime and ONNX's reference both use. It is
// within 0.2% of the true quantile.
template <class T>
T probit(T probability) {
  constexpr T kShape = 0.147;
  const T x = 2 * probability - 1, logarithm = std::log((1 - x) * (1 + x));
  const T middle = 2 / (std::numbers::pi_v<T> * kShape) + logarithm / 2;
  return std::copysign(std::sqrt(2 * (std::sqrt(middle * middle - logarithm / kShape) - middle)), x);
}

template <class T>
void transform_rows(PostTransform transform, std::span<T> scores, int64_t width) {
  switch (transform) {
    case PostTransform::kNone: return;
    case PostTransform::kLogistic: return logistic(scores);
    case PostTransform::kSoftmax: return softmax_of_scores(scores, width, false);
    case PostTransform::kSoftmaxZero: return softmax_of_scores(scores, width, true);
    case PostTransform::kProbit: std::ranges::transform(scores, scores.begin(), probit<T>);
  }
}

template <class Label>
void write_labels(const Tensor& labels, std::span<const int32_t> winners, Tensor& output, int64_t first) {
  std::ranges::transform(winners, output.mutable_data<Label>() + first,
                         [&](int32_t winner) -> const Label& { return labels.data<Label>()[winner]; });
}

}  // namespace

void require_sample_type(const KernelSetup& setup, int input) {
  setup.require_type(input, {DataType::kFloat32, DataType::kFloat64, DataType::kInt32, DataType::kInt64});
}

Samples::Samples(const KernelCall& call, DataType type) : values_(&call.input(0)) {
  require(values_->rank() == 1 || values_->rank() == 2, "the samples must have rank 1 or 2, not {}", values_->rank());
  if (values_->type() == type) return;
  converted_ = convert(*values_, type);
  values_ = &converted_;
}

void for_sample_blocks(std::string_view label, int64_t samples, int64_t steps,
                       FunctionRef<void(int64_t first, int64_t count)> body, std::source_location site) {
  constexpr int64_t kFewSamples = 16, kStepsPerThread = 32768;
  const auto in_blocks = [body](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kBlockSamples) body(first, std::min(kBlockSamples, end - first));
  };
  if (samples < 2 * kFewSamples) return in_blocks(0, samples);
  parallel_for(label, samples, std::max(kFewSamples, kStepsPerThread / (steps + 1)), in_blocks, site);
}

PostTransform named_post_transform(const Attributes& attributes) {
  return static_cast<PostTransform>(
      attributes.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

void transform_scores(PostTransform transform, std::span<float> scores, int64_t width) {
  constexpr int64_t kWideRow = 16;
  if (transform != PostTransform::kSoftmax || width < kWideRow) return transform_rows(transform, scores, width);
  for_score_rows(scores, width, [&](std::span<float> row) { simd::softmax(row.data(), row.data(), width); });
}

void transform_scores(PostTransform transform, std::span<double> scores, int64_t width) {
  transform_rows(transform, scores, width);
}

void pair_scores(LoneScore kind, PostTransform transform, float* scores, int64_t count) {
  const float total = kind == LoneScore::kMargin || transform == PostTransform::kLogistic ? 0 : 1;
  for (int64_t i = count - 1; i >= 0; --i) {
    const float score = scores[i];
    scores[2 * i] = total - score;
    scores[2 * i + 1] = score;
  }
  if (transform == PostTransform::kLogistic || transform == PostTransform::kProbit)
    transform_scores(transform, std::span(scores, 2 * count), 2);
}

void find_winners(const float* scores, int64_t rows, int64_t width, int32_t* winners) {
  for (int64_t row = 0; row < rows; ++row, scores += width) {
    int32_t winner = 0;
    float highest = scores[0];
    for (int32_t i = 1; i < width; ++i) {
      winner = std::max(winner, scores[i] > highest ? i : 0);  // without a branch, which could not be predicted
      highest = std::max(highest, scores[i]);
    }
    winners[row] = winner;
  }
}

Classes::Classes(const Attributes& attributes, std::string_view integer_labels) {
  const std::vector<std::string>& texts = attributes.texts("classlabels_strings");
  const Shape& integers = attributes.integers(integer_labels);
  require(texts.empty() != integers.empty(), "exactly one of classlabels_strings and {} must list the classes",
          integer_labels);
  if (texts.empty()) {
    labels_ = Tensor::from_ints(integers, {std::ssize(integers)});
  } else {
    labels_ = Tensor(DataType::kString, {std::ssize(texts)});
    std::ranges::copy(texts, labels_.mutable_data<std::string>());
  }
}

void Classes::classify(std::string_view label, const KernelCall& call, int64_t samples, int64_t width, int64_t steps,
                       Judge judge, std::source_location site) const {
  const auto classify_block = [&](int64_t first, int64_t count) {
    thread_local simd::Scratch unwanted;
    float* scores = call.has_output(1) ? call.output(1).mutable_data<float>() + first * width
                                       : unwanted.get<float>(checked_mul(count, width));
    int32_t winners[kBlockSamples];
    judge(first, count, scores, winners);
    if (!call.has_output(0)) return;
    const auto write = labels_.type() == DataType::kString ? write_labels<std::string> : write_labels<int64_t>;
    write(labels_, std::span(winners, count), call.output(0), first);
  };
  for_sample_blocks(label, samples, steps, classify_block, site);
}

}  // namespace onnxscope
