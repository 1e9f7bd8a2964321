#include "onnxscope/kernels/classical/flat_forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

// Works from the leaves up. A flat node says where its two children lie side by side, and not where it lies itself. So
// it is a value that each of its parents can hold a copy of, and shared subtrees stay shared.
template <class T>
class Flattener {
 public:
  Flattener(const Forest& forest, FlatForest<T>& flat)
      : forest_(forest), flat_(flat), parents_(count_parents(forest)), made_(forest.nodes.size()) {}

  void run() {
    make_leaves();
    const std::vector<int32_t> order = children_first(forest_);
    std::vector<bool> merged(order.size());
    for (const Forest::Node& node : forest_.nodes) {
      if (continues_set(node)) merged[node.if_false] = true;
    }
    for (const int32_t i : order) {
      const Forest::Node& node = forest_.nodes[i];
      if (node.mode == Mode::kLeaf || merged[i]) continue;
      flat_.features = std::max<int64_t>(flat_.features, node.feature + 1);
      made_[i] = node.mode < Mode::kEqual ? make_comparison(node) : make_set_test(node);
    }
    for (const int32_t root : forest_.roots) flat_.roots.push_back(place(made_[root]));
  }

 private:
  using Mode = Forest::Mode;
  using Node = typename FlatForest<T>::Node;
  static constexpr T kInfinite = std::numeric_limits<T>::infinity(), kNan = std::numeric_limits<T>::quiet_NaN();

  struct Test {
    float sign;
    T bound;
  };

  // The greatest T that is at most, or below, a threshold that may lie between two. NaN where there is none.
  static T greatest(double threshold, bool strict) {
    constexpr double kLargest = std::numeric_limits<T>::max();
    const T near = static_cast<T>(std::isinf(threshold) ? threshold : std::clamp(threshold, -kLargest, kLargest));
    if (strict ? near < threshold : near <= threshold) return near;
    return near == -kInfinite ? kNan : std::nextafter(near, -kInfinite);
  }

  static Test at_most(double threshold, bool strict = false) { return {1, greatest(threshold, strict)}; }
  static Test at_least(double threshold, bool strict = false) { return {-1, greatest(-threshold, strict)}; }

  uint32_t place(Node node) {
    if (flat_.nodes.size() >= UINT32_MAX) fail(ErrorKind::kLimit, "the trees have too many nodes");
    const auto position = static_cast<uint32_t>(flat_.nodes.size());
    if (std::isnan(node.sign)) node.next = position;
    flat_.nodes.push_back(node);
    return position;
  }

  Node fork(int32_t feature, Test test, const Node& passed, const Node& failed) {
    const uint32_t next = place(failed);
    place(passed);
    return {test.bound, test.sign, static_cast<uint32_t>(feature), next};
  }

  // A sum skips weights of zero, which are most of those in a random forest's leaves.
  void make_leaves() {
    const bool sums = flat_.aggregate == Aggregate::kSum || flat_.aggregate == Aggregate::kAverage;
    flat_.votes.push_back({sums ? 0 : kNan, 0, true});
    std::ranges::fill(made_, leaf(0));
    std::vector<Forest::Vote> votes = forest_.votes;
    if (sums) std::erase_if(votes, [](const Forest::Vote& vote) { return vote.weight == 0; });
    std::ranges::stable_sort(votes, {}, &Forest::Vote::leaf);
    for (size_t i = 0; i < votes.size(); ++i) {
      if (flat_.votes.back().is_last) made_[votes[i].leaf] = leaf(flat_.votes.size());
      const bool is_last = i + 1 == votes.size() || votes[i + 1].leaf != votes[i].leaf;
      flat_.votes.push_back({static_cast<T>(votes[i].weight), static_cast<uint32_t>(votes[i].target), is_last});
    }
  }

  static Node leaf(size_t first_vote) {
    const auto bits = static_cast<typename FlatForest<T>::Bits>(first_vote);
    return {std::bit_cast<T>(bits), std::numeric_limits<float>::quiet_NaN(), 0, 0};
  }

  Node make_comparison(const Forest::Node& node) {
    const Node &yes = made_[node.if_true], &no = made_[node.if_false];
    const bool opposite = node.missing_is_true;
    if (std::isnan(node.threshold)) return fork(node.feature, at_most(kInfinite), no, opposite ? yes : no);
    const bool strict = (node.mode == Mode::kBelow || node.mode == Mode::kAbove) != opposite;
    const bool less = (node.mode == Mode::kAtMost || node.mode == Mode::kBelow) != opposite;
    const Test test = less ? at_most(node.threshold, strict) : at_least(node.threshold, strict);
    return opposite ? fork(node.feature, test, no, yes) : fork(node.feature, test, yes, no);
  }

  // Whether the node and its false child say "x == a or x == b", and nothing else leads to that child.
  bool continues_set(const Forest::Node& node) const {
    if (node.mode != Mode::kEqual) return false;
    const Forest::Node& next = forest_.nodes[node.if_false];
    return next.mode == Mode::kEqual && next.feature == node.feature && next.if_true == node.if_true &&
           parents_[node.if_false] == 1;
  }

  Node make_set_test(const Forest::Node& first) {
    std::vector<double> members = first.mode == Mode::kMember ? forest_.sets[first.set] : std::vector{first.threshold};
    bool missing_is_member = first.missing_is_true;
    const Forest::Node* last = &first;
    while (continues_set(*last)) {
      last = &forest_.nodes[last->if_false];
      members.push_back(last->threshold);
      missing_is_member |= last->missing_is_true;
    }
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);

    Node inside = made_[first.if_true], outside = made_[last->if_false];
    if (first.mode == Mode::kUnequal) {  // and NaN differs from everything
      std::swap(inside, outside);
      missing_is_member = false;
    }
    const Node found = members.empty() ? outside : search(first.feature, members, inside, outside);
    return missing_is_member ? fork(first.feature, at_most(kInfinite), found, inside) : found;
  }

  // Narrows down to the one member that the feature could equal, and then bounds it from both sides.
  Node search(int32_t feature, std::span<const double> members, const Node& inside, const Node& outside) {
    if (members.size() == 1)
      return fork(feature, at_most(members[0]), fork(feature, at_least(members[0]), inside, outside), outside);
    const size_t half = members.size() / 2;
    const Node lower = search(feature, members.first(half), inside, outside);
    const Node upper = search(feature, members.subspan(half), inside, outside);
    return fork(feature, at_most(members[half - 1]), lower, upper);
  }

  const Forest& forest_;
  FlatForest<T>& flat_;
  std::vector<int32_t> parents_;
  std::vector<Node> made_;  // for each of the forest's nodes
};

}  // namespace

template <class T>
FlatForest<T>::FlatForest(const Forest& forest, Aggregate how) : aggregate(how), targets(forest.targets) {
  require(!forest.roots.empty(), "there are no trees");
  Flattener<T>(forest, *this).run();
}

template struct FlatForest<float>;
template struct FlatForest<double>;

}  // namespace onnxscope
