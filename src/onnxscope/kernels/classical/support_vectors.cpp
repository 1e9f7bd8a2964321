// SVMClassifier and SVMRegressor, whose attributes are libsvm's.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/classical/scores.h"
#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/distances.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// Says how alike a sample is to each of some vectors. A machine without support vectors is linear: the rows of its
// coefficients take their place, and the similarities are its scores.
class Similarity {
 public:
  Similarity(const Attributes& attributes, int64_t support_vectors, int64_t linear_scores)
      : kind_(static_cast<Kind>(attributes.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}))),
        count_(support_vectors > 0 ? support_vectors : linear_scores) {
    const std::vector<float>& parameters = attributes.reals("kernel_params");
    require(parameters.empty() || parameters.size() == 3, "kernel_params must hold gamma, coef0 and degree");
    if (!parameters.empty()) std::tie(gamma_, offset_, degree_) = std::tie(parameters[0], parameters[1], parameters[2]);
    if (support_vectors == 0) kind_ = Kind::kLinear;
    require(kind_ != Kind::kRadial || gamma_ >= 0, "the gamma of a radial kernel must not be negative");

    attributes.ignore({"support_vectors"});
    const std::string_view name = support_vectors > 0 ? "support_vectors" : "coefficients";
    const std::vector<float>& vectors = attributes.reals(name);
    features_ = std::ssize(vectors) / count_;
    require(features_ > 0 && std::ssize(vectors) % count_ == 0, "{} has {} entries for {} vectors", name,
            vectors.size(), count_);
    if (kind_ == Kind::kRadial) {
      points_ = {vectors.data(), count_, features_};
    } else {
      matrix_ = {{vectors.data(), features_, true}, features_, count_};
    }
  }

  int64_t count() const { return count_; }
  int64_t steps() const { return count_ * (features_ / 8 + 2); }

  // Calls `use` with each sample's similarities. They are made for as many samples at once as the cache holds.
  void for_each_sample(const Samples& samples, int64_t first, int64_t count,
                       FunctionRef<void(int64_t index, const float* similarities)> use) const {
    require(samples.features() == features_, "the vectors have {} features, and the samples {}", features_,
            samples.features());
    constexpr int64_t kCachedFloats = 65536, kFewestRows = 12;
    const int64_t at_once = std::min(count, std::max(kFewestRows, kCachedFloats / count_));
    thread_local simd::Scratch scratch;
    auto* rows = scratch.get<float>(at_once * count_);
    for (int64_t done = 0; done < count; done += at_once) {
      const int64_t now = std::min(at_once, count - done);
      measure(samples.from(first + done), now, rows);
      for (int64_t i = 0; i < now; ++i) use(done + i, rows + i * count_);
    }
  }

 private:
  enum class Kind { kLinear, kPolynomial, kRadial, kSigmoid };

  void measure(const float* x, int64_t rows, float* y) const {
    const int64_t size = rows * count_;
    if (kind_ == Kind::kRadial) {
      constexpr int64_t kTermsPerThread = 131072;
      const int64_t grain = round_up(ceil_div(kTermsPerThread, rows * features_), simd::PackedPoints::kPanel);
      parallel_for("distances to support vectors", count_, grain,
                   [&](int64_t begin, int64_t end) { points_.squared_distances(x, rows, begin, end, y, count_); });
      simd::binary_right_scalar(simd::Binary::kMul, y, -gamma_, y, size);
      simd::exp_below(y, 0, y, size);
      return;
    }
    simd::gemm({rows, count_, features_, {x, features_}, &matrix_, y, count_, {}});
    if (kind_ == Kind::kLinear) return;
    simd::scale_shift(y, gamma_, offset_, y, size,
                      {kind_ == Kind::kSigmoid ? simd::Unary::kTanh : simd::Unary::kIdentity});
    if (kind_ == Kind::kPolynomial) raise_to_degree(y, size);
  }

  void raise_to_degree(float* y, int64_t size) const {
    constexpr float kHighestMultiplied = 8;
    if (degree_ < 1 || degree_ > kHighestMultiplied || degree_ != std::floor(degree_)) {
      std::transform(y, y + size, y, [&](float base) { return std::pow(base, degree_); });
      return;
    }
    thread_local simd::Scratch scratch;
    auto* bases = scratch.get<float>(size);
    std::copy_n(y, size, bases);
    for (int i = static_cast<int>(degree_); i > 1; --i) simd::binary(simd::Binary::kMul, y, bases, y, size);
  }

  Kind kind_;
  int64_t count_, features_;
  float gamma_ = 0, offset_ = 0, degree_ = 0;
  simd::PackedPoints points_;
  simd::PackedMatrix matrix_;
};

std::vector<float> at_least_reals(const Attributes& attributes, std::string_view name, int64_t needed) {
  const std::vector<float>& values = attributes.reals(name);
  require(std::ssize(values) >= needed, "{} has {} entries, where {} are needed", name, values.size(), needed);
  return values;
}

class SupportVectorRegressor {
 public:
  explicit SupportVectorRegressor(const Attributes& attributes)
      : vectors_(std::max<int64_t>(attributes.integer("n_supports", 0), 0)),
        similarity_(attributes, vectors_, 1),
        coefficients_(vectors_ > 0 ? at_least_reals(attributes, "coefficients", vectors_) : std::vector<float>{1}),
        rho_(at_least_reals(attributes, "rho", 1)[0]),
        gives_sign_(attributes.flag("one_class")),
        transform_(named_post_transform(attributes)) {}

  void operator()(KernelCall& call) const {
    const Samples samples(call);
    for_sample_blocks("support vector regressor", samples.count(), similarity_.steps(),
                      [&](int64_t first, int64_t count) {
                        const std::span scores(output_floats(call, 0) + first, count);
                        similarity_.for_each_sample(samples, first, count, [&](int64_t i, const float* similarities) {
                          scores[i] = simd::dot(similarities, coefficients_.data(), similarity_.count()) + rho_;
                          if (gives_sign_) scores[i] = scores[i] > 0 ? 1 : -1;
                        });
                        transform_scores(transform_, scores, 1);
                      });
  }

 private:
  int64_t vectors_;
  Similarity similarity_;
  std::vector<float> coefficients_;
  float rho_;
  bool gives_sign_;
  PostTransform transform_;
};

// From r(i, j), the probability of class i where only i and j are possible, finds each class's own: the p with a sum of
// one that minimises p'Qp, the sum over pairs of (r(j, i) p(i) - r(i, j) p(j))^2. This is the second method of Wu, Lin
// and Weng (2004). At the minimum every element of Qp equals p'Qp, and each sweep mends one element after another. It
// stops where libsvm does, long before convergence, since that decides the third digit.
class PairwiseCoupling {
 public:
  explicit PairwiseCoupling(int64_t classes) : classes_(classes) {
    thread_local simd::Scratch scratch;
    q_ = scratch.get<float>(checked_mul(classes, classes + 1));
    qp_ = q_ + classes * classes;
  }

  // `pairs` holds r(i, j) for i < j.
  void operator()(const float* pairs, float* p) const {
    constexpr int kSweeps = 100;
    set_up(pairs);
    const auto count = static_cast<float>(classes_);
    std::fill_n(p, classes_, 1 / count);
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (int64_t i = 0; i < classes_; ++i) qp_[i] = std::inner_product(p, p + classes_, &q(i, 0), 0.F);
      float objective = std::inner_product(p, p + classes_, qp_, 0.F);
      if (std::none_of(qp_, qp_ + classes_, [&](float x) { return std::abs(x - objective) >= 0.005F / count; })) return;
      for (int64_t i = 0; i < classes_; ++i) {
        const float change = (objective - qp_[i]) / q(i, i), shrink = 1 / (1 + change);
        objective = (objective + change * (change * q(i, i) + 2 * qp_[i])) * shrink * shrink;
        p[i] += change;
        for (int64_t j = 0; j < classes_; ++j) {
          qp_[j] = (qp_[j] + change * q(i, j)) * shrink;
          p[j] *= shrink;
        }
      }
    }
  }

 private:
  float& q(int64_t i, int64_t j) const { return q_[i * classes_ + j]; }

  void set_up(const float* pairs) const {
    constexpr float kLeast = 1e-7F;
    std::fill_n(q_, classes_ * classes_, 0);
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) {
        const float wins = std::clamp(*pairs++, kLeast, 1 - kLeast), loses = 1 - wins;
        q(i, i) += loses * loses;
        q(j, j) += wins * wins;
        q(i, j) = q(j, i) = -wins * loses;
      }
    }
  }

  int64_t classes_;
  float *q_, *qp_;
};

// Where each class's support vectors start, and where the last one's end.
Shape vector_starts(const Attributes& attributes) {
  Shape starts{0};
  for (const int64_t count : attributes.integers("vectors_per_class")) {
    require(count >= 0, "vectors_per_class must not be negative");
    starts.push_back(checked_add(starts.back(), count));
  }
  return starts;
}

// Each pair of classes has a decision of its own, and the class that wins the most is chosen.
class SupportVectorClassifier {
 public:
  explicit SupportVectorClassifier(const Attributes& attributes)
      : classes_(attributes, "classlabels_ints"),
        pairs_(classes_.count() * (classes_.count() - 1) / 2),
        starts_(vector_starts(attributes)),
        similarity_(attributes, starts_.back(), classes_.count()),
        rho_(at_least_reals(attributes, "rho", is_linear() ? 1 : pairs_)),
        transform_(named_post_transform(attributes)) {
    attributes.ignore({"prob_a", "prob_b"});
    require(!is_linear() || starts_.size() == 1, "vectors_per_class counts no vectors");
    if (is_linear()) return;
    require(pairs_ > 0 && std::ssize(starts_) - 1 == classes_.count(),
            "vectors_per_class has {} entries for {} classes", starts_.size() - 1, classes_.count());
    coefficients_ = at_least_reals(attributes, "coefficients", checked_mul(classes_.count() - 1, starts_.back()));
    if (attributes.reals("prob_a").empty()) return;
    slopes_ = at_least_reals(attributes, "prob_a", pairs_);
    shifts_ = at_least_reals(attributes, "prob_b", pairs_);
  }

  void operator()(KernelCall& call) const {
    const Samples samples(call);
    const int64_t width = is_linear() || !slopes_.empty() ? classes_.count() : pairs_;
    const bool is_lone = width == 1 && classes_.count() == 2;
    const auto judge = [&](int64_t first, int64_t count, float* scores, int32_t* winners) {
      similarity_.for_each_sample(samples, first, count, [&](int64_t i, const float* similarities) {
        winners[i] = judge_sample(similarities, scores + i * width);
      });
      if (!is_lone) return transform_scores(transform_, std::span(scores, count * width), width);
      pair_scores(transform_ == PostTransform::kNone ? LoneScore::kMargin : LoneScore::kProbability, transform_, scores,
                  count);
    };
    classes_.classify("support vector classifier", call, samples.count(), is_lone ? 2 : width,
                      similarity_.steps() + 32 * pairs_, judge);
  }

 private:
  bool is_linear() const { return starts_.back() == 0; }

  int32_t judge_sample(const float* similarities, float* scores) const {
    const int64_t classes = classes_.count();
    int32_t winner = 0;
    if (is_linear()) {
      simd::binary_right_scalar(simd::Binary::kAdd, similarities, rho_[0], scores, classes);
      find_winners(scores, 1, classes, &winner);
      return winner;
    }
    thread_local simd::Scratch scratch;
    auto* wins = scratch.get<float>(classes + pairs_);
    float* decisions = slopes_.empty() ? scores : wins + classes;
    decide(similarities, decisions, wins);
    find_winners(wins, 1, classes, &winner);
    if (slopes_.empty()) return winner;
    for (int64_t i = 0; i < pairs_; ++i) decisions[i] = -(decisions[i] * slopes_[i] + shifts_[i]);  // Platt's scaling
    simd::unary({simd::Unary::kSigmoid}, decisions, decisions, pairs_);
    const PairwiseCoupling couple(classes);
    couple(decisions, scores);
    return winner;
  }

  // A vector has a coefficient against each class but its own.
  void decide(const float* similarities, float* decisions, float* wins) const {
    const auto pull = [&](int64_t own, int64_t other) {
      const float* row = coefficients_.data() + (other > own ? other - 1 : other) * starts_.back();
      return simd::dot(similarities + starts_[own], row + starts_[own], starts_[own + 1] - starts_[own]);
    };
    std::fill_n(wins, classes_.count(), 0);
    for (int64_t i = 0, pair = 0; i < classes_.count(); ++i) {
      for (int64_t j = i + 1; j < classes_.count(); ++j, ++pair) {
        decisions[pair] = pull(i, j) + pull(j, i) + rho_[pair];
        ++wins[decisions[pair] > 0 ? i : j];
      }
    }
  }

  Classes classes_;
  int64_t pairs_;
  Shape starts_;
  Similarity similarity_;
  std::vector<float> rho_, coefficients_, slopes_, shifts_;
  PostTransform transform_;
};

template <class Machine>
Kernel make_support_vector_machine(KernelSetup& setup) {
  require_sample_type(setup);
  return shared_kernel<Machine>(setup.attributes());
}

}  // namespace

void add_support_vector_kernels(KernelTable& table) {
  table.add({kOnnxMl, "SVMClassifier", make_support_vector_machine<SupportVectorClassifier>});
  table.add({kOnnxMl, "SVMRegressor", make_support_vector_machine<SupportVectorRegressor>});
}

}  // namespace onnxscope
