#include <utility>

#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/softmax.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {
namespace {

enum AttentionCapture { kQueries, kKeys, kValues, kKept, kFill, kInnerBias, kOuterBias, kWeights };

constexpr HeadAxes kHeadsTransposed = {0, 1, 3, 2};
constexpr size_t kMostSources = 8;

const char* keeps_its_type(const GraphView& view, const Node& cast) {
  const DataType type = view.fact(cast.inputs[0]).type;
  return type != DataType::kUndefined && type == view.fact(cast.outputs[0]).type ? nullptr : "changes the precision";
}

const char* is_along_keys(const GraphView& view, const Node& softmax) {
  const int64_t axis = SoftmaxAttributes(Attributes(softmax), softmax.opset).axis;
  return axis == -1 || view.rank(softmax.inputs[0]).value_or(4) - 1 == axis ? nullptr : "is not along the keys";
}

const char* comes_between(const GraphView& /*view*/, const Node& /*node*/) { return "comes between its steps"; }
const char* is_no_matmul(const GraphView& /*view*/, const Node& /*node*/) { return "stands in for a MatMul"; }
const char* masks_where_true(const GraphView& /*view*/, const Node& /*node*/) { return "masks where it is true"; }

Expression describe_attention() {
  using namespace pattern;
  const auto copy = [](const Expression& value) {
    return op("Cast", {value}, keeps_its_type) | op("Identity", {value}) | op("Reshape", {value}, comes_between);
  };
  const auto seen = [&](const Expression& value) { return value | copy(value | copy(value)); };
  const auto matmul = [](const Expression& a, const Expression& b) {
    return op("MatMul", {a, b}) | op("Einsum", {a, b}, is_no_matmul);
  };
  const Expression scores = seen(scaled(seen(matmul(any(kQueries), any(kKeys)))));
  const Expression masked = scores | seen(op("Where", {any(kKept), scores, scalar(kFill)}) |
                                          op("Where", {any(kKept), scalar(kFill), scores}, masks_where_true));
  const Expression biased = masked | seen(masked + any(kInnerBias));
  const Expression logits = biased | seen(biased + any(kOuterBias)) |
                            seen(op("Where", {any(kKept), scalar(kFill), biased}, masks_where_true));
  const Expression weights = seen(op("Softmax", {logits}, is_along_keys).as(kWeights));
  const Expression cleaned = op("Where", {op("IsNaN", {weights}), number(0), weights}, comes_between) |
                             op("Mul", {weights, any(kOuterBias)}, comes_between);
  return matmul(weights | seen(cleaned), any(kValues));
}

// Values are never scaled: that factor would not belong to the scores.
std::vector<SpelledAttention::Source> sources_of(const GraphView& view, SpelledAttention::Source source, bool may_scale,
                                                 std::vector<const Node*>& nodes) {
  std::vector<SpelledAttention::Source> sources;
  while (sources.size() < kMostSources && view.rank(source.value) == 4) {
    sources.push_back(source);
    const Node* node = view.private_producer(source.value);
    if (node == nullptr) break;
    const bool scales = may_scale && (node->is("Mul") || node->is("Div"));
    if (node->is("Transpose")) {
      const Shape order = checked_permutation(Attributes(*node).integers("perm"), 4);
      for (int64_t& axis : source.axes) axis = order[axis];
      source.value = node->inputs[0];
    } else if (const std::optional<double> right = scales ? view.factor(*node, 1) : std::nullopt) {
      source = {node->inputs[0], source.axes, node->is("Div") ? source.scale / *right : source.scale * *right};
    } else if (const std::optional<double> left = scales && node->is("Mul") ? view.factor(*node, 0) : std::nullopt) {
      source = {input_of(*node, 1), source.axes, source.scale * *left};
    } else {
      break;
    }
    nodes.push_back(node);
  }
  return sources;
}

}  // namespace

std::optional<SpelledAttention> find_attention(const GraphView& view, const Node& last, Likeness likeness) {
  static const Expression kAttention = describe_attention();
  std::optional<Match> parts =
      last.is("MatMul") || last.is("Einsum") ? match(view, kAttention, last, likeness) : std::nullopt;
  if (!parts) return std::nullopt;
  const Match& bound = *parts;
  const bool has_fill = bound.objection.empty() && bound[kFill] != kAbsent;
  SpelledAttention found{{bound.nodes, view.producer(bound[kWeights]), bound.objection},
                         {},
                         bound.scale,
                         bound[kKept],
                         has_fill ? view.constant(bound[kFill])->double_at(0) : 0,
                         {bound[kInnerBias], bound[kOuterBias]}};
  found.sources = {sources_of(view, {bound[kQueries], kHeadsFirst, 1}, true, found.nodes),
                   sources_of(view, {bound[kKeys], kHeadsTransposed, 1}, true, found.nodes),
                   sources_of(view, {bound[kValues], kHeadsFirst, 1}, false, found.nodes)};
  return found;
}

}  // namespace onnxscope
