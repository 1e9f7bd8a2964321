#include "onnxscope/checker/checker.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/analysis_arguments.h"
#include "bindings/keywords.h"
#include "bindings/messages/live_message.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/checker/schemas.h"
#include "onnxscope/commands/check.h"
#include "onnxscope/format/load.h"

namespace onnxscope::python {
namespace {

// Unlike model_argument, this leaves a file's external data and a missing graph for the checker to find.
ModelArgument model_to_check(nb::handle model) {
  if (nb::hasattr(model, "DESCRIPTOR")) return {std::make_shared<const ModelProto>(*message_from<ModelProto>(model))};
  if (!nb::isinstance<nb::str>(model) && !nb::hasattr(model, "__fspath__")) return model_argument(model);
  const Path path = path_from(model);
  const nb::gil_scoped_release released;
  return {load_model(path, {.no_copy = true, .external_data = ExternalData::kLeave}), path};
}

OperatorTable operators_to_check_with(const ModelArgument& argument) {
  try {
    return operators_for(Graph(argument.model));
  } catch (const Error&) {
    return OperatorTable::standard();  // the checker will tell why there is no graph
  }
}

Report check_report(nb::handle model) {
  const ModelArgument argument = model_to_check(model);
  const OperatorTable operators = operators_to_check_with(argument);
  const nb::gil_scoped_release released;
  return check(*argument.model, argument.path.value_or(Path()), operators);
}

nb::list kinds_and_texts(const std::vector<Problem>& problems) {
  nb::list list;
  for (const Problem& problem : problems) list.append(nb::make_tuple(problem.kind, to_python_text(problem.text())));
  return list;
}

nb::list problems_of_model(nb::handle model, const nb::kwargs& given) {
  const ModelArgument argument = model_to_check(model);
  const OperatorTable operators = operators_to_check_with(argument);
  const ConformanceOptions options{.structure = {.operators = &operators,
                                                 .refuse_other_domains = option_of<bool>(given, "custom_domains"),
                                                 .match_function_opsets = option_of<bool>(given, "function_opsets")},
                                   .full = option_of<bool>(given, "full")};
  const Path beside = option_of<bool>(given, "data_files") ? argument.path.value_or(Path()) : Path();
  Conformance conformance;
  {
    const nb::gil_scoped_release released;
    conformance = check_model(*argument.model, beside, options);
  }
  return kinds_and_texts(conformance.problems);
}

nb::list problems_of_part(nb::handle message, int64_t ir_version, const std::map<std::string, int64_t>& opsets) {
  Problems problems;
  check_structure(LiveMessage::of(message).read(), {ir_version, {opsets.begin(), opsets.end()}}, problems);
  return kinds_and_texts(problems.found());
}

nb::list parameter_facts(const OperatorSchema::Parameters& parameters) {
  nb::list list;
  for (const OperatorSchema::Parameter& each : parameters.list) {
    list.append(nb::make_tuple(to_python_text(each.name), to_python_text(each.type), each.types->names,
                               static_cast<int>(each.presence), each.homogeneous, each.least,
                               static_cast<int>(each.differentiable)));
  }
  return list;
}

nb::dict schema_facts(size_t position) {
  const OperatorSchema& schema = all_schemas()[std::min(position, all_schemas().size() - 1)];
  nb::list variables, attributes;
  for (const auto& [name, types] : schema.variables)
    variables.append(nb::make_tuple(to_python_text(name), types->names));
  for (const OperatorSchema::Attribute& each : schema.attributes) {
    attributes.append(nb::make_tuple(to_python_text(each.name), static_cast<int>(each.type), each.required,
                                     to_python(std::make_shared<AttributeProto>(each.default_value()))));
  }
  nb::dict facts;
  facts["inputs"] = parameter_facts(schema.inputs);
  facts["outputs"] = parameter_facts(schema.outputs);
  facts["counts"] = nb::make_tuple(schema.inputs.least, schema.inputs.most, schema.outputs.least, schema.outputs.most);
  facts["variables"] = variables;
  facts["attributes"] = attributes;
  facts["deprecated"] = schema.deprecated;
  facts["experimental"] = schema.experimental;
  facts["deterministic"] = static_cast<int>(schema.deterministic);
  facts["has_rule"] = OperatorTable::standard().find(schema.domain, schema.name, schema.since) != nullptr;
  return facts;
}

nb::list schema_keys() {
  nb::list keys;
  for (const OperatorSchema& schema : all_schemas())
    keys.append(nb::make_tuple(to_python_text(schema.domain), to_python_text(schema.name), schema.since));
  return keys;
}

}  // namespace

void bind_checker(nb::module_& core) {
  using namespace nb::literals;
  nb::module_ module = core.def_submodule("checker");
  module.def("check", check_report);
  module.def("problems_of_model", problems_of_model, "model"_a, "options"_a);
  module.def("problems_of_part", problems_of_part);
  module.def("schema_keys", schema_keys);
  module.def("schema_facts", schema_facts);
  module.def("newest_opset", [](const std::string& domain) { return newest_standard_opset(domain).value_or(0); });
}

}  // namespace onnxscope::python
