// TreeEnsemble, TreeEnsembleClassifier and TreeEnsembleRegressor.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/classical/flat_forest.h"
#include "onnxscope/kernels/classical/scores.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// A walk takes one sample down one tree.
constexpr int64_t kWalksAtOnce = 1024;
constexpr int64_t kStepsPerWalk = 32;

template <class T>
class TreeScorer {
 public:
  static constexpr DataType kType = sizeof(T) == 4 ? DataType::kFloat32 : DataType::kFloat64;

  TreeScorer(const Forest& forest, Aggregate aggregate, const std::vector<double>& base)
      : forest_(forest, aggregate), base_(base.begin(), base.end()) {
    require(base.empty() || std::ssize(base) == targets(), "there are {} base values for {} scores", base.size(),
            targets());
  }

  int64_t targets() const { return forest_.targets; }
  int64_t steps() const { return trees() * kStepsPerWalk + targets(); }

  // The votes are counted in the order of the trees, so that the scores do not depend on the number of threads.
  void score(const Samples& samples, int64_t first, int64_t count, T* scores) const {
    require(samples.features() >= forest_.features, "the trees read {} features, and the samples have {}",
            forest_.features, samples.features());
    const bool sums = forest_.aggregate == Aggregate::kSum || forest_.aggregate == Aggregate::kAverage;
    std::fill_n(scores, count * targets(), sums ? 0 : std::numeric_limits<T>::quiet_NaN());
    const int64_t group = kWalksAtOnce / count, slab = 8 * group;
    for (int64_t done = 0; done < trees(); done += slab) {
      const auto roots = std::span(forest_.roots).subspan(done, std::min(slab, trees() - done));
      uint32_t leaves[8 * kWalksAtOnce];
      parallel_for("tree walks", std::ssize(roots), ceil_div(group, 4), [&](int64_t begin, int64_t end) {
        for (int64_t tree = begin; tree < end; tree += group)
          walk(roots.subspan(tree, std::min(group, end - tree)), samples, first, count, leaves + tree * count);
      });
      const std::span reached(leaves, roots.size() * count);
      if (sums) tally(reached, count, scores, std::plus<T>());
      if (forest_.aggregate == Aggregate::kMin) tally(reached, count, scores, [](T a, T b) { return std::fmin(a, b); });
      if (forest_.aggregate == Aggregate::kMax) tally(reached, count, scores, [](T a, T b) { return std::fmax(a, b); });
    }
    const std::span all(scores, count * targets());
    if (!sums)
      std::ranges::replace_if(
          all, [](T score) { return std::isnan(score); }, 0);  // nothing voted for these
    if (forest_.aggregate == Aggregate::kAverage) {
      for (T& score : all) score /= static_cast<T>(trees());
    }
    for (size_t row = 0; !base_.empty() && row < all.size(); row += base_.size()) {
      for (size_t i = 0; i < base_.size(); ++i) all[row + i] += base_[i];
    }
  }

  // For the operators whose scores are float32 whatever their samples are.
  void score_as_floats(const Samples& samples, int64_t first, int64_t count, float* scores) const {
    if constexpr (std::is_same_v<T, float>) {
      score(samples, first, count, scores);
    } else {
      thread_local simd::Scratch scratch;
      T* wide = scratch.get<T>(count * targets());
      score(samples, first, count, wide);
      std::transform(wide, wide + count * targets(), scores, [](T score) { return static_cast<float>(score); });
    }
  }

 private:
  int64_t trees() const { return std::ssize(forest_.roots); }

  // Finds the first vote of the leaf that each sample reaches in each tree. A single walk would wait for every load and
  // mispredict every other turn. So many advance together, a few steps in each round, and the processor overlaps them.
  // Those that have arrived drop out, again without a branch, so a deep path holds up no other.
  void walk(std::span<const uint32_t> roots, const Samples& samples, int64_t first, int64_t count,
            uint32_t* leaves) const {
    struct Walk {
      const T* sample;
      uint32_t at, number;
    };
    Walk walks[kWalksAtOnce];
    uint32_t under_way = 0;
    const T* block = samples.from<T>(first);
    const int64_t stride = samples.features();
    for (const uint32_t root : roots) {
      for (int64_t i = 0; i < count; ++i, ++under_way) walks[under_way] = {block + i * stride, root, under_way};
    }
    const auto* nodes = forest_.nodes.data();
    while (under_way > 0) {
      const std::span round(walks, std::exchange(under_way, 0));
      for (Walk walk : round) {
        walk.at = nodes[walk.at].step(walk.sample);
        walk.at = nodes[walk.at].step(walk.sample);
        walk.at = nodes[walk.at].step(walk.sample);
        leaves[walk.number] = nodes[walk.at].first_vote();
        walks[under_way] = walk;
        under_way += nodes[walk.at].next != walk.at ? 1 : 0;
      }
    }
  }

  template <class Combine>
  void tally(std::span<const uint32_t> leaves, int64_t count, T* scores, Combine combine) const {
    const int64_t width = targets();
    const auto* votes = forest_.votes.data();
    for (size_t tree = 0; tree < leaves.size(); tree += count) {
      for (int64_t i = 0; i < count; ++i) {
        for (const auto* vote = votes + leaves[tree + i];; ++vote) {
          T& score = scores[i * width + vote->target];
          score = combine(score, vote->weight);
          if (vote->is_last) break;
        }
      }
    }
  }

  FlatForest<T> forest_;
  std::vector<T> base_;
};

// Calls `make` with a shared scorer of the precision that the samples call for.
template <class Make>
Kernel with_scorer(const KernelSetup& setup, const Forest& forest, Aggregate aggregate, const std::vector<double>& base,
                   const Make& make) {
  if (setup.type(0) == DataType::kFloat64) return make(std::make_shared<TreeScorer<double>>(forest, aggregate, base));
  return make(std::make_shared<TreeScorer<float>>(forest, aggregate, base));
}

template <class Enum>
Enum numbered(const Attributes& attributes, std::string_view name, Enum fallback, Enum last) {
  const int64_t number = attributes.integer(name, static_cast<int64_t>(fallback));
  require(number >= 0 && number <= static_cast<int64_t>(last), "{} cannot be {}", name, number);
  return static_cast<Enum>(number);
}

Kernel make_tree_ensemble(KernelSetup& setup) {
  setup.require_type(0, {DataType::kFloat16, DataType::kFloat32, DataType::kFloat64});
  const Attributes& attributes = setup.attributes();
  const auto aggregate = numbered(attributes, "aggregate_function", Aggregate::kSum, Aggregate::kMax);
  const auto transform = numbered(attributes, "post_transform", PostTransform::kNone, PostTransform::kProbit);
  const auto make = [&]<class T>(std::shared_ptr<TreeScorer<T>> trees) -> Kernel {
    return [trees, transform](KernelCall& call) {
      const Samples samples(call, trees->kType);
      for_sample_blocks("tree ensemble", samples.count(), trees->steps(), [&](int64_t first, int64_t count) {
        const std::span scores(call.output(0).mutable_data<T>() + first * trees->targets(), count * trees->targets());
        trees->score(samples, first, count, scores.data());
        transform_scores(transform, scores, trees->targets());
      });
    };
  };
  return in_float32(setup, with_scorer(setup, read_tree_ensemble(attributes), aggregate, {}, make));
}

Kernel make_tree_regressor(KernelSetup& setup) {
  require_sample_type(setup);
  const Attributes& attributes = setup.attributes();
  const Aggregate aggregate =
      std::array{Aggregate::kSum, Aggregate::kAverage, Aggregate::kMin,
                 Aggregate::kMax}[attributes.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const auto make = [transform = named_post_transform(attributes)](auto trees) -> Kernel {
    return [trees, transform](KernelCall& call) {
      const Samples samples(call, trees->kType);
      const int64_t width = trees->targets();
      for_sample_blocks("tree regressor", samples.count(), trees->steps(), [&](int64_t first, int64_t count) {
        const std::span scores(call.output(0).mutable_data<float>() + first * width, count * width);
        trees->score_as_floats(samples, first, count, scores.data());
        transform_scores(transform, scores, width);
      });
    };
  };
  const Forest forest = read_listed_trees(attributes, "target", positive_attribute(attributes, "n_targets", 1));
  return with_scorer(setup, forest, aggregate, reals_or_tensor(attributes, "base_values"), make);
}

// How a classifier's sums become its verdict. Converters write one of two classes with votes for a single class, most
// often the first, and yet mean them for the second. They are probabilities if none is negative, and else margins.
class TreeVerdict {
 public:
  TreeVerdict(const Forest& forest, PostTransform transform) : transform_(transform), classes_(forest.targets) {
    const auto all_for = [&](int32_t target) {
      return std::ranges::all_of(forest.votes, [&](const Forest::Vote& vote) { return vote.target == target; });
    };
    if (classes_ == 2 && (all_for(0) || all_for(1))) decisive_ = all_for(0) ? 0 : 1;
    if (std::ranges::any_of(forest.votes, [](const Forest::Vote& vote) { return vote.weight < 0; }))
      kind_ = LoneScore::kMargin;
  }

  // How many sums it takes for a sample.
  int64_t sums() const { return decisive_ == 0 ? 1 : classes_; }

  // Two classes may come with one base value or two, however many sums there are.
  std::vector<double> fit(std::vector<double> base) const {
    if (classes_ == 2 && (base.size() == 1 || base.size() == 2)) base.resize(sums());
    return base;
  }

  void operator()(int64_t count, float* scores, int32_t* winners) const {
    if (decisive_) {
      const float threshold = kind_ == LoneScore::kProbability ? 0.5F : 0;
      for (int64_t i = 0; i < count; ++i) winners[i] = scores[i * sums() + *decisive_] > threshold ? 1 : 0;
    } else {
      find_winners(scores, count, classes_, winners);
    }
    if (sums() < classes_) return pair_scores(kind_, transform_, scores, count);
    transform_scores(transform_, std::span(scores, count * classes_), classes_);
  }

 private:
  PostTransform transform_;
  int64_t classes_;
  std::optional<int32_t> decisive_;  // the class with all the votes
  LoneScore kind_ = LoneScore::kProbability;
};

Kernel make_tree_classifier(KernelSetup& setup) {
  require_sample_type(setup);
  const Attributes& attributes = setup.attributes();
  const Classes classes(attributes, "classlabels_int64s");
  Forest forest = read_listed_trees(attributes, "class", classes.count());
  const TreeVerdict verdict(forest, named_post_transform(attributes));
  forest.targets = verdict.sums();
  const auto make = [&](auto trees) -> Kernel {
    return [trees, classes, verdict](KernelCall& call) {
      const Samples samples(call, trees->kType);
      classes.classify("tree classifier", call, samples.count(), classes.count(), trees->steps(),
                       [&](int64_t first, int64_t count, float* scores, int32_t* winners) {
                         trees->score_as_floats(samples, first, count, scores);
                         verdict(count, scores, winners);
                       });
    };
  };
  return with_scorer(setup, forest, Aggregate::kSum, verdict.fit(reals_or_tensor(attributes, "base_values")), make);
}

}  // namespace

void add_tree_ensemble_kernels(KernelTable& table) {
  table.add({kOnnxMl, "TreeEnsemble", make_tree_ensemble});
  table.add({kOnnxMl, "TreeEnsembleClassifier", make_tree_classifier});
  table.add({kOnnxMl, "TreeEnsembleRegressor", make_tree_regressor});
}

}  // namespace onnxscope
