#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "bindings/bindings.h"
#include "onnxscope/analysis/inputs.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/measure/samples.h"
#include "onnxscope/report/report.h"

namespace onnxscope::python {

// From the tuple of three dicts that onnxscope._inputs.input_options gives.
InputOptions input_options_from(nb::handle inputs);

// From None, a path, or a list of dicts of arrays. Takes no more than `most`.
std::vector<InputSample> samples_from(nb::handle data, size_t most = SIZE_MAX);
std::optional<InputSample> first_sample_from(nb::handle data);

// From a path, or None.
std::optional<Report::Machine> machine_from(nb::handle path);

// The standard table, with the operators that Python has registered for this graph's nodes. Make and drop it with the
// GIL; its rules take that themselves.
OperatorTable operators_for(const Graph& graph);

// Of any model argument, and its path, which may be empty.
std::pair<std::shared_ptr<const Graph>, Path> graph_from(nb::handle model);

// Runs `work` on any model argument, without the GIL.
void with_graph(nb::handle model,
                FunctionRef<void(const std::shared_ptr<const Graph>&, const Path&, const OperatorTable&)> work);

}  // namespace onnxscope::python
