#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "cli/saved_input.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/kernel_filter.h"
#include "onnxscope/commands/saved_report.h"
#include "onnxscope/commands/trace.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/trace/perfetto.h"

namespace onnxscope::cli {
namespace {

struct TraceArguments {
  std::vector<Path> traces;
  Path optimized, perfetto;
  TraceOptions options;
  SavedInput saved;
  Output output;
};

ExitStatus run_trace(TraceArguments& arguments) {
  TraceOptions& options = arguments.options;
  const Path& first = arguments.traces[0];
  std::error_code missing;
  const bool is_one_file = arguments.traces.size() == 1 && !is_directory(first, missing);
  if (auto saved = is_one_file ? arguments.saved.read(first, saved_times) : std::nullopt) {
    if (!options.filters.empty()) filter_kernels(*saved, options.filters);
    emit(*saved, arguments.output);
    return kDone;
  }
  const auto open = [](const Path& path, std::shared_ptr<const Graph>& graph) {
    if (!path.empty()) naming_file(path, [&] { graph = open_graph(path); });
  };
  open(options.model_path, options.model);
  open(arguments.optimized, options.optimized);
  const auto parse = [&] { return parse_trace(arguments.saved.contents()); };
  const Timeline timeline = is_one_file ? naming_file(is_standard_stream(first) ? "standard input" : first, parse)
                                        : read_trace(arguments.traces);
  Report report = trace_report(timeline, options);
  if (!arguments.perfetto.empty()) write_file(arguments.perfetto, to_perfetto(timeline));
  emit(report, arguments.output, {arguments.perfetto});
  return kDone;
}

}  // namespace

Command trace_command() {
  const auto arguments = std::make_shared<TraceArguments>();
  TraceArguments& given = *arguments;
  using Text = const std::string&;
  Command command{
      "trace",
      "Where the time goes, from a profile that onnxruntime wrote",
      {"onnxscope trace profile.json", "onnxscope trace profile.json --model model.onnx --by module -o report.html",
       "onnxscope trace runs/ --warmup 5 --filter attention --perfetto timeline.json"},
      {reading({"TRACE", "", "Profiles, a folder of them, or - for standard input; or a saved report to show again",
                [&](Text text) { given.traces.emplace_back(text); }, true}),
       reading({"--model", "MODEL", "The model that was run: ties kernels to its nodes and costs",
                [&](Text text) { given.options.model_path = text; }}),
       reading({"--optimized", "MODEL", "What the same session saved as optimized_model_filepath: makes the ties exact",
                [&](Text text) { given.optimized = text; }}),
       reading({"--machine", "FILE", "The limits of the machine that made the trace",
                [&](Text text) { given.options.machine = load_machine(text); }}),
       {"--warmup", "N", "Runs to leave out at the start; by default 1, unless it is the only one",
        [&](Text text) { given.options.runs.warmup = parse_integer(text); }},
       {"--runs", "N", "Runs to measure after those; by default all",
        [&](Text text) { given.options.runs.runs = parse_integer(text, 1); }},
       writing(
           {"--perfetto", "FILE", "Write every run for ui.perfetto.dev", [&](Text text) { given.perfetto = text; }})},
      [arguments] { return run_trace(*arguments); }};
  add_input_options(command, given.options.inputs);
  given.saved.watch_options(command);
  command.options.push_back({"--filter", "TEXT", "List only kernels with this in a name or operator; may be repeated",
                             [&](Text text) { given.options.filters.push_back(text); }, true});
  add_grouping_options(command, given.output);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
