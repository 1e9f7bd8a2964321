#include "onnxscope/ops/sequence.h"

#include "onnxscope/base/limits.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

using Kind = Fact::Kind;

constexpr int64_t kMostSequenceItems = limits::kMessages;

// Of the first input. One of which nothing is known, not even its kind, reads as a sequence of unknown tensors.
Container sequence_input(const OpContext& context) {
  const Fact& input = context.input(0);
  if (input.kind == Kind::kSequence) return *input.container;
  if (input.kind != Kind::kTensor || input.type != DataType::kUndefined) {
    fail("input 0 must be a sequence, not {}", type_text(input));
  }
  return {input};
}

const Fact& item_input(const OpContext& context, int index) {
  const Fact& item = context.input(index);
  if (item.kind != Kind::kTensor) fail("input {} must be a tensor, not {}", index, type_text(item));
  return item;
}

// The item that an input names, where the items and that input are known. Without the input, it is at the end.
std::optional<int64_t> known_position(const OpContext& context, int index, const Container& sequence, bool inserting) {
  const int64_t length = std::ssize(sequence.items);
  if (sequence.length != length || (length == 0 && !inserting) || length >= limits::kFoldedElements)
    return std::nullopt;
  if (!context.has_input(index)) return inserting ? length : length - 1;
  const std::optional<int64_t> position = context.scalar(index).constant();
  return position ? std::optional(sequence_position(*position, length, inserting)) : std::nullopt;
}

void sequence_empty_shape(OpContext& context) {
  context.set_output(0, Fact::sequence({}, context.attributes().type("dtype", DataType::kFloat32)));
}

void sequence_construct_shape(OpContext& context) {
  std::vector<Fact> items;
  items.reserve(context.input_count());
  for (int i = 0; i < context.input_count(); ++i) items.push_back(item_input(context, i));
  context.set_output(0, Fact::sequence(std::move(items)));
}

void sequence_insert_shape(OpContext& context) {
  Container sequence = sequence_input(context);
  const Fact& item = item_input(context, 1);
  if (const std::optional<int64_t> position = known_position(context, 2, sequence, true)) {
    sequence.items.insert(sequence.items.begin() + *position, item);
  } else {
    sequence.items.clear();
  }
  sequence.element = sequence.length == 0 ? item : either(sequence.element, item);
  sequence.length += 1;
  context.set_output(0, Fact::of(Kind::kSequence, std::move(sequence)));
}

void sequence_erase_shape(OpContext& context) {
  Container sequence = sequence_input(context);
  if (const std::optional<int64_t> position = known_position(context, 1, sequence, false)) {
    sequence.items.erase(sequence.items.begin() + *position);
    return context.set_output(0, Fact::sequence(std::move(sequence.items), sequence.element.type));
  }
  context.set_output(0, Fact::of(Kind::kSequence, {sequence.element, max(sequence.length - 1, 0)}));
}

void sequence_at_shape(OpContext& context) {
  const Container sequence = sequence_input(context);
  const std::optional<int64_t> position = known_position(context, 1, sequence, false);
  context.set_output(0, position ? sequence.items[*position] : sequence.element);
}

void sequence_length_shape(OpContext& context) { context.set_output(0, Fact::tensor(DataType::kInt64, Dims{})); }

void sequence_length_values(OpContext& context) { context.output(0).set_values({sequence_input(context).length}); }

void split_to_sequence_shape(OpContext& context) {
  const DataType type = context.type(0);
  context.set_output(0, Fact::of(Kind::kSequence, {Fact::tensor(type)}));
  const Dims& shape = context.shape(0);
  const int64_t axis = normalize_axis(context.attributes().integer("axis", 0), std::ssize(shape));
  const auto part_of = [&](const Dim& size) {
    Dims part = shape;
    part[axis] = size;
    if (!context.has_input(1) && !context.attributes().flag("keepdims", true)) part.erase(part.begin() + axis);
    return Fact::tensor(type, std::move(part));
  };
  context.set_output(0, Fact::of(Kind::kSequence, {part_of(Dim::unknown())}));

  Dims sizes;
  if (context.has_input(1) && !context.shape(1).empty()) {
    sizes = context.values(1);
    check_split_sizes(sizes, shape[axis]);
  } else {
    const Dim part = context.has_input(1) ? context.scalar(1) : 1;
    require(!surely_less(part, 1), "the parts cannot have a size of {}", part);
    const Dim count = ceil_div(shape[axis], part);
    if (!shape[axis].is_constant() || !part.is_constant() || !surely_at_least(limits::kFoldedElements, count)) {
      return context.set_output(
          0, Fact::of(Kind::kSequence, {part_of(count * part == shape[axis] ? part : Dim::unknown()), count}));
    }
    sizes = equal_parts(*shape[axis].constant(), *part.constant());
  }
  std::vector<Fact> items;
  for (const Dim& size : sizes) items.push_back(part_of(size));
  context.set_output(0, Fact::sequence(std::move(items), type));
}

void concat_from_sequence_shape(OpContext& context) {
  const Container sequence = sequence_input(context);
  context.set_type(0, sequence.element.type);
  const bool stack = context.attributes().flag("new_axis");
  const int64_t listed_axis = context.attributes().integer("axis");
  int64_t axis = 0;
  const auto as_part = [&](const Fact& item) {
    if (!item.shape)
      throw NotKnown(item.why_unknown ? *item.why_unknown : "the items of a sequence have no known rank");
    Dims shape = *item.shape;
    axis = normalize_axis(listed_axis, std::ssize(shape) + (stack ? 1 : 0));
    if (stack) shape.insert(shape.begin() + axis, 1);
    return shape;
  };
  Dims shape = as_part(sequence.items.empty() ? sequence.element : sequence.items.front());
  if (sequence.items.empty()) shape[axis] *= sequence.length;
  for (size_t i = 1, first_axis = axis; i < sequence.items.size(); ++i)
    append_along(shape, as_part(sequence.items[i]), first_axis);
  context.set_shape(0, std::move(shape));
}

Cost concat_from_sequence_cost(const OpContext& context) { return {.bytes = 2 * output_bytes(context)}; }
Cost split_to_sequence_cost(const OpContext& context) { return {.bytes = 2 * input_bytes(context, 0)}; }

void optional_shape(OpContext& context) {
  if (context.has_input(0)) return context.set_output(0, Fact::of(Kind::kOptional, {context.input(0), 1}));
  const AttributeProto* type = context.attributes().find("type");
  require(type != nullptr, "it has neither an input nor a type");
  const Fact element = Fact::declared(*type->tp, [](std::string_view) { return Dim::unknown(); });
  context.set_output(0, Fact::of(Kind::kOptional, {element, 0}));
}

void optional_get_element_shape(OpContext& context) {
  const Fact& input = context.input(0);
  context.set_output(0, input.kind == Kind::kOptional ? input.container->element : input);
}

void optional_has_element_shape(OpContext& context) { context.set_output(0, Fact::tensor(DataType::kBool, Dims{})); }

void optional_has_element_values(OpContext& context) {
  if (!context.has_input(0)) return context.output(0).set_values({0});
  const Fact& input = context.input(0);
  if (input.kind == Kind::kOptional) return context.output(0).set_values({input.container->length});
  if (input.container || input.type != DataType::kUndefined) context.output(0).set_values({1});
}

}  // namespace

int64_t sequence_position(int64_t position, int64_t length, bool inserting) {
  require(position >= -length && position < length + (inserting ? 1 : 0),
          "the position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Dims equal_parts(int64_t extent, int64_t part) {
  require(part > 0, "the parts cannot have a size of {}", part);
  if (extent / part > kMostSequenceItems) {
    fail(ErrorKind::kLimit, "a sequence of {} items passes the limit of {}", extent / part, kMostSequenceItems);
  }
  Dims sizes(extent / part, part);
  if (extent % part != 0) sizes.emplace_back(extent % part);
  return sizes;
}

void add_sequence_operators(OperatorTable& table) {
  table.add({kOnnx, "SequenceEmpty", 11, 0, 1, sequence_empty_shape, costs_nothing});
  table.add({kOnnx, "SequenceConstruct", 11, {1, Arity::kAny}, 1, sequence_construct_shape, costs_nothing});
  table.add({kOnnx, "SequenceInsert", 11, {2, 3}, 1, sequence_insert_shape, costs_nothing, inputs_at(2)});
  table.add({kOnnx, "SequenceErase", 11, {1, 2}, 1, sequence_erase_shape, costs_nothing, inputs_at(1)});
  table.add({kOnnx, "SequenceAt", 11, 2, 1, sequence_at_shape, costs_nothing, inputs_at(1)});
  table.add(
      {kOnnx, "SequenceLength", 11, 1, 1, sequence_length_shape, costs_nothing, inputs_at(0), sequence_length_values});
  table.add({kOnnx, "SplitToSequence", 11, {1, 2}, 1, split_to_sequence_shape, split_to_sequence_cost, inputs_at(1)});
  table.add({kOnnx, "ConcatFromSequence", 11, 1, 1, concat_from_sequence_shape, concat_from_sequence_cost});
  table.add({kOnnx, "Optional", 15, {0, 1}, 1, optional_shape, costs_nothing});
  table.add({kOnnx, "OptionalGetElement", 15, 1, 1, optional_get_element_shape, costs_nothing});
  table.add({kOnnx,
             "OptionalHasElement",
             15,
             {0, 1},
             1,
             optional_has_element_shape,
             costs_nothing,
             inputs_at(0),
             optional_has_element_values});
}

}  // namespace onnxscope
