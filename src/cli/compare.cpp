#include "onnxscope/commands/compare.h"

#include <fmt/format.h>

#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/engine_options.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "onnxscope/commands/cost.h"

namespace onnxscope::cli {
namespace {

struct CompareArguments {
  std::vector<Path> models;
  CompareOptions options;
  Output output;
};

Report compare_with_progress(const std::vector<Path>& paths, CompareOptions options) {
  ProgressLine progress;
  options.progress = [&](std::string_view step) { progress.show(step); };
  std::vector<ComparedModel> models;
  models.reserve(paths.size());
  for (const Path& path : paths) models.push_back({open_graph(path), path});
  return compare(models, options);
}

ExitStatus run_compare(const CompareArguments& arguments) {
  Report report = compare_with_progress(arguments.models, arguments.options);
  emit(report, arguments.output);
  for (const Report::Candidate& candidate : report.candidates) {
    if (!candidate.objection.empty()) print_error(fmt::format("{}: {}", candidate.label, candidate.objection));
  }
  return report.comparison->passed ? kDone : kThresholdCrossed;
}

void add_contest_options(Command& command, CompareOptions& given) {
  using Text = const std::string&;
  command.options.insert(
      command.options.end(),
      {reading({"--data", "PATH", "Real inputs: an .npz file, or a folder of them or of test_data_set_N",
                [&](Text text) { given.data = load_samples(text); }}),
       {"--engine", "NAME,NAME", "onnxruntime, openvino, builtin, or any that is installed; by default the first",
        appending_engines(given.engines), true},
       {"--threads", "N,N", "Each makes a candidate; by default, one thread for each core",
        appending_threads(given.threads), true},
       {"--sweep", "NAME=1,2,4", "Compare at each of these values of a dimension, or of threads",
        [&](Text text) { given.sweep = parse_sweep(text); }},
       {"--fail-above", "PERCENT", "Exit with 1 when a candidate is slower by more, beyond noise",
        [&](Text text) { given.fail_above = parse_percentage(text); }},
       {"--tolerance", "ERROR", "Exit with 1 when a candidate's relative error is larger: 0.01 or 1%",
        [&](Text text) { given.tolerance = parse_fraction(text); }},
       {"--layers", "", "For two candidates, find the layers where they part", [&](Text) { given.layers = true; }},
       {"--budget", "SECONDS", "The most time for taking turns; by default 2.5 s for each candidate",
        [&](Text text) { given.budget_s = parse_seconds(text); }}});
}

}  // namespace

Command compare_command() {
  const auto arguments = std::make_shared<CompareArguments>();
  CompareArguments& given = *arguments;
  Command command{"compare",
                  "Run models or engines in turns: which is faster, and do they agree",
                  {"onnxscope compare model.onnx quantized.onnx --data samples/",
                   "onnxscope compare model.onnx quantized.onnx --data samples/ --layers",
                   "onnxscope compare model.onnx --engine any --threads 1,2 -o report.html",
                   "onnxscope compare main.onnx branch.onnx --fail-above 10% --tolerance 1% --format markdown"},
                  {reading({"MODEL", "", "ONNX files. The first, on the first engine, is the reference",
                            [&](const std::string& text) { given.models.emplace_back(text); }, true})},
                  [arguments] { return run_compare(*arguments); }};
  add_input_options(command, given.options.inputs);
  add_contest_options(command, given.options);
  add_timeout_option(command, given.options.timeout_s);
  add_onnxruntime_options(command, given.options.onnxruntime);
  add_openvino_option(command, given.options.engine_options);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
