#include "onnxscope/ops/context.h"

#include "onnxscope/base/limits.h"

namespace onnxscope {

OpContext::OpContext(const Node& node, std::span<const Fact* const> inputs, std::span<Fact> outputs,
                     Surroundings* surroundings)
    : node_(node), attributes_(node), inputs_(inputs), outputs_(outputs), surroundings_(surroundings) {
  for (Fact& output : outputs_) output = Fact::tensor(has_input(0) ? type(0) : DataType::kUndefined);
}

const Fact& OpContext::input(int index) const {
  require(has_input(index), "input {} is missing", index);
  return *inputs_[index];
}

void OpContext::not_known(int index, std::string_view what) const {
  const Fact& fact = input(index);
  throw NotKnown(fact.why_unknown ? *fact.why_unknown
                                  : fmt::format("{} needs the {} of its input {}", describe(node_), what, index));
}

const Dims& OpContext::unless_withheld(const Dims& shape) const {
  if (withheld_) throw NotKnown(fmt::format("the shapes of {} could not be checked", describe(node_)));
  return shape;
}

const Dims& OpContext::shape(int index) const { return unless_withheld(known_shape(index)); }

const Dims& OpContext::known_shape(int index) const {
  const Fact& fact = input(index);
  if (fact.kind != Fact::Kind::kTensor) fail("input {} must be a tensor, not {}", index, type_text(fact));
  if (!fact.shape) not_known(index, "rank");
  return *fact.shape;
}

const Dims& OpContext::shape(int index, int64_t rank) const {
  const Dims& dims = shape(index);
  if (dims.size() != rank) fail("input {} must have rank {}, but its shape is {}", index, rank, text_of(dims));
  return dims;
}

const Dims& OpContext::shape_of_rank_at_least(int index, int64_t rank) const {
  const Dims& dims = shape(index);
  if (std::ssize(dims) < rank)
    fail("input {} must have rank {} or more, but its shape is {}", index, rank, text_of(dims));
  return dims;
}

const Tensor* OpContext::demand_constant(int index) const {
  const Tensor* known = find_constant(index);
  if (in_analysis()) return surroundings_->demand(node_.inputs[index]);
  return known != nullptr && known->size() <= limits::kFoldedElements ? known : nullptr;
}

const Tensor& OpContext::constant(int index) const {
  if (find_constant(index) == nullptr) demand_constant(index);
  if (find_constant(index) == nullptr) not_known(index, "contents");
  return *find_constant(index);
}

Dims OpContext::values(int index) const {
  if (find_constant(index) == nullptr) demand_constant(index);
  if (std::optional<Dims> known = input(index).values()) return std::move(*known);
  const std::optional<int64_t> count = elements(index).constant();
  if (!count || *count > limits::kFoldedElements) not_known(index, "contents");
  return Dims(*count, Dim::unknown());
}

Dim OpContext::scalar(int index) const {
  if (!has_shape(index) || !elements(index).is_constant()) return Dim::unknown();
  if (elements(index) != 1) fail("input {} must hold one element, but its shape is {}", index, text_of(shape(index)));
  return values(index).front();
}

std::vector<int64_t> OpContext::integers(int index) const {
  std::optional<std::vector<int64_t>> numbers = to_constants(values(index));
  if (!numbers) not_known(index, "contents");
  return std::move(*numbers);
}

std::optional<Dims> OpContext::values(std::string_view attribute, int index) const {
  if (has_input(index)) return values(index);
  return attributes_.has(attribute) ? std::optional(to_dims(attributes_.integers(attribute))) : std::nullopt;
}

std::optional<std::vector<int64_t>> OpContext::integers(std::string_view attribute, int index) const {
  if (has_input(index)) return integers(index);
  return attributes_.has(attribute) ? std::optional(attributes_.integers(attribute)) : std::nullopt;
}

void OpContext::set_type(int index, DataType type) {
  if (index < output_count()) outputs_[index].type = type;
}

void OpContext::set_shape(int index, Dims shape) {
  if (index >= output_count()) return;
  if (shape.size() > limits::kRank) {
    fail(ErrorKind::kLimit, "a rank of {} passes the limit of {}", shape.size(), limits::kRank);
  }
  for (const Dim& dim : shape) {
    if (dim.constant().value_or(0) < 0) fail("output {} would have the shape {}", index, text_of(shape));
  }
  outputs_[index].shape = std::move(shape);
}

void OpContext::set_output(int index, Fact fact) {
  if (index < output_count()) outputs_[index] = std::move(fact);
}

Fact& OpContext::output(int index) const {
  require(index < output_count(), "output {} is missing", index);
  return outputs_[index];
}

const Dims& OpContext::output_shape(int index) const { return unless_withheld(known_output_shape(index)); }

const Dims& OpContext::known_output_shape(int index) const {
  const Fact& result = output(index);
  if (!result.shape) {
    throw NotKnown(result.why_unknown ? *result.why_unknown : fmt::format("{} has no known shape", describe(node_)));
  }
  return *result.shape;
}

Dim OpContext::data_dependent(std::string_view role, const Dim& at_most) const {
  return surroundings_ != nullptr ? surroundings_->new_symbol(node_, role, at_most) : Dim::unknown();
}

Surroundings& OpContext::surroundings() const {
  if (surroundings_ == nullptr) throw NotKnown("only analysis looks into subgraphs");
  return *surroundings_;
}

}  // namespace onnxscope
