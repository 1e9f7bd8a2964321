#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// Decision trees as a model states them, whichever operator's attributes they came from. Every index in it is in range.
// A node may have several parents, which is how converters spell a test for one of several categories.
struct Forest {
  // The comparisons are in the order in which TreeEnsemble numbers them.
  enum class Mode : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kUnequal, kMember, kLeaf };

  struct Node {
    Mode mode = Mode::kLeaf;
    bool missing_is_true = false;
    int32_t feature = 0;
    int32_t if_true = 0, if_false = 0;
    int32_t set = 0;  // of kMember
    double threshold = 0;
  };

  // What reaching a leaf adds to one of the scores.
  struct Vote {
    int32_t leaf, target;
    double weight;
  };

  std::vector<Node> nodes;
  std::vector<int32_t> roots;
  std::vector<std::vector<double>> sets;
  std::vector<Vote> votes;
  int64_t targets = 0;
};

// Of TreeEnsembleClassifier and TreeEnsembleRegressor, whose votes are in attributes that start with `vote_prefix`.
Forest read_listed_trees(const Attributes& attributes, std::string_view vote_prefix, int64_t targets);

// Of TreeEnsemble.
Forest read_tree_ensemble(const Attributes& attributes);

// The list of floats NAME, or the tensor NAME_as_tensor.
std::vector<double> reals_or_tensor(const Attributes& attributes, const std::string& name);

// How many branches and roots lead to each node.
std::vector<int32_t> count_parents(const Forest& forest);

// Every node, after all that it leads to, with each tree's nodes together. A cycle is an error.
std::vector<int32_t> children_first(const Forest& forest);

}  // namespace onnxscope
