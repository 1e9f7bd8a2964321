#include "onnxscope/commands/tune.h"

#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/engine_options.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "cli/saved_input.h"
#include "onnxscope/base/deadline.h"
#include "onnxscope/commands/any_report.h"
#include "onnxscope/commands/saved_report.h"

namespace onnxscope::cli {
namespace {

struct TuneArguments {
  Path model;
  TuneOptions options;
  SavedInput saved;
  Output output;
};

Report tune_with_progress(const Path& path, const Bytes& contents, TuneOptions options) {
  ProgressLine progress;
  options.progress = [&](std::string_view step) { progress.show(step); };
  return tune(graph_of_file(path, contents), path, options);
}

ExitStatus run_tune(TuneArguments& arguments) {
  if (std::optional<Report> saved = arguments.saved.read(arguments.model, saved_tuning)) {
    emit(*saved, arguments.output);
    return kDone;
  }
  Report report = tune_with_progress(arguments.model, arguments.saved.contents(), arguments.options);
  const InterruptsHeld held;
  emit(report, arguments.output);
  return report.tuning->end == SearchEnd::kInterrupted ? kInterrupted : kDone;
}

void add_search_options(Command& command, TuneOptions& given) {
  using Text = const std::string&;
  command.options.insert(
      command.options.end(),
      {writing({"--save", "OUT.onnx", "Keep the best model", [&](Text text) { given.save = text; }}),
       {"--budget", "SECONDS", "The most time to take; by default 60",
        [&](Text text) { given.budget_s = parse_seconds(text); }},
       reading({"--data", "PATH", "Real inputs: an .npz file, or a folder of them or of test_data_set_N",
                [&](Text text) { given.data = load_samples(text); }}),
       {"--tolerance", "ERROR", "Also try quantising, up to this relative error on the data: 0.01 or 1%",
        [&](Text text) { given.tolerance = parse_fraction(text); }},
       {"--engine", "NAME,NAME", "Those that may be used: onnxruntime, openvino, builtin, or any that is installed",
        appending_engines(given.engines), true},
       {"--threads", "N,N", "The numbers that may be used; by default the engine's choice, and fewer",
        appending_threads(given.threads), true}});
}

}  // namespace

Command tune_command() {
  const auto arguments = std::make_shared<TuneArguments>();
  TuneArguments& given = *arguments;
  Command command{"tune",
                  "Try the remedies, and keep what is proven faster",
                  {"onnxscope tune model.onnx --save fast.onnx",
                   "onnxscope tune model.onnx --engine any --dim batch=1 --save fast.onnx",
                   "onnxscope tune model.onnx --data samples/ --tolerance 1% --save fast.onnx -o report.html"},
                  {reading({"MODEL", "", "An ONNX file, which is never changed, or a saved report to show again",
                            [&](const std::string& text) { given.model = text; }})},
                  [arguments] { return run_tune(*arguments); }};
  add_search_options(command, given.options);
  add_input_options(command, given.options.inputs);
  add_timeout_option(command, given.options.timeout_s);
  add_onnxruntime_options(command, given.options.onnxruntime);
  add_openvino_option(command, given.options.engine_options);
  given.saved.watch_options(command);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
