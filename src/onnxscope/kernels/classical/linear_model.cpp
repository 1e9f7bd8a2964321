// LinearClassifier and LinearRegressor.

#include <algorithm>
#include <vector>

#include "onnxscope/kernels/classical/scores.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/ops/input_checks.h"

namespace onnxscope {
namespace {

// A row of coefficients for each score, and an intercept for each or for none.
class LinearModel {
 public:
  explicit LinearModel(const Attributes& attributes)
      : coefficients_(attributes.reals("coefficients")), intercepts_(attributes.reals("intercepts")) {
    require(!coefficients_.empty(), "there are no coefficients");
  }

  // Only the samples tell how the coefficients divide into rows.
  int64_t scores_of(const Samples& samples) const {
    const int64_t size = std::ssize(coefficients_), features = samples.features();
    require(features > 0 && size % features == 0, "there are {} coefficients for {} features", size, features);
    require(intercepts_.empty() || std::ssize(intercepts_) == size / features,
            "there are {} coefficients for {} intercepts and {} features", size, intercepts_.size(), features);
    return size / features;
  }

  int64_t steps() const { return std::ssize(coefficients_) / 4 + 16; }

  void score(const Samples& samples, int64_t first, int64_t count, float* scores) const {
    const int64_t features = samples.features(), width = std::ssize(coefficients_) / features;
    const float *x = samples.from(first), *intercepts = intercepts_.empty() ? nullptr : intercepts_.data();
    if (width == 1 || width > kFewScores || count < kFewScores) {
      return simd::gemm({count,
                         width,
                         features,
                         {x, features},
                         simd::Matrix{coefficients_.data(), features, true},
                         scores,
                         width,
                         {.column_bias = intercepts}});
    }
    // So few scores would leave most of a vector's lanes idle, and the samples fill them.
    float by_score[kFewScores * kBlockSamples];
    simd::gemm({width,
                count,
                features,
                {coefficients_.data(), features},
                simd::Matrix{x, features, true},
                by_score,
                count,
                {.row_bias = intercepts}});
    for (int64_t j = 0; j < width; ++j) {
      for (int64_t i = 0; i < count; ++i) scores[i * width + j] = by_score[j * count + i];
    }
  }

 private:
  static constexpr int64_t kFewScores = 8;

  std::vector<float> coefficients_, intercepts_;
};

Kernel make_linear_classifier(KernelSetup& setup) {
  require_sample_type(setup);
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"multi_class"});
  return [model = LinearModel(attributes), classes = Classes(attributes, "classlabels_ints"),
          transform = named_post_transform(attributes)](KernelCall& call) {
    const Samples samples(call);
    const int64_t width = model.scores_of(samples);
    const bool is_lone = width == 1 && classes.count() == 2;
    require(is_lone || width == classes.count(), "the coefficients give {} scores for {} classes", width,
            classes.count());
    const auto judge = [&](int64_t first, int64_t count, float* scores, int32_t* winners) {
      model.score(samples, first, count, scores);
      if (is_lone) {
        std::transform(scores, scores + count, winners, [](float score) { return score > 0 ? 1 : 0; });
        return pair_scores(LoneScore::kProbability, transform, scores, count);
      }
      find_winners(scores, count, width, winners);
      transform_scores(transform, std::span(scores, count * width), width);
    };
    classes.classify("linear classifier", call, samples.count(), classes.count(), model.steps(), judge);
  };
}

Kernel make_linear_regressor(KernelSetup& setup) {
  require_sample_type(setup);
  const Attributes& attributes = setup.attributes();
  return [model = LinearModel(attributes), targets = positive_attribute(attributes, "targets", 1),
          transform = named_post_transform(attributes)](KernelCall& call) {
    const Samples samples(call);
    const int64_t width = model.scores_of(samples);
    require(width == targets, "the coefficients give {} scores for {} targets", width, targets);
    for_sample_blocks("linear regressor", samples.count(), model.steps(), [&](int64_t first, int64_t count) {
      const std::span scores(output_floats(call, 0) + first * width, count * width);
      model.score(samples, first, count, scores.data());
      transform_scores(transform, scores, width);
    });
  };
}

}  // namespace

void add_linear_model_kernels(KernelTable& table) {
  table.add({kOnnxMl, "LinearClassifier", make_linear_classifier});
  table.add({kOnnxMl, "LinearRegressor", make_linear_regressor});
}

}  // namespace onnxscope
