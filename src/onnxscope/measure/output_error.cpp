#include "onnxscope/measure/output_error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "onnxscope/base/text.h"
#include "onnxscope/graph/attributes.h"
#include "onnxscope/kernels/convert.h"

namespace onnxscope {
namespace {

bool is_inexact(DataType type) { return is_floating(type) || is_complex(type); }

// A complex number is a pair of them.
Tensor as_doubles(const Tensor& tensor) {
  if (!is_complex(tensor.type())) return convert(tensor, DataType::kFloat64);
  const DataType part = tensor.type() == DataType::kComplex64 ? DataType::kFloat32 : DataType::kFloat64;
  return convert(Tensor(part, {2 * tensor.size()}, tensor.bytes()), DataType::kFloat64);
}

bool is_same_element(const Tensor& a, const Tensor& b, int64_t index) {
  if (a.type() == DataType::kString) return a.data<std::string>()[index] == b.data<std::string>()[index];
  return is_floating(b.type()) ? a.double_at(index) == b.double_at(index) : a.int_at(index) == b.int_at(index);
}

constexpr int kMostStepsAfterLastLayer = 4;

// With a dense layer or the pooling that stands for one, and then at most a bias, scales and views.
bool ends_a_classifier(const Graph& graph, NodeId id, int steps_left) {
  if (id == kAbsent || steps_left < 0) return false;
  const Node& node = graph.node(id);
  if (contains_any(node.op_type, {"Gemm", "MatMul", "GlobalAveragePool"})) return true;
  return contains_any(node.op_type,
                      {"Add", "Mul", "Cast", "uantizeLinear", "Flatten", "Reshape", "Squeeze", "Identity"}) &&
         std::ranges::any_of(std::span(node.inputs).first(std::min<size_t>(node.inputs.size(), 2)), [&](ValueId input) {
           return input != kAbsent && ends_a_classifier(graph, graph.value(input).producer, steps_left - 1);
         });
}

}  // namespace

void OutputErrorSum::add(const Datum& reference, const Datum& candidate) {
  if (reference.kind != candidate.kind) return note_mismatch("it is another kind of value than the reference's");
  if (reference.sequence.size() != candidate.sequence.size())
    return note_mismatch(
        fmt::format("it has {} items, and the reference {}", candidate.sequence.size(), reference.sequence.size()));
  if (reference.kind == Datum::Kind::kTensor) add_tensor(reference.tensor, candidate.tensor);
  for (size_t i = 0; i < reference.sequence.size(); ++i) add_tensor(reference.sequence[i], candidate.sequence[i]);
}

void OutputErrorSum::note_mismatch(std::string cause) {
  if (mismatch_.empty()) mismatch_ = std::move(cause);
}

void OutputErrorSum::add_tensor(const Tensor& reference, const Tensor& candidate) {
  const DataType expected = reference.type(), found = candidate.type();
  if (reference.shape() != candidate.shape())
    return note_mismatch(
        fmt::format("its shape is {}, and the reference's {}", text_of(candidate.shape()), text_of(reference.shape())));
  if ((expected == DataType::kString) != (found == DataType::kString) || is_complex(expected) != is_complex(found))
    return note_mismatch(fmt::format("its type is {}, and the reference's {}", name_of(found), name_of(expected)));
  if (is_inexact(expected)) return add_reals(reference, candidate);
  elements_ += reference.size();
  for (int64_t i = 0; i < reference.size(); ++i) differing_ += is_same_element(reference, candidate, i) ? 0 : 1;
}

void OutputErrorSum::add_reals(const Tensor& reference, const Tensor& candidate) {
  has_reals_ = true;
  const Tensor wide_reference = as_doubles(reference), wide_candidate = as_doubles(candidate);
  const std::span expected(wide_reference.data<double>(), wide_reference.size()),
      found(wide_candidate.data<double>(), wide_candidate.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const long double a = expected[i], b = found[i];
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      return note_mismatch(fmt::format("it has {:g} where the reference has {:g}", found[i], expected[i]));
    }
    error_squares_ += (b - a) * (b - a);
    reference_squares_ += a * a;
    candidate_squares_ += b * b;
    products_ += a * b;
    largest_error_ = std::max(largest_error_, std::abs(found[i] - expected[i]));
  }
  if (scores_ && is_floating(reference.type()) && reference.rank() > 0 && reference.dim(-1) > 1)
    add_choices(expected, found, reference.dim(-1));
}

void OutputErrorSum::add_choices(std::span<const double> reference, std::span<const double> candidate, size_t classes) {
  const auto choice = [](std::span<const double> row) { return std::ranges::max_element(row) - row.begin(); };
  for (size_t start = 0; start < reference.size(); start += classes, ++choices_)
    same_choices_ += choice(reference.subspan(start, classes)) == choice(candidate.subspan(start, classes)) ? 1 : 0;
}

Report::OutputError OutputErrorSum::result() const {
  Report::OutputError error{.name = name_, .mismatch = mismatch_};
  if (!mismatch_.empty()) return error;
  if (!has_reals_) {
    error.relative_error = static_cast<double>(differing_) / static_cast<double>(std::max<int64_t>(elements_, 1));
    return error;
  }
  error.max_abs_error = largest_error_;
  if (reference_squares_ == 0 && error_squares_ > 0) {
    error.mismatch = "the reference is all zeros, and it is not";
    return error;
  }
  error.relative_error = error_squares_ > 0 ? static_cast<double>(std::sqrt(error_squares_ / reference_squares_)) : 0;
  if (error.relative_error > 0) error.sqnr_db = -20 * std::log10(*error.relative_error);
  if (const long double norms = std::sqrt(reference_squares_ * candidate_squares_); norms > 0)
    error.cosine = std::clamp(static_cast<double>(products_ / norms), -1.0, 1.0);
  if (choices_ > 0) error.top1_agreement = static_cast<double>(same_choices_) / static_cast<double>(choices_);
  return error;
}

bool holds_scores(const Analysis& analysis, ValueId output) {
  const Graph& graph = *analysis.graph;
  const std::optional<Dims>& shape = analysis.fact(output).shape;
  const std::string name = lowercase(graph.value(output).name);
  if (!shape || shape->size() > 3 || contains_any(name, {"embed", "hidden", "feature", "pool", "state", "box"}))
    return false;
  if (contains_any(name, {"logit", "prob", "score", "class"})) return true;
  const NodeId producer = graph.value(output).producer;
  if (producer == kAbsent) return false;
  const Node& node = graph.node(producer);
  if (node.is("Softmax") || node.is("LogSoftmax"))
    return shape->size() <= 2 || Attributes(node).integer("axis", -1) == -1;
  return shape->size() == 2 && ends_a_classifier(graph, producer, kMostStepsAfterLastLayer);
}

}  // namespace onnxscope
