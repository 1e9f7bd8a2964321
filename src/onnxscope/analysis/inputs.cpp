#include "onnxscope/analysis/inputs.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "onnxscope/analysis/assumptions.h"
#include "onnxscope/analysis/open_sizes.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/kernels/convert.h"

namespace onnxscope {
namespace {

std::string axis_name(std::string_view input, size_t axis) {
  return identifier_from(fmt::format("{}_dim{}", input, axis));
}

Fact declared_fact(const Value& input, FunctionRef<Dim(std::string_view)> dim_named) {
  Fact fact = input.declared != nullptr ? Fact::declared(*input.declared, dim_named) : Fact{};
  for (size_t axis = 0; fact.shape && axis < fact.shape->size(); ++axis) {
    if ((*fact.shape)[axis].is_unknown()) (*fact.shape)[axis] = dim_named(axis_name(input.name, axis));
  }
  return fact;
}

Tensor filled_with(const Tensor& element, Shape shape) {
  Tensor tensor(element.type(), std::move(shape));
  if (element.type() == DataType::kString) {
    std::fill_n(tensor.mutable_data<std::string>(), tensor.size(), *element.data<std::string>());
    return tensor;
  }
  const int width = bit_width(element.type()) / 8;
  require(width > 0, "one number cannot fill an input of {}", name_of(element.type()));
  for (int64_t i = 0; i < tensor.size(); ++i) std::memcpy(tensor.mutable_data() + i * width, element.data(), width);
  return tensor;
}

class InputBinder {
 public:
  InputBinder(const Graph& graph, const InputOptions& options)
      : graph_(graph), options_(options), inputs_(declared_inputs(graph)) {}

  Inputs bind(int assumptions, const Assignment& solved) && {
    for (const auto& [name, value] : options_.dims) {
      require(value >= 0, "the dimension '{}' cannot be {}", name, value);
      inputs_.concrete_names[name] = value;
    }
    for (const auto& [name, shape] : options_.shapes) give_shape(input_named(name), shape);
    for (const auto& [name, tensor] : options_.values) {
      const ValueId id = input_named(name);
      if (states_its_shape(id, tensor)) give_shape(id, tensor.shape());
    }
    warn_of_unknown_shapes();
    assume_the_rest(assumptions, solved);
    for (auto& [id, fact] : inputs_.symbolic) inputs_.concrete[id] = with_sizes(fact, inputs_.concrete_names);
    for (const auto& [name, tensor] : options_.values) give_contents(input_named(name), tensor);
    for (const auto& [name, value] : inputs_.concrete_names) inputs_.symbolic_names.try_emplace(name, value);
    return std::move(inputs_);
  }

 private:
  ValueId input_named(const std::string& name) {
    const Scope& main = graph_.main();
    if (ids_.empty()) {
      for (const ValueId id : main.inputs) ids_.try_emplace(graph_.value(id).name, id);
      for (const ValueId id : main.defaulted) ids_.try_emplace(graph_.value(id).name, id);
    }
    if (const auto found = ids_.find(name); found != ids_.end()) {
      const ValueId id = found->second;
      if (!inputs_.symbolic.contains(id)) inputs_.symbolic[id] = declared_fact(graph_.value(id), &input_symbol);
      return id;
    }
    std::vector<std::string> names;
    names.reserve(main.inputs.size());
    for (const ValueId id : main.inputs) names.emplace_back(graph_.value(id).name);
    fail("the model has no input '{}'. Its inputs are: {}", name, list_of(names));
  }

  // A single number fills the input, and a flat list is laid into it.
  bool states_its_shape(ValueId id, const Tensor& tensor) const {
    const std::optional<Dims>& declared = inputs_.symbolic.at(id).shape;
    if (!declared) return !options_.shapes.contains(std::string(graph_.value(id).name));
    return tensor.rank() > 1 || tensor.rank() == std::ssize(*declared);
  }

  void give_shape(ValueId id, const Shape& shape) {
    const std::string_view name = graph_.value(id).name;
    Fact& fact = inputs_.symbolic.at(id);
    checked_product(shape);
    require(!fact.container, "the input '{}' is a {}, which has no shape", name, type_text(fact));
    if (!fact.shape) fact.shape = to_dims(shape);
    Dims& declared = *fact.shape;
    const auto fits = [](const Dim& dim, int64_t size) { return !dim.is_constant() || dim == size; };
    if (!std::ranges::equal(declared, shape, fits)) {
      fail("the input '{}' cannot have the shape {}: the model declares {}", name, text_of(shape), text_of(declared));
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!declared[axis].is_constant()) give_size(name, axis, declared[axis], shape[axis]);
    }
  }

  void give_size(std::string_view input, size_t axis, Dim& dim, int64_t size) {
    const std::string name = dim.text();
    const Dim& known = inputs_.concrete_names.try_emplace(name, size).first->second;
    if (known == size) return;
    if (options_.dims.contains(name)) {
      fail("the dimension '{}' is given as {}, but the shape of '{}' makes it {}", name, known, input, size);
    }
    // Runtimes do not hold a model to its names, and some exports rely on that.
    const std::string own_name = axis_name(input, axis);
    require(own_name != name, "the input '{}' is given two different shapes", input);
    inputs_.warnings.push_back(
        {"conflicting-dimension", fmt::format("'{}' is {} in one place but {} in '{}', where it is "
                                              "called '{}'",
                                              name, known, size, input, own_name)});
    inputs_.symbolic_names[own_name] = dim = input_symbol(own_name);
    inputs_.concrete_names[own_name] = size;
  }

  void warn_of_unknown_shapes() {
    for (auto& [id, fact] : inputs_.symbolic) {
      if (fact.container || fact.shape) continue;
      fact.why_unknown = std::make_shared<const std::string>(
          fmt::format("the model does not say what shape its input '{0}' has: give it with --shape {0}=...",
                      graph_.value(id).name));
      inputs_.warnings.push_back({"unknown-input-shape", *fact.why_unknown});
    }
  }

  void assume_the_rest(int assumptions, const Assignment& solved) {
    inputs_.dimensions = assume_dimensions(graph_, inputs_, assumptions);
    std::vector<std::string> assumed;
    NamedDims empty;
    for (InputDimension& dimension : inputs_.dimensions) {
      const auto found = solved.find(dimension.name);
      if (found != solved.end() && found->second != dimension.value && !inputs_.concrete_names.contains(found->first)) {
        dimension = {found->first, found->second, true};
      }
      inputs_.concrete_names[dimension.name] = dimension.value;
      if (dimension.value == 0)
        empty[dimension.name] = inputs_.symbolic_names[dimension.name] = Dim::symbol(dimension.name);
      if (dimension.assumed) assumed.push_back(fmt::format("{}={}", dimension.name, dimension.value));
    }
    // Formulas must hold at these sizes, so the symbols of empty axes have to allow for zero.
    for (auto& [id, fact] : inputs_.symbolic) fact = with_sizes(std::move(fact), empty);
    if (assumed.empty()) return;
    inputs_.warnings.push_back(
        {"assumed-dimension", fmt::format("assumed {}. Set {} with --dim NAME=SIZE", list_of(assumed),
                                          assumed.size() == 1 ? "it" : "them")});
  }

  void give_contents(ValueId id, Tensor tensor) {
    const std::string_view name = graph_.value(id).name;
    Fact& fact = inputs_.concrete.at(id);
    require(!fact.container, "the input '{}' is a {}, and only a tensor's contents can be given", name,
            type_text(fact));
    if (fact.type != DataType::kUndefined && fact.type != tensor.type())
      tensor = converted_input(name, tensor, fact.type);
    const Shape shape = *to_constants(*fact.shape);
    if (tensor.size() == checked_product(shape)) {
      tensor = tensor.reshaped(shape);
    } else {
      require(tensor.size() == 1,
              "{} values do not fill the input '{}', whose shape is {}: give its shape with --shape", tensor.size(),
              name, text_of(shape));
      tensor = filled_with(tensor, shape);
    }
    fact = Fact::of(tensor);
    Fact& symbolic = inputs_.symbolic.at(id);
    if (to_constants(*symbolic.shape)) symbolic = fact;
  }

  static Tensor converted_input(std::string_view name, const Tensor& given, DataType type) {
    if (given.type() == DataType::kString) fail("the input '{}' takes {}, not text", name, name_of(type));
    Tensor converted = convert(given.aligned(), type);
    if (is_integer(type) && converted.to_doubles() != given.to_doubles()) {
      fail("the input '{}' takes {}, which cannot hold the values given", name, name_of(type));
    }
    return converted;
  }

  const Graph& graph_;
  const InputOptions& options_;
  Inputs inputs_;
  std::unordered_map<std::string_view, ValueId> ids_;  // filled when a name is first looked up
};

}  // namespace

Inputs declared_inputs(const Graph& graph) {
  Inputs inputs;
  for (const ValueId id : graph.main().inputs) {
    inputs.symbolic[id] = declared_fact(graph.value(id), [&](std::string_view name) {
      if (is_placeholder(name) && !name.starts_with("unk__")) return Dim::unknown();
      return inputs.symbolic_names[std::string(name)] = input_symbol(name);
    });
  }
  return inputs;
}

Inputs bind_inputs(const Graph& graph, const InputOptions& options, int assumptions) {
  return InputBinder(graph, options).bind(assumptions, {});
}

Inputs bind_solved_inputs(const Graph& graph, const InputOptions& options, const Assignment& solved) {
  return InputBinder(graph, options).bind(0, solved);
}

}  // namespace onnxscope
