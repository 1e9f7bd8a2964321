#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "onnxscope/kernels/classical/forest.h"

namespace onnxscope {

// In the order in which TreeEnsemble numbers them.
enum class Aggregate { kAverage, kSum, kMin, kMax };

// A forest for samples of type T, float or double, in which every node takes the same step without a branch:
//
//     next + (sample[feature] * sign <= bound)
//
// A strict comparison has the neighbouring number as its bound, and the sign turns one round. NaN fails every such
// test, so a node whose missing values count as true asks the opposite question and swaps its children. Equality and
// membership become a binary search among such tests. A leaf fails its test, and is its own `next`.
template <class T>
struct FlatForest {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  struct Node {
    T bound;  // in a leaf, the bits of first_vote()
    float sign;
    uint32_t feature, next;

    uint32_t step(const T* sample) const { return next + (sample[feature] * sign <= bound ? 1 : 0); }
    uint32_t first_vote() const { return static_cast<uint32_t>(std::bit_cast<Bits>(bound)); }
  };

  // A leaf has at least one. A weight that changes nothing is 0 in a sum, and NaN in a minimum or maximum.
  struct Vote {
    T weight;
    uint32_t target : 31;
    uint32_t is_last : 1;
  };

  FlatForest(const Forest& forest, Aggregate how);

  std::vector<Node> nodes;
  std::vector<uint32_t> roots;
  std::vector<Vote> votes;
  Aggregate aggregate;
  int64_t targets;
  int64_t features = 1;  // that a sample must have, since even a leaf reads the first
};

}  // namespace onnxscope
