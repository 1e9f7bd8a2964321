#include "onnxscope/commands/profile.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "bindings/analysis_arguments.h"
#include "bindings/data.h"
#include "bindings/keywords.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/commands/any_report.h"
#include "onnxscope/commands/compare.h"
#include "onnxscope/commands/llm.h"
#include "onnxscope/commands/machine.h"
#include "onnxscope/commands/outputs.h"
#include "onnxscope/commands/tune.h"
#include "onnxscope/measure/diff.h"
#include "onnxscope/render/netron.h"

namespace onnxscope::python {
namespace {

using Settings = std::map<std::string, std::string>;

OnnxruntimeOptions onnxruntime_options_from(const nb::dict& given) {
  OnnxruntimeOptions options{
      .python = path_or_empty(given["python"]),
      .provider = option_of<std::string>(given, "provider"),
      .opt_level = option_of<std::string>(given, "opt_level"),
      .provider_options = option_of<Settings>(given, "provider_options"),
      .session_options = option_of<Settings>(given, "session_options"),
      .save_trace = path_or_empty(given["save_trace"]),
      .save_optimized = path_or_empty(given["save_optimized"]),
  };
  for (const nb::handle library : given["custom_op_libraries"])
    options.custom_op_libraries.push_back(path_from(library));
  return options;
}

SweepPlan sweep_from(const nb::dict& given) {
  return {option_of<std::string>(given, "sweep"), option_of<std::vector<int64_t>>(given, "sweep_values")};
}

Report profile_model(nb::handle model, nb::handle inputs, const nb::kwargs& given) {
  const ProfileOptions options{
      .inputs = input_options_from(inputs),
      .engine = option_of<std::string>(given, "engine"),
      .threads = option_of<int>(given, "threads"),
      .runs = option_of<std::optional<int64_t>>(given, "runs"),
      .warmup = option_of<std::optional<int64_t>>(given, "warmup"),
      .counters = option_of<bool>(given, "counters"),
      .perfetto = path_or_empty(given["perfetto"]),
      .machine = machine_from(given["machine"]),
      .sweep = sweep_from(given),
      .onnxruntime = onnxruntime_options_from(given),
      .default_python = path_or_empty(given["default_python"]),
      .data = first_sample_from(given["data"]),
      .timeout_s = option_of<std::optional<double>>(given, "timeout"),
      .engine_options = option_of<Settings>(given, "engine_options"),
  };
  Report report;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable& operators) {
    report = profile(graph, path, options, operators);
  });
  return report;
}

Report run_decoder(nb::object model, nb::handle inputs, const nb::kwargs& given) {
  using Length = std::optional<int64_t>;
  const LlmOptions options{
      .inputs = input_options_from(inputs),
      .data = first_sample_from(given["data"]),
      .prompt = option_of<Length>(given, "prompt"),
      .contexts = option_of<std::vector<int64_t>>(given, "context"),
      .tokens = option_of<Length>(given, "tokens"),
      .batch = option_of<Length>(given, "batch"),
      .sweep = sweep_from(given),
      .estimate = option_of<bool>(given, "estimate"),
      .machine = machine_from(given["machine"]),
      .engine = option_of<std::string>(given, "engine"),
      .threads = option_of<int>(given, "threads"),
      .timeout_s = option_of<std::optional<double>>(given, "timeout"),
      .onnxruntime = onnxruntime_options_from(given),
      .default_python = path_or_empty(given["default_python"]),
  };
  if (nb::isinstance<nb::str>(model) || nb::hasattr(model, "__fspath__"))
    model = to_python_text(decoder_file(path_from(model)).native());
  Report report;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable& operators) {
    report = llm(graph, path, options, operators);
  });
  return report;
}

nb::list outputs_to_python(const std::vector<NamedValues>& samples) {
  nb::list dicts;
  for (const NamedValues& outputs : samples) {
    nb::dict named;
    for (const auto& [name, datum] : outputs) {
      // The metric may write to them, and the reference's serve every candidate.
      named[to_python_text(name)] = nb::module_::import_("copy").attr("deepcopy")(datum_to_python(datum));
    }
    dicts.append(named);
  }
  return dicts;
}

ErrorMetric metric_from(nb::handle function) {
  if (function.is_none()) return {};
  return [function](const std::vector<NamedValues>& reference, const std::vector<NamedValues>& candidate) {
    const nb::gil_scoped_acquire gil;
    try {
      return static_cast<double>(nb::float_(function(outputs_to_python(reference), outputs_to_python(candidate))));
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      error.restore();
      fail(ErrorKind::kInterrupted, "interrupted");
    }
  };
}

Report compare_models(const nb::list& arguments, nb::handle inputs, const nb::kwargs& given) {
  using Seconds = std::optional<double>;
  const CompareOptions options{
      .inputs = input_options_from(inputs),
      .data = samples_from(given["data"]),
      .engines = option_of<std::vector<std::string>>(given, "engines"),
      .threads = option_of<std::vector<int>>(given, "threads"),
      .sweep = sweep_from(given),
      .fail_above = option_of<std::optional<double>>(given, "fail_above"),
      .tolerance = option_of<std::optional<double>>(given, "tolerance"),
      .metric = metric_from(given["metric"]),
      .budget_s = option_of<Seconds>(given, "budget"),
      .timeout_s = option_of<Seconds>(given, "timeout"),
      .onnxruntime = onnxruntime_options_from(given),
      .default_python = path_or_empty(given["default_python"]),
      .engine_options = option_of<Settings>(given, "engine_options"),
      .layers = option_of<bool>(given, "layers"),
  };
  std::vector<ComparedModel> models;
  std::deque<OperatorTable> tables;
  for (const nb::handle argument : arguments) {
    const auto [graph, path] = graph_from(argument);
    models.push_back({graph, path, &tables.emplace_back(operators_for(*graph))});
  }
  const nb::gil_scoped_release released;
  return compare(models, options);
}

Report tune_model(nb::handle model, nb::handle inputs, const nb::kwargs& given) {
  const TuneOptions options{
      .inputs = input_options_from(inputs),
      .data = samples_from(given["data"]),
      .engines = option_of<std::vector<std::string>>(given, "engines"),
      .threads = option_of<std::vector<int>>(given, "threads"),
      .tolerance = option_of<std::optional<double>>(given, "tolerance"),
      .metric = metric_from(given["metric"]),
      .save = path_or_empty(given["save"]),
      .budget_s = option_of<double>(given, "budget"),
      .timeout_s = option_of<std::optional<double>>(given, "timeout"),
      .onnxruntime = onnxruntime_options_from(given),
      .engine_options = option_of<Settings>(given, "engine_options"),
      .default_python = path_or_empty(given["default_python"]),
  };
  Report report;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable& operators) {
    report = tune(graph, path, options, operators);
  });
  // The report is the answer to Ctrl-C. What another signal's handler raised is still to be raised.
  if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) == 0) throw nb::python_error();
  PyErr_Clear();
  return report;
}

}  // namespace

void bind_profile(nb::module_& core) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  nb::module_ module = core.def_submodule("profile");
  module.def("profile", profile_model);
  module.def("compare", compare_models);
  module.def("tune", tune_model);
  module.def("llm", run_decoder);
  module.def("diff", diff, WithoutGil());
  module.def("exceeds", exceeds);
  module.def("report_of_file", [](nb::handle name, nb::handle inputs) {
    const Path path = path_from(name);
    const InputOptions options = input_options_from(inputs);
    const nb::gil_scoped_release released;
    return report_of_file(path, options);
  });
  module.def("machine", machine_report, WithoutGil());
  module.def("save_netron", [](const Report& report, nb::handle name) {
    const Path path = path_from(name);
    const nb::gil_scoped_release released;
    const Path model = report.model ? report.model->path : "";
    check_outputs({&path, 1}, {&model, 1});
    write_file(path, render_netron(report));
  });
}

}  // namespace onnxscope::python
