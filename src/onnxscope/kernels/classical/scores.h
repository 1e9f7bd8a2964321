#pragma once

#include <cstdint>
#include <source_location>
#include <span>
#include <string_view>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/kernels/kernel.h"

// What the models of ai.onnx.ml share: samples go in, and scores and labels come out.
namespace onnxscope {

void require_sample_type(const KernelSetup& setup, int input = 0);

// Input 0, in the type that the model computes in. It is a matrix with a row for each sample, or a single sample.
class Samples {
 public:
  explicit Samples(const KernelCall& call, DataType type = DataType::kFloat32);
  Samples(const Samples&) = delete;
  Samples& operator=(const Samples&) = delete;

  int64_t count() const { return values_->rank() == 2 ? values_->dim(0) : 1; }
  int64_t features() const { return values_->dim(-1); }
  template <class T = float>
  const T* from(int64_t sample) const {
    return values_->data<T>() + sample * features();
  }

 private:
  const Tensor* values_;
  Tensor converted_;
};

inline constexpr int64_t kBlockSamples = 256;

// A parallel loop over blocks of at most kBlockSamples, where a sample takes about `steps` operations. A few samples
// stay on the calling thread, so that the body's own loops can share out the model instead.
void for_sample_blocks(std::string_view label, int64_t samples, int64_t steps,
                       FunctionRef<void(int64_t first, int64_t count)> body,
                       std::source_location site = std::source_location::current());

// In the order in which TreeEnsemble numbers them.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform named_post_transform(const Attributes& attributes);

// In place, for rows of `width` scores.
void transform_scores(PostTransform transform, std::span<float> scores, int64_t width);
void transform_scores(PostTransform transform, std::span<double> scores, int64_t width);

// A classifier of two classes may compute only the second one's score. This says what that is.
enum class LoneScore {
  kProbability,  // the first class has 1 - score
  kMargin,       // the first class has -score
};

// Turns the `count` scores at the front into as many transformed pairs. As in onnxruntime, the logistic function takes
// any score for a margin, and neither softmax applies.
void pair_scores(LoneScore kind, PostTransform transform, float* scores, int64_t count);

// The position of the first highest score in each row.
void find_winners(const float* scores, int64_t rows, int64_t width, int32_t* winners);

// A classifier's labels, and its two outputs.
class Classes {
 public:
  Classes(const Attributes& attributes, std::string_view integer_labels);

  int64_t count() const { return labels_.size(); }

  // Gives each of a block's samples its row of final scores and the position of its class.
  using Judge = FunctionRef<void(int64_t first, int64_t count, float* scores, int32_t* winners)>;
  void classify(std::string_view label, const KernelCall& call, int64_t samples, int64_t width, int64_t steps,
                Judge judge, std::source_location site = std::source_location::current()) const;

 private:
  Tensor labels_;
};

}  // namespace onnxscope
