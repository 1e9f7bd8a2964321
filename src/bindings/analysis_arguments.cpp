#include "bindings/analysis_arguments.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.h"
#include "bindings/data.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope::python {
namespace {

nb::module_ custom_operators() { return nb::module_::import_("onnxscope.cost._custom"); }

// Its contents where they are known, and otherwise an array that takes no memory.
nb::object stand_in(const Fact& fact) {
  if (fact.constant) return datum_to_python(fact.constant->clone());
  const std::optional<Shape> shape = fact.shape ? to_constants(*fact.shape) : std::nullopt;
  if (!shape || fact.type == DataType::kUndefined) {
    throw NotKnown(fact.why_unknown ? *fact.why_unknown : "a custom operator needs its inputs' shapes as numbers");
  }
  return custom_operators().attr("stand_in")(dtype_of(fact.type), *shape);
}

nb::list input_stand_ins(const OpContext& context) {
  nb::list arrays;
  for (int i = 0; i < context.input_count(); ++i)
    arrays.append(context.has_input(i) ? stand_in(context.input(i)) : nb::none());
  return arrays;
}

nb::object custom_operator(const Node& node) {
  return custom_operators().attr("instance_for")(to_python(clone(*node.proto)));
}

void custom_shape(OpContext& context) {
  const nb::gil_scoped_acquire gil;
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, {});
  int index = 0;
  const nb::object outputs =
      custom_operators().attr("output_types")(custom_operator(context.node()), input_stand_ins(context));
  for (const nb::handle output : outputs) {
    context.set_type(index, data_type_of(output[0]));
    context.set_shape(index++, to_dims(nb::cast<Shape>(output[1])));
  }
}

Cost custom_cost(const OpContext& context) {
  const nb::gil_scoped_acquire gil;
  const nb::object counts =
      custom_operators().attr("counts")(custom_operator(context.node()), input_stand_ins(context));
  return {.macs = nb::cast<int64_t>(counts[0]), .params = nb::cast<int64_t>(counts[1])};
}

}  // namespace

InputOptions input_options_from(nb::handle inputs) {
  InputOptions options;
  for (const auto& [name, size] : nb::cast<nb::dict>(inputs[0]))
    options.dims[nb::cast<std::string>(name)] = nb::cast<int64_t>(size);
  for (const auto& [name, shape] : nb::cast<nb::dict>(inputs[1]))
    options.shapes[nb::cast<std::string>(name)] = nb::cast<Shape>(shape);
  for (const auto& [name, array] : nb::cast<nb::dict>(inputs[2]))
    options.values[nb::cast<std::string>(name)] = tensor_from(array);
  return options;
}

std::vector<InputSample> samples_from(nb::handle data, size_t most) {
  if (data.is_none()) return {};
  if (!nb::isinstance<nb::list>(data)) return load_samples(path_from(data), most);
  require(nb::len(data) > 0, "the data holds no sample");
  std::vector<InputSample> samples(std::min(nb::len(data), most));
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const auto& [name, array] : nb::cast<nb::dict>(data[i]))
      samples[i].inputs.emplace_back(nb::cast<std::string>(name), tensor_from(array));
  }
  return samples;
}

std::optional<InputSample> first_sample_from(nb::handle data) {
  return data.is_none() ? std::nullopt : std::optional(samples_from(data, 1).front());
}

std::optional<Report::Machine> machine_from(nb::handle path) {
  return path.is_none() ? std::nullopt : std::optional(load_machine(path_from(path)));
}

OperatorTable operators_for(const Graph& graph) {
  OperatorTable table = OperatorTable::standard();
  const auto registered =
      nb::cast<std::map<std::string, bool, std::less<>>>(custom_operators().attr("registered_operators")());
  for (size_t i = 0; !registered.empty() && i < graph.nodes().size(); ++i) {
    const Node& node = graph.nodes()[i];
    const auto states_params = registered.find(node.op_type);
    if (node.proto == nullptr || states_params == registered.end()) continue;
    // Where the class states the node's parameters itself, no input counts as a weight beside them.
    table.add({node.domain,
               node.op_type,
               node.opset,
               {0, Arity::kAny},
               {0, Arity::kAny},
               custom_shape,
               custom_cost,
               states_params->second ? UINT32_MAX : 0,
               nullptr,
               true});
  }
  return table;
}

std::pair<std::shared_ptr<const Graph>, Path> graph_from(nb::handle model) {
  const ModelArgument argument = model_argument(model);
  const Path path = argument.path.value_or(Path());
  return {naming_file(path, [&] { return std::make_shared<const Graph>(argument.model); }), path};
}

void with_graph(nb::handle model,
                FunctionRef<void(const std::shared_ptr<const Graph>&, const Path&, const OperatorTable&)> work) {
  std::shared_ptr<const Graph> graph;
  Path path;
  std::tie(graph, path) = graph_from(model);
  const OperatorTable operators = operators_for(*graph);
  const nb::gil_scoped_release released;
  naming_file(path, [&] { work(graph, path, operators); });
}

}  // namespace onnxscope::python
