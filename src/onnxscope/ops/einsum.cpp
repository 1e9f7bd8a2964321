#include "onnxscope/ops/einsum.h"

#include <algorithm>
#include <array>

#include "onnxscope/base/limits.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr int64_t kMostEinsumOperands = 64;

// Counted from the right, so that ellipses of different lengths broadcast.
std::string ellipsis_labels(int64_t count) {
  static_assert(limits::kRank < 'A');
  std::string labels;
  for (int64_t i = count; i > 0; --i) labels += static_cast<char>('A' - i);
  return labels;
}

std::string expand_term(std::string_view term, int64_t hidden_axes) {
  std::string labels(term);
  const size_t dots = labels.find(kEllipsis);
  if (dots != std::string::npos) labels.erase(dots, kEllipsis.size());
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  require(std::ranges::all_of(labels, is_letter), "'{}' is not a term of an equation", term);
  if (dots != std::string::npos) labels.insert(dots, ellipsis_labels(hidden_axes));
  return labels;
}

std::string implicit_output(const std::string& all_labels, int64_t hidden_axes) {
  std::string output = ellipsis_labels(hidden_axes);
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(all_labels, label) == 1) output += label;
  }
  return output;
}

std::string filter_labels(std::string_view labels, std::string_view others, bool wanted) {
  std::string result;
  for (const char label : labels) {
    const bool is_new = result.find(label) == std::string::npos;
    if (is_new && (others.find(label) != std::string_view::npos) == wanted) result += label;
  }
  return result;
}

class LabelSizes {
 public:
  explicit LabelSizes(const OpContext& context) : equation(context.attributes().text("equation"), ranks_of(context)) {
    sizes_.fill(1);
    for (int i = 0; i < context.input_count(); ++i) {
      const std::string& labels = equation.inputs[i];
      const Dims& shape = context.shape(i);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        agree(shape[axis], shape[labels.find(labels[axis])], "the sizes of a diagonal");
        Dim& size = sizes_[static_cast<uint8_t>(labels[axis])];
        size = broadcast({{size}}, {{shape[axis]}}).front();
      }
    }
  }

  Dims of(std::string_view labels) const {
    Dims shape;
    for (const char label : labels) shape.push_back(sizes_[static_cast<uint8_t>(label)]);
    return shape;
  }

  EinsumEquation equation;

 private:
  static std::vector<int64_t> ranks_of(const OpContext& context) {
    std::vector<int64_t> ranks(context.input_count());
    for (int i = 0; i < context.input_count(); ++i) ranks[i] = std::ssize(context.shape(i));
    return ranks;
  }

  std::array<Dim, EinsumEquation::kLabels> sizes_;
};

void einsum_shape(OpContext& context) {
  const LabelSizes sizes(context);
  context.set_shape(0, sizes.of(sizes.equation.output));
}

// An axis that only one operand has is summed first. A product that sums over no axis is not a contraction.
Cost einsum_cost(const OpContext& context) {
  const LabelSizes sizes(context);
  Cost cost;
  std::string held;
  for (size_t i = 0; i < sizes.equation.inputs.size(); ++i) {
    const std::string needed = sizes.equation.needed_after(i);
    const std::string own = labels_not_in(sizes.equation.inputs[i], "");
    const std::string kept = labels_in(own, held + needed);
    if (kept != own) cost.other_flops += product(sizes.of(own));
    const std::string joined = labels_not_in(held + kept, "");
    held = labels_in(joined, needed);
    if (i > 0) (held == joined ? cost.other_flops : cost.macs) += product(sizes.of(joined));
  }
  return cost;
}

// Of [..., n, n]: the shape without those two, and n.
std::pair<Dims, Dim> square_matrices(const OpContext& context) {
  const Dims& x = context.shape_of_rank_at_least(0, 2);
  return {Dims(x.begin(), x.end() - 2), agree(x.back(), x[x.size() - 2], "the rows and columns")};
}

void det_shape(OpContext& context) { context.set_shape(0, square_matrices(context).first); }

// Gaussian elimination takes 2n^3/3 operations for a determinant, and three times that for an inverse.
CostRule elimination_cost(int64_t thirds) {
  return [thirds](const OpContext& context) {
    const auto [batch, n] = square_matrices(context);
    return Cost{.other_flops = product(batch) * floor_div(2 * thirds * n * n * n, 3)};
  };
}

void distance_shape(OpContext& context) {
  const Dims& a = context.shape(0, 2);
  const Dims& b = context.shape(1, 2);
  context.set_shape(0, {a[0], b[0]});
  agree(a[1], b[1], "the lengths of the vectors");
}

Cost distance_cost(const OpContext& context) {
  return {.other_flops = context.elements(0) * context.shape(1, 2)[0] * 3};
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text, std::span<const int64_t> ranks) {
  require(std::ssize(ranks) <= kMostEinsumOperands, "it has more than {} operands", kMostEinsumOperands);
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  std::string_view terms = std::string_view(compact).substr(0, arrow);
  require(std::ranges::count(terms, ',') + 1 == std::ssize(ranks), "'{}' is not an equation of {} operands", text,
          ranks.size());

  int64_t most_hidden = 0;
  std::string all_labels;
  for (const int64_t rank : ranks) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const int64_t hidden = std::clamp<int64_t>(rank - std::ssize(expand_term(term, 0)), 0, limits::kRank);
    inputs.push_back(expand_term(term, hidden));
    require(std::ssize(inputs.back()) == rank, "the term '{}' does not fit an operand of rank {}", term, rank);
    most_hidden = std::max(most_hidden, hidden);
    all_labels += inputs.back();
  }
  output = arrow == std::string::npos ? implicit_output(all_labels, most_hidden)
                                      : expand_term(std::string_view(compact).substr(arrow + 2), most_hidden);
  require(labels_in(output, all_labels) == output, "the result of '{}' repeats a label, or has a new one", text);
}

std::string EinsumEquation::needed_after(size_t operand) const {
  std::string labels = output;
  for (size_t i = operand + 1; i < inputs.size(); ++i) labels += inputs[i];
  return labels;
}

std::string labels_in(std::string_view labels, std::string_view others) { return filter_labels(labels, others, true); }

std::string labels_not_in(std::string_view labels, std::string_view others) {
  return filter_labels(labels, others, false);
}

void add_einsum_operators(OperatorTable& table) {
  table.add({kOnnx, "Einsum", 12, {1, Arity::kAny}, 1, einsum_shape, einsum_cost});
  table.add({kOnnx, "Det", 11, 1, 1, det_shape, elimination_cost(1)});
  table.add({kMicrosoft, "Inverse", 1, 1, 1, same_shape, elimination_cost(3)});
  table.add({kMicrosoft, "CDist", 1, 2, 1, distance_shape, distance_cost});
}

}  // namespace onnxscope
