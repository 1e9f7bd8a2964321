#include "onnxscope/commands/profile.h"

#include <algorithm>
#include <climits>
#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/engine_options.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "cli/saved_input.h"
#include "onnxscope/base/error.h"
#include "onnxscope/commands/any_report.h"
#include "onnxscope/commands/saved_report.h"
#include "onnxscope/machine/machine.h"

namespace onnxscope::cli {
namespace {

struct ProfileArguments {
  Path model;
  ProfileOptions options;
  SavedInput saved;
  Output output;
};

Report profile_with_progress(const Path& model, const Bytes& contents, ProfileOptions options) {
  ProgressLine progress;
  options.progress = [&](std::string_view step) { progress.show(step); };
  Report report;
  naming_file(model, [&] { report = profile(graph_of_file(model, contents), model, options); });
  return report;
}

ExitStatus run_profile(ProfileArguments& arguments) {
  std::optional<Report> report = arguments.saved.read(arguments.model, saved_times);
  if (!report) report = profile_with_progress(arguments.model, arguments.saved.contents(), arguments.options);
  const ProfileOptions& options = arguments.options;
  emit(*report, arguments.output,
       {options.perfetto, options.onnxruntime.save_trace, options.onnxruntime.save_optimized});
  return kDone;
}

void add_run_options(Command& command, ProfileOptions& given) {
  using Text = const std::string&;
  command.options.insert(
      command.options.end(),
      {{"--engine", "onnxruntime|openvino|builtin", "By default onnxruntime, where it is installed",
        [&](Text text) {
          given.engine = one_of(text, {"onnxruntime", "openvino", "builtin"});
        }},
       {"--threads", "N", "By default, one for each core",
        [&](Text text) { given.threads = std::min<int64_t>(parse_integer(text), INT_MAX); }},
       {"--runs", "N", "Measured runs; by default enough for a steady median",
        [&](Text text) { given.runs = parse_integer(text, 1); }},
       {"--warmup", "N", "Runs that are left out before them", [&](Text text) { given.warmup = parse_integer(text); }},
       {"--sweep", "NAME=1,2,4", "Profile each of these values of threads, or of a dimension",
        [&](Text text) { given.sweep = parse_sweep(text); }},
       reading({"--machine", "FILE", "Limits to judge by, in place of this machine's",
                [&](Text text) { given.machine = load_machine(text); }}),
       {"--counters", "", "Add the threads' and the processor's statistics", [&](Text) { given.counters = true; }},
       writing(
           {"--perfetto", "FILE", "Save the timeline for ui.perfetto.dev", [&](Text text) { given.perfetto = text; }}),
       writing({"--save-trace", "FILE", "Keep onnxruntime's trace",
                [&](Text text) { given.onnxruntime.save_trace = text; }}),
       writing({"--save-optimized", "FILE", "Keep onnxruntime's optimised model",
                [&](Text text) { given.onnxruntime.save_optimized = text; }})});
}

}  // namespace

Command profile_command() {
  const auto arguments = std::make_shared<ProfileArguments>();
  ProfileArguments& given = *arguments;
  Command command{
      "profile",
      "Run a model: where the time goes, and why",
      {"onnxscope profile model.onnx", "onnxscope profile bert.onnx --dim seq=128 --threads 4 -o report.html",
       "onnxscope profile model.onnx --engine builtin --counters", "onnxscope profile report.json --by block",
       "onnxscope profile model.onnx --provider cuda --python ~/gpu/bin/python"},
      {reading({"MODEL", "", "An ONNX file, or a saved report to show again",
                [&](const std::string& text) { given.model = text; }})},
      [arguments] { return run_profile(*arguments); }};
  add_input_options(command, given.options.inputs);
  add_data_option(command, given.options.data);
  add_run_options(command, given.options);
  add_timeout_option(command, given.options.timeout_s);
  add_onnxruntime_options(command, given.options.onnxruntime);
  add_openvino_option(command, given.options.engine_options);
  given.saved.watch_options(command);
  add_grouping_options(command, given.output);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
