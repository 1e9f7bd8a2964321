#include "onnxscope/analysis/made_up_inputs.h"

#include <algorithm>
#include <array>
#include <random>

#include "onnxscope/analysis/assumptions.h"
#include "onnxscope/kernels/convert.h"

namespace onnxscope {
namespace {

// That of the first input with a batch and a sequence.
int64_t first_sequence_length(const Inputs& inputs) {
  for (const auto& [id, fact] : inputs.concrete) {
    if (fact.shape && fact.shape->size() >= 2) return (*fact.shape)[1].constant().value_or(1);
  }
  return 1;
}

Tensor sentences(const Shape& shape) {
  constexpr std::array kSentences{"the first sentence", "another one follows it", "and this is the last"};
  Tensor text(DataType::kString, shape);
  for (int64_t i = 0; i < text.size(); ++i) text.mutable_data<std::string>()[i] = kSentences[i % kSentences.size()];
  return text;
}

class ElementMaker {
 public:
  ElementMaker(const Tensor& tensor, DataType type, const ValueHint& hint, ValueId seed)
      : type_(type),
        hint_(hint),
        single_(tensor.size() == 1),
        row_(tensor.rank() == 0 ? 1 : tensor.dim(-1)),
        random_(seed + 1) {
    random_.discard(2);  // neighbouring seeds begin alike
  }

  double make(int64_t index, const Range& range) {
    if (is_floating(type_)) return std::min(std::max(real(range), range.least), range.most);
    const double lowest = is_signed(type_) ? -kLargestExact : 0;
    const double most = std::clamp(std::floor(range.most), lowest, kLargestExact);
    const double least = std::clamp(std::ceil(range.least), lowest, most);
    return std::clamp(std::round(whole(index, range, std::clamp(0.0, least, most), most)), least, most);
  }

 private:
  static constexpr double kLargestExact = 1 << 24;  // in float32

  double real(const Range& range) {
    if (hint_.value || range.natural) return hint_.value ? *hint_.value : *range.natural;
    return static_cast<double>(random_() % 4096 + 1) / 4096;
  }

  double whole(int64_t index, const Range& range, double first, double most) {
    const bool bounded = std::isfinite(range.most);
    if (hint_.value) return *hint_.value;
    if (range.natural) return *range.natural;
    if (hint_.indexes && (single_ || !bounded)) return 0;
    if (single_) return 1;
    const auto room = static_cast<int64_t>(most - first) + 1;
    if (hint_.counts_up) return first + static_cast<double>(index % row_ % room);
    // Where no table is in sight, ids are very small, and bytes are probably pixels.
    const int width = bit_width(type_);
    const int64_t usual = width == 8 ? 128 : width > 8 && bounded ? 30'000 : 2;
    return first + static_cast<double>(random_() % std::min(room, usual));
  }

  DataType type_;
  ValueHint hint_;
  bool single_;
  int64_t row_;
  std::minstd_rand random_;
};

}  // namespace

InputMaker::InputMaker(const Graph& graph, const Inputs& inputs, const Inference& inference)
    : graph_(graph),
      inputs_(inputs),
      ranges_(input_ranges(graph, inference)),
      sequence_length_(first_sequence_length(inputs)) {}

Datum InputMaker::make(ValueId input) const {
  const Fact& fact = inputs_.concrete.at(input);
  if (fact.constant) return fact.constant->aligned();
  if (fact.kind == Fact::Kind::kTensor) return make_tensor(input, fact);
  const Fact& element = fact.container->element;
  if (fact.kind == Fact::Kind::kOptional && (element.container || !element.shape)) return {};
  if (fact.kind == Fact::Kind::kOptional) return make_tensor(input, element);
  if (fact.kind == Fact::Kind::kSequence && !element.container) return std::vector{make_tensor(input, element)};
  unsupported("the input '{}' is a {}, and no values can be made up for that", graph_.value(input).name,
              type_text(fact));
}

Tensor InputMaker::make_tensor(ValueId input, const Fact& fact) const {
  const std::string_view name = graph_.value(input).name;
  const std::optional<Shape> shape = fact.shape ? to_constants(*fact.shape) : std::nullopt;
  require(shape.has_value(), "the shape of the input '{0}' is unknown: give it with --shape {0}=...", name);
  require(fact.type != DataType::kUndefined, "the model does not say what type its input '{}' has", name);
  if (fact.type == DataType::kString) return sentences(*shape);

  const auto found = ranges_.find(input);
  const Ranges ranges = found != ranges_.end() ? found->second : Ranges(1);
  Tensor values(DataType::kFloat32, *shape);
  ElementMaker maker(values, fact.type, hint_from_name(name, fact.type, shape->size(), sequence_length_), input);
  for (int64_t i = 0; i < values.size(); ++i) {
    values.mutable_data<float>()[i] = static_cast<float>(maker.make(i, ranges[i % ranges.size()]));
  }
  return convert(values, fact.type);
}

}  // namespace onnxscope
