#include "onnxscope/analysis/size_candidates.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

constexpr size_t kMostInSight = 32;  // formulas, and numbers
constexpr int64_t kScanReach = 2048;
constexpr int64_t kLargestTarget = int64_t{1} << 40;

// What a node's rule can compare: formulas in one unknown, and numbers.
class Sight {
 public:
  Sight(const Unknown& unknown, const Node& node, std::span<const Fact> inputs)
      : formulas{Dim::symbol(unknown.name, unknown.least)}, name_(unknown.name) {
    for (const Fact& input : inputs) {
      if (!input.shape) continue;
      add_list(*input.shape);
      if (!is_integer(input.type) || !surely_at_least(limits::kRank, input.elements())) continue;
      if (const std::optional<Dims> values = input.values()) add_list(*values);
    }
    for (const Attribute& attribute : node.attributes) {
      add(attribute.proto->i);
      if (attribute.proto->ints.size() <= limits::kRank) add_list(to_dims(attribute.proto->ints));
    }
  }

  Dims formulas;
  std::set<int64_t> numbers{1};

 private:
  void add(const Dim& dim) {
    if (const std::optional<int64_t> number = dim.constant()) {
      const bool plausible = *number != 0 && *number > -kLargestTarget && *number < kLargestTarget;
      if (plausible && numbers.size() < kMostInSight) numbers.insert(std::abs(*number));
    } else if (!dim.is_unknown() && formulas.size() < kMostInSight && dim.symbols() == std::vector{name_} &&
               std::ranges::count(formulas, dim) == 0) {
      formulas.push_back(dim);
    }
  }

  // A list may be a shape, whose product counts, or the parts of a size, whose sum does.
  void add_list(Dims list) {
    for (const Dim& dim : list) add(dim);
    std::erase_if(list, [](const Dim& dim) { return dim.constant().value_or(1) < 1; });
    try {
      Dim sum;
      for (const Dim& dim : list) sum += dim;
      if (sum.is_constant()) add(sum);
      add(product(list));
    } catch (const Error&) {
      return;  // it overflows, as Slice's "to the end" does
    }
  }

  std::string name_;
};

}  // namespace

int64_t SizeCandidates::consider(const Node& node, std::span<const Fact> inputs) {
  evaluations_ = 0;
  const Sight sight(unknown_, node, inputs);
  for (const Dim& formula : sight.formulas) {
    const int64_t now = std::clamp<int64_t>(evaluate(formula, unknown_.start), 1, kLargestTarget);
    std::set<int64_t> targets = sight.numbers;
    for (const int64_t number : sight.numbers) targets.insert(round_up(now, number));
    for (const int64_t target : targets) solve(formula, target);
  }
  for (const Fact& input : inputs) {
    if (input.shape && !input.shape->empty()) add_divisors(input.shape->back().constant().value_or(0));
  }
  return evaluations_;
}

// A width is often cut into heads or groups.
void SizeCandidates::add_divisors(int64_t number) {
  for (int64_t divisor = 2; number <= limits::kSolvedSize && divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) found_.insert({divisor, number / divisor});
  }
}

void SizeCandidates::solve(const Dim& formula, int64_t target) {
  const int64_t passes = first_to_reach(formula, target + 1);
  if (passes > limits::kSolvedSize) return;
  found_.insert(roundest_like(formula, passes));
  if (passes > unknown_.least) found_.insert(roundest_like(formula, passes - 1));
}

// Of the values that give the formula the same result, the multiple of its stride. The sides 384 to 399 all make 24
// patches, but the author had 384 in mind.
int64_t SizeCandidates::roundest_like(const Dim& formula, int64_t value) {
  const int64_t result = std::min(evaluate(formula, value), kLargestTarget);
  const int64_t first = first_to_reach(formula, result);
  const int64_t end = first_to_reach(formula, result + 1);
  return first < end && end <= limits::kSolvedSize ? round_up(first, end - first) : value;
}

// By bisection: through strides, windows and products, a size does not shrink as the unknown grows.
int64_t SizeCandidates::first_to_reach(const Dim& formula, int64_t target) {
  int64_t low = unknown_.least;
  int64_t high = std::max<int64_t>(low, 1);
  for (; evaluate(formula, high) < target; high *= 2) {
    if (high > limits::kSolvedSize) return high;
    low = high + 1;
  }
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (evaluate(formula, middle) < target) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

int64_t SizeCandidates::evaluate(const Dim& formula, int64_t value) {
  ++evaluations_;
  try {
    return formula.substitute([&](std::string_view) { return Dim(value); }).constant().value_or(0);
  } catch (const Error&) {
    return 0;  // it divides by a size that is zero here
  }
}

std::vector<int64_t> SizeCandidates::in_order(bool scan) const {
  const int64_t start = std::clamp<int64_t>(unknown_.start, 0, limits::kSolvedSize);
  std::vector<int64_t> solved(found_.begin(), found_.end());
  // Networks that halve a size and double it again need a multiple of a power of two, which no one node shows.
  for (int64_t step = 2; step <= 1024; step *= 2) solved.push_back(round_up(start, step));
  std::ranges::stable_sort(solved, {}, [&](int64_t value) {
    return std::abs(std::log(static_cast<double>(std::max<int64_t>(value, 0) + 1) / static_cast<double>(start + 1)));
  });

  std::vector<int64_t> ordered;
  std::set<int64_t> seen;
  const auto offer = [&](int64_t value, int64_t least) {
    if (value >= least && seen.insert(value).second) ordered.push_back(value);
  };
  // A size of 1 gets past many rules only by broadcasting, so it is a last resort, as an empty one is.
  offer(unknown_.start, INT64_MIN);
  for (const int64_t value : unknown_.customary) offer(value, 2);
  for (const int64_t value : solved) offer(value, 2);
  for (int64_t distance = 1; scan && distance <= kScanReach; ++distance) {
    offer(start + distance, 2);
    offer(start - distance, 2);
  }
  for (const int64_t value : {1, 0}) offer(value, unknown_.least);
  return ordered;
}

}  // namespace onnxscope
