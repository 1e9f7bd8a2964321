#include <algorithm>
#include <numeric>
#include <utility>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {
namespace {

enum NormalizationCapture { kNormalized, kFirstReduction, kSecondReduction, kEpsilon, kShiftedSum, kExponentials };

// In rising order, and from the end where the rank is known. Empty where they are unknown, or are not kept.
Shape kept_axes(const GraphView& view, const Node& reduction) {
  const Attributes attributes(reduction);
  std::optional<Shape> axes = view.integers(reduction, "axes", 1);
  if (!axes || !attributes.flag("keepdims", true)) return {};
  const int64_t rank = view.rank(reduction.inputs[0]).value_or(0);
  if (axes->empty() && !attributes.flag("noop_with_empty_axes")) {
    axes->resize(rank);
    std::iota(axes->begin(), axes->end(), 0);
  }
  for (int64_t& axis : *axes) {
    if (rank > 0 && (axis >= rank || axis < -rank)) return {};
    if (axis >= 0) axis -= rank;
  }
  std::ranges::sort(*axes);
  return std::move(*axes);
}

const char* keeps_last_axes(const GraphView& view, const Node& mean) {
  const Shape axes = kept_axes(view, mean);
  bool are_last = !axes.empty();
  for (int64_t i = 0; i < std::ssize(axes); ++i) are_last = are_last && axes[i] == i - std::ssize(axes);
  return are_last ? nullptr : "is not over the last axes, or drops them";
}

const char* keeps_one_axis(const GraphView& view, const Node& reduction) {
  return kept_axes(view, reduction).size() == 1 ? nullptr : "is not over one axis, or drops it";
}

const char* changes_precision(const GraphView& /*view*/, const Node& /*cast*/) { return "changes the precision"; }

Expression describe_normalization(bool centred) {
  using namespace pattern;
  const auto uncast = [](const Expression& value) { return value | op("Cast", {value}, changes_precision); };
  const auto mean = [](const Expression& value) { return op("ReduceMean", {value}, keeps_last_axes); };
  const Expression x = any(kNormalized);
  const Expression deviation = uncast(centred ? x - mean(x).as(kFirstReduction) : x);
  const Expression square = op("Pow", {deviation, number(2)}) | deviation * deviation;
  const Expression variance = mean(square).as(kSecondReduction) + scalar(kEpsilon);
  const Expression root = uncast(op("Sqrt", {variance}));
  return deviation / root |
         deviation * (op("Reciprocal", {root}) | number(1) / root | op("Pow", {variance, number(-0.5)}));
}

Expression describe_softmax() {
  using namespace pattern;
  const Expression x = any(kNormalized);
  const Expression shifted = (x - op("ReduceMax", {x}, keeps_one_axis).as(kFirstReduction)).as(kShiftedSum);
  const Expression exponentials = op("Exp", {shifted}).as(kExponentials);
  const Expression total = op("ReduceSum", {exponentials}, keeps_one_axis).as(kSecondReduction);
  return exponentials / total | (shifted - op("Log", {total}));
}

// Takes the next node, where it combines the result so far with a tensor that has the shape of the normalised axes.
ValueId take_row(const GraphView& view, Normalization& found, std::string_view op_type) {
  const ValueId result = found.last().outputs[0];
  const Node* next = view.sole_reader(result);
  const std::optional<Dims>& shape = view.fact(found.x).shape;
  if (next == nullptr || !next->is(op_type) || next->inputs.size() != 2 || !shape || std::ssize(*shape) < -found.axis)
    return kAbsent;
  const ValueId row = other_input(*next, result);
  if (row == kAbsent || view.fact(row).shape != Dims(shape->end() + found.axis, shape->end())) return kAbsent;
  found.nodes.insert(found.nodes.begin(), next);
  return row;
}

std::optional<Normalization> normalization_from(const GraphView& view, Match match, bool centred, Likeness likeness) {
  const Node& mean_square = *view.producer(match[kSecondReduction]);
  const Shape axes = kept_axes(view, mean_square);
  if (centred && match.objection.empty() && kept_axes(view, *view.producer(match[kFirstReduction])) != axes) {
    if (likeness == Likeness::kExact) return std::nullopt;
    match.objection = "its two means are over different axes";
  }
  const double epsilon = match.objection.empty() ? view.constant(match[kEpsilon])->double_at(0) : 0;
  Normalization found{{std::move(match.nodes), &mean_square, std::move(match.objection)},
                      centred,
                      match[kNormalized],
                      -std::max<int64_t>(std::ssize(axes), 1),
                      epsilon};
  found.scale = take_row(view, found, "Mul");
  if (centred) found.bias = take_row(view, found, "Add");
  return found;
}

}  // namespace

std::optional<Normalization> find_normalization(const GraphView& view, const Node& division, Likeness likeness) {
  static const Expression kLayer = describe_normalization(true), kRms = describe_normalization(false);
  if (!division.is("Div") && !division.is("Mul")) return std::nullopt;
  for (const bool centred : {true, false}) {
    std::optional<Match> parts = match(view, centred ? kLayer : kRms, division, likeness);
    if (!parts) continue;
    if (auto found = normalization_from(view, std::move(*parts), centred, likeness)) return found;
  }
  return std::nullopt;
}

std::optional<SpelledSoftmax> find_softmax(const GraphView& view, const Node& last) {
  static const Expression kSoftmax = describe_softmax();
  std::optional<Match> found = last.is("Div") || last.is("Sub") ? match(view, kSoftmax, last) : std::nullopt;
  if (!found) return std::nullopt;
  const Shape axes = kept_axes(view, *view.producer((*found)[kFirstReduction]));
  if (kept_axes(view, *view.producer((*found)[kSecondReduction])) != axes) return std::nullopt;
  return SpelledSoftmax{{std::move(found->nodes), view.producer((*found)[kExponentials])},
                        last.is("Sub"),
                        (*found)[kNormalized],
                        axes[0]};
}

}  // namespace onnxscope
