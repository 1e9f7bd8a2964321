#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings/analysis_arguments.h"
#include "bindings/bindings.h"
#include "bindings/models.h"
#include "onnxscope/commands/trace.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"

namespace onnxscope::python {
namespace {

// Null for None.
std::pair<std::shared_ptr<const Graph>, Path> optional_graph(nb::handle model) {
  return model.is_none() ? std::pair<std::shared_ptr<const Graph>, Path>() : graph_from(model);
}

Report analyze_traces(const std::vector<Path>& traces, nb::handle model, nb::handle optimized, nb::handle inputs,
                      std::optional<int64_t> warmup, std::optional<int64_t> runs, std::vector<std::string> filters,
                      nb::handle machine) {
  const auto [graph, path] = optional_graph(model);
  std::optional<OperatorTable> operators;
  TraceOptions options{.runs = {warmup, runs},
                       .filters = std::move(filters),
                       .machine = machine_from(machine),
                       .model = graph,
                       .model_path = path,
                       .optimized = optional_graph(optimized).first,
                       .inputs = input_options_from(inputs)};
  if (graph) options.operators = &operators.emplace(operators_for(*graph));
  const nb::gil_scoped_release others_may_run;
  return trace_report(read_trace(traces), options);
}

}  // namespace

void bind_trace_analysis(nb::module_& trace) {
  using namespace nb::literals;
  trace.def("analyze", analyze_traces, "traces"_a, "model"_a.none(), "optimized"_a.none(), "inputs"_a,
            "warmup"_a.none(), "runs"_a.none(), "filters"_a, "machine"_a.none());
}

}  // namespace onnxscope::python
