#include "onnxscope/commands/cost.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings/analysis_arguments.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/analysis/annotation.h"
#include "onnxscope/analysis/footprint.h"
#include "onnxscope/checker/checker.h"
#include "onnxscope/commands/inspect.h"

namespace onnxscope::python {
namespace {

Report analyze_model(nb::handle model, nb::handle inputs, bool symbolic, nb::handle machine, nb::handle data) {
  const CostOptions options{.inputs = input_options_from(inputs),
                            .data = first_sample_from(data),
                            .symbolic = symbolic,
                            .machine = machine_from(machine)};
  Report report;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable& operators) {
    report = count_costs(graph, path, options, operators);
  });
  return report;
}

// The report; a GraphProto with the shape of every node's output in its value_info, and with the inputs for which those
// hold; and each node's footprint.
nb::tuple analyze_with_shapes(nb::handle model, nb::handle inputs) {
  const InputOptions options = input_options_from(inputs);
  Report report;
  const auto shaped = std::make_shared<GraphProto>();
  std::vector<std::optional<int64_t>> footprints;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable& operators) {
    const Analysis analysis = analyze(graph, options, operators);
    report = cost_report(analysis, path);
    footprints = node_footprints(analysis);
    *shaped = *graph->model().graph;
    shaped->output.clear();
    write_shapes(*shaped, analysis, operators);
  });
  return nb::make_tuple(std::move(report), to_python(shaped), footprints);
}

Report inspect_model(nb::handle model, bool read_weights) {
  Report report;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable&) {
    report = inspect(graph, path, read_weights);
  });
  return report;
}

nb::object model_with_shapes(nb::handle model, bool strict, bool check_types) {
  const Strictness strictness = check_types ? Strictness::kTypes : strict ? Strictness::kShapes : Strictness::kLenient;
  std::shared_ptr<ModelProto> shaped;
  with_graph(model, [&](const auto& graph, const Path&, const OperatorTable& operators) {
    shaped = infer_shapes(*graph, strictness, operators);
  });
  return to_python(shaped);
}

nb::list operator_rows() {
  nb::list rows;
  for (const Operator* row : OperatorTable::standard().rows()) {
    const auto arity = [](Arity counts) { return nb::make_tuple(counts.least, counts.most); };
    rows.append(nb::make_tuple(to_python_text(row->domain), to_python_text(row->name), row->first_opset,
                               OperatorTable::newest_opset(row->domain).value_or(1), arity(row->inputs),
                               arity(row->outputs)));
  }
  return rows;
}

}  // namespace

void bind_cost(nb::module_& core) {
  using namespace nb::literals;
  nb::module_ module = core.def_submodule("cost");
  module.def("analyze", analyze_model, "model"_a, "inputs"_a, "symbolic"_a, "machine"_a.none(), "data"_a.none());
  module.def("analyze_with_shapes", analyze_with_shapes);
  module.def("inspect", inspect_model);
  module.def("infer_shapes", model_with_shapes);
  module.def("operators", operator_rows);
}

}  // namespace onnxscope::python
