#include "onnxscope/runtime/control_flow.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/ops/control_flow.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/runtime/rehearsal.h"

namespace onnxscope {
namespace {

const Tensor& tensor_in(const Datum& datum, std::string_view role) {
  require(datum.kind == Datum::Kind::kTensor, "{} must be a tensor", role);
  return datum.tensor;
}

int64_t single_number(const Datum& datum, std::string_view role) {
  const Tensor& tensor = tensor_in(datum, role);
  if (tensor.size() != 1) fail("{} must hold one element, but its shape is {}", role, text_of(tensor.shape()));
  return tensor.int_at(0);
}

void copy_elements(const Tensor& from, int64_t from_index, Tensor& to, int64_t to_index, int64_t count) {
  if (from.type() == DataType::kString) {
    std::copy_n(from.data<std::string>() + from_index, count, to.mutable_data<std::string>() + to_index);
    return;
  }
  if (bit_width(from.type()) % 8 != 0) unsupported("{} values cannot be scanned", name_of(from.type()));
  const int64_t width = bit_width(from.type()) / 8;
  std::copy_n(from.data() + from_index * width, count * width, to.mutable_data() + to_index * width);
}

int64_t elements_from_axis(const Shape& shape, int64_t axis) { return checked_product(std::span(shape).subspan(axis)); }

Tensor item_along(const Tensor& stack, int64_t axis, int64_t index) {
  Shape shape = stack.shape();
  shape.erase(shape.begin() + axis);
  const int64_t run = elements_from_axis(shape, axis);
  Tensor item(stack.type(), std::move(shape));
  for (int64_t at = 0; at < item.size(); at += run)
    copy_elements(stack, at * stack.dim(axis) + index * run, item, at, run);
  return item;
}

// `items` must not be empty.
Tensor stack_along(const std::vector<Tensor>& items, int64_t axis) {
  Shape shape = items.front().shape();
  axis = normalize_axis(axis, std::ssize(shape) + 1);
  const int64_t run = elements_from_axis(shape, axis), count = std::ssize(items);
  shape.insert(shape.begin() + axis, count);
  Tensor stack(items.front().type(), std::move(shape));
  for (int64_t index = 0; index < count; ++index) {
    const Tensor& item = items[index];
    if (item.shape() != items.front().shape() || item.type() != stack.type()) {
      fail("a scanned output changes from {} {} to {} {}", name_of(stack.type()), text_of(items.front().shape()),
           name_of(item.type()), text_of(item.shape()));
    }
    for (int64_t at = 0; at < item.size(); at += run) copy_elements(item, at, stack, at * count + index * run, run);
  }
  return stack;
}

// A subgraph that is called again and again.
class Body {
 public:
  Body(Executor& executor, const Node& node)
      : executor_(executor), id_(subgraph_of(node, "body")), scope_(executor.program().graph->scope(id_)) {}

  void call(const std::vector<Datum>& arguments, std::vector<Datum>& results) const {
    for (size_t i = 0; i < arguments.size(); ++i) executor_.write(scope_.inputs[i], arguments[i]);
    executor_.run_block(id_);
    results.resize(scope_.outputs.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = executor_.read(scope_.outputs[i]);
    executor_.leave_block(id_);
  }

  // Exporters declare a loop's counter and condition as scalars, or as lists of one.
  Tensor number_for(int input, int64_t number, DataType type) const {
    const bool listed = declared_shape(scope_.inputs[input]).size() == 1;
    return Tensor::from_ints({&number, 1}, listed ? Shape{1} : Shape{}, type);
  }

  // The shapes of the results, where no iteration shows them. The shape rules know them, or else the body's
  // declaration.
  std::vector<Shape> foresee(std::vector<Fact> arguments) const {
    std::vector<Shape> shapes;
    for (const Fact& result : rehearse(executor_, id_, std::move(arguments))) {
      Shape& shape = shapes.emplace_back(declared_shape(scope_.outputs[shapes.size()]));
      if (!result.shape) continue;
      if (shape.size() != result.shape->size()) shape.assign(result.shape->size(), 0);
      for (size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = std::max<int64_t>((*result.shape)[axis].constant().value_or(shape[axis]), 0);
    }
    return shapes;
  }

  Tensor empty_stack(size_t output, Shape item, int64_t axis) const {
    const int64_t rank = std::ssize(item) + 1;
    item.insert(item.begin() + (axis >= -rank && axis < rank ? normalize_axis(axis, rank) : 0), 0);
    return {executor_.program().facts[scope_.outputs[output]].type, std::move(item)};
  }

 private:
  // Sizes that are not fixed are 0.
  Shape declared_shape(ValueId value) const {
    const TypeProto* type = executor_.program().graph->value(value).declared;
    Shape shape;
    if (type == nullptr) return shape;
    for (const auto& dim : type->tensor_type->shape->dim) shape.push_back(std::max<int64_t>(dim.dim_value, 0));
    return shape;
  }

  Executor& executor_;
  ScopeId id_;
  const Scope& scope_;
};

void run_if(Executor& executor, const Node& node) {
  const bool condition = single_number(executor.read(node.inputs[0]), "the condition") != 0;
  const ScopeId branch = subgraph_of(node, condition ? "then_branch" : "else_branch");
  executor.run_block(branch);
  const std::vector<ValueId>& results = executor.program().graph->scope(branch).outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    executor.write(node.outputs[i], executor.read(results[i]), executor.is_from_shapes(results[i]));
  }
  executor.leave_block(branch);
}

std::vector<Fact> facts_of(const std::vector<Datum>& data) {
  std::vector<Fact> facts;
  facts.reserve(data.size());
  for (const Datum& datum : data) facts.push_back(Fact::of(datum));
  return facts;
}

void run_loop(Executor& executor, const Node& node) {
  const Body body(executor, node);
  const size_t carried = node.inputs.size() - 2;
  const int64_t trips = node.has_input(0) ? single_number(executor.read(node.inputs[0]), "the trip count") : INT64_MAX;
  bool going = !node.has_input(1) || single_number(executor.read(node.inputs[1]), "the condition") != 0;

  std::vector<Datum> arguments{body.number_for(0, 0, DataType::kInt64), body.number_for(1, 1, DataType::kBool)},
      results;
  for (size_t i = 0; i < carried; ++i) arguments.push_back(executor.read(node.inputs[i + 2]));
  std::vector<std::vector<Tensor>> scanned(node.outputs.size() - carried);
  for (int64_t trip = 0; trip < trips && going; ++trip) {
    arguments[0] = body.number_for(0, trip, DataType::kInt64);
    body.call(arguments, results);
    // Also where the node has no condition, against the specification: exporters write a `break` in a `for` like that.
    going = single_number(results[0], "the body's condition") != 0;
    for (size_t i = 0; i < carried; ++i) std::swap(arguments[i + 2], results[i + 1]);
    for (size_t i = 0; i < scanned.size(); ++i)
      scanned[i].push_back(tensor_in(results[1 + carried + i], "a scanned output"));
  }
  for (size_t i = 0; i < carried; ++i) executor.write(node.outputs[i], arguments[i + 2]);
  const bool unseen = !scanned.empty() && scanned[0].empty();
  const std::vector<Shape> items = unseen ? body.foresee(facts_of(arguments)) : std::vector<Shape>();
  for (size_t i = 0, result = 1 + carried; i < scanned.size(); ++i, ++result) {
    executor.write(node.outputs[carried + i],
                   unseen ? body.empty_stack(result, items[result], 0) : stack_along(scanned[i], 0));
  }
}

// What a Scan's body would be given, were there anything to scan.
std::vector<Fact> scan_arguments(const ScanLayout& layout, std::span<const Tensor> inputs, bool batched) {
  std::vector<Fact> arguments;
  for (const Tensor& input : inputs) {
    Dims shape = to_dims(std::span(input.shape()).subspan(batched ? 1 : 0));
    if (const int64_t scanned = std::ssize(arguments) - layout.states; scanned >= 0)
      shape.erase(shape.begin() + normalize_axis(layout.input_axes[scanned], std::ssize(shape)));
    arguments.push_back(Fact::tensor(input.type(), std::move(shape)));
  }
  return arguments;
}

// The final states, then the stacked outputs.
std::vector<Tensor> scan(const Body& body, const ScanLayout& layout, const std::vector<Tensor>& inputs) {
  const std::span<const Tensor> sources = std::span(inputs).subspan(layout.states);
  std::vector<int64_t> axes;
  for (const Tensor& source : sources) axes.push_back(normalize_axis(layout.input_axes[axes.size()], source.rank()));
  const int64_t length = sources[0].dim(axes[0]);
  for (size_t i = 0; i < sources.size(); ++i) {
    require(sources[i].dim(axes[i]) == length, "the scanned inputs have lengths {} and {}", length,
            sources[i].dim(axes[i]));
  }

  std::vector<Datum> arguments(inputs.begin(), inputs.end()), results;
  std::vector<std::vector<Tensor>> scanned(layout.output_axes.size());
  for (int64_t index = 0; index < length; ++index) {
    for (size_t i = 0; i < sources.size(); ++i) {
      const bool backwards = layout.input_directions[i] != 0;
      arguments[layout.states + i] = item_along(sources[i], axes[i], backwards ? length - 1 - index : index);
    }
    body.call(arguments, results);
    std::swap_ranges(arguments.begin(), arguments.begin() + layout.states, results.begin());
    for (size_t i = 0; i < scanned.size(); ++i)
      scanned[i].push_back(tensor_in(results[layout.states + i], "a scanned output"));
  }

  std::vector<Tensor> outputs;
  outputs.reserve(layout.states + scanned.size());
  for (int i = 0; i < layout.states; ++i) outputs.push_back(tensor_in(arguments[i], "a state"));
  const std::vector<Shape> items =
      length == 0 ? body.foresee(scan_arguments(layout, inputs, false)) : std::vector<Shape>();
  for (size_t i = 0, result = layout.states; i < scanned.size(); ++i, ++result) {
    if (layout.output_directions[i] != 0) std::ranges::reverse(scanned[i]);
    const int64_t axis = layout.output_axes[i];
    outputs.push_back(length == 0 ? body.empty_stack(result, items[result], axis) : stack_along(scanned[i], axis));
  }
  return outputs;
}

std::vector<Tensor> scan_empty_batch(const Body& body, const ScanLayout& layout, const std::vector<Tensor>& inputs) {
  std::vector<Shape> items = body.foresee(scan_arguments(layout, inputs, true));
  std::vector<Tensor> outputs(inputs.begin(), inputs.begin() + layout.states);
  for (size_t result = layout.states; result < items.size(); ++result) {
    items[result].insert(items[result].begin(), inputs[layout.states].dim(1));
    outputs.push_back(body.empty_stack(result, items[result], 0));
  }
  return outputs;
}

std::vector<Tensor> scan_each_of_batch(const Body& body, const ScanLayout& layout, const std::vector<Tensor>& inputs) {
  for (const Tensor& input : inputs) {
    require(input.rank() > 0 && input.dim(0) == inputs[0].dim(0), "its inputs differ in their batch sizes");
  }
  if (inputs[0].dim(0) == 0) return scan_empty_batch(body, layout, inputs);
  std::vector<std::vector<Tensor>> results(layout.states + layout.output_axes.size());
  for (int64_t index = 0; index < inputs[0].dim(0); ++index) {
    std::vector<Tensor> items = inputs;
    for (Tensor& item : items) item = item_along(item, 0, index);
    items = scan(body, layout, items);
    for (size_t i = 0; i < items.size(); ++i) results[i].push_back(items[i]);
  }
  std::vector<Tensor> outputs(results.size());
  for (size_t i = 0; i < results.size(); ++i) outputs[i] = stack_along(results[i], 0);
  return outputs;
}

void run_scan(Executor& executor, const Node& node) {
  const ScanLayout layout = scan_layout(node, Attributes(node));
  std::vector<Tensor> inputs;
  for (size_t i = layout.batched ? 1 : 0; i < node.inputs.size(); ++i) {
    inputs.push_back(tensor_in(executor.read(node.inputs[i]), "each input"));
  }
  const std::vector<Tensor> outputs =
      (layout.batched ? scan_each_of_batch : scan)(Body(executor, node), layout, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) executor.write(node.outputs[i], outputs[i]);
}

void run_sequence_map(Executor& executor, const Node& node) {
  require(node.has_input(0) && executor.read(node.inputs[0]).kind == Datum::Kind::kSequence,
          "input 0 must be a sequence");
  const Body body(executor, node);
  const size_t length = executor.read(node.inputs[0]).sequence.size();
  std::vector<Datum> arguments(node.inputs.size()), results;
  std::vector<std::vector<Tensor>> outputs(node.outputs.size());
  for (size_t index = 0; index < length; ++index) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Datum& input = executor.read(node.inputs[i]);
      const bool mapped = input.kind == Datum::Kind::kSequence;
      require(!mapped || input.sequence.size() == length, "its sequences have lengths {} and {}", length,
              input.sequence.size());
      arguments[i] = mapped ? Datum(input.sequence[index]) : input;
    }
    body.call(arguments, results);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(tensor_in(results[i], "each output of the body"));
  }
  for (size_t i = 0; i < outputs.size(); ++i) executor.write(node.outputs[i], std::move(outputs[i]));
}

}  // namespace

void run_control_flow(Executor& executor, const Step& step) {
  switch (step.control) {
    case Control::kIf: return run_if(executor, *step.node);
    case Control::kLoop: return run_loop(executor, *step.node);
    case Control::kScan: return run_scan(executor, *step.node);
    case Control::kSequenceMap: return run_sequence_map(executor, *step.node);
    case Control::kNone: return;
  }
}

}  // namespace onnxscope
