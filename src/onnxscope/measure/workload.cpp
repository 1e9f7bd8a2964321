#include "onnxscope/measure/workload.h"

#include <algorithm>

#include "onnxscope/analysis/fitting.h"
#include "onnxscope/analysis/made_up_inputs.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope {

void require_weights(const ModelProto& model, const Path& path) {
  for (const TensorProto* tensor : stored_tensors(model)) {
    if (is_loaded(*tensor)) continue;
    if (stamp_of(file_behind(path)))
      load_model(path, {.no_copy = true});  // which throws, naming the file that is missing
    check_payload_size(*tensor);
  }
}

Workload prepare_workload(const std::shared_ptr<const Graph>& graph, const InputOptions& options,
                          const OperatorTable& operators) {
  Workload workload{analyze_fit(graph, fit_inputs_for_run(*graph, options, operators), options, operators)};
  const Analysis& analysis = workload.analysis;
  const InputMaker maker(*graph, analysis.inputs, analysis.concrete.inference);
  for (const auto& [id, fact] : analysis.inputs.concrete)
    workload.inputs.emplace(graph->value(id).name, maker.make(id));
  return workload;
}

// Doubling keeps the sums and multiples that sizes must be of each other.
std::optional<InputOptions> at_other_sizes(InputOptions given, const Inputs& first) {
  if (std::ranges::none_of(first.dimensions, &InputDimension::assumed)) return std::nullopt;
  for (const InputDimension& dimension : first.dimensions) {
    if (dimension.assumed) given.dims[dimension.name] = 2 * dimension.value;
  }
  return given;
}

}  // namespace onnxscope
