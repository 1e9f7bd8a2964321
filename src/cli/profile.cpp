#include "onnxscope/commands/profile.h"

#include <algorithm>
#include <climits>
#include <map>
#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "onnxscope/base/error.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/machine/machine.h"

namespace onnxscope::cli {
namespace {

struct ProfileArguments {
  Path model;
  ProfileOptions options;
  Output output;
};

Report profile_with_progress(const Path& model, ProfileOptions options) {
  ProgressLine progress;
  options.progress = [&](std::string_view step) { progress.show(step); };
  Report report;
  naming_file(model, [&] { report = profile(open_graph(model), model, options); });
  return report;
}

ExitStatus run_profile(const ProfileArguments& arguments) {
  Report report = profile_with_progress(arguments.model, arguments.options);
  emit(report, arguments.output);
  return kDone;
}

SweepPlan parse_sweep(std::string_view text) {
  size_t separator = text.rfind('=');
  require(separator != std::string_view::npos && separator > 0, "expected something like threads=1,2,4, not '{}'",
          text);
  SweepPlan plan{std::string(text.substr(0, separator))};
  while (separator != std::string_view::npos) {
    text.remove_prefix(separator + 1);
    separator = text.find(',');
    plan.values.push_back(parse_integer(text.substr(0, separator), 1));
  }
  return plan;
}

void add_run_options(Command& command, ProfileOptions& given) {
  using Text = const std::string&;
  command.options.insert(
      command.options.end(),
      {{"--engine", "onnxruntime|builtin", "By default onnxruntime, where it is installed",
        [&](Text text) {
          given.engine = one_of(text, {"onnxruntime", "builtin"});
        }},
       {"--threads", "N", "By default, one for each core",
        [&](Text text) { given.threads = std::min<int64_t>(parse_integer(text), INT_MAX); }},
       {"--runs", "N", "Measured runs; by default enough for a steady median",
        [&](Text text) { given.runs = parse_integer(text, 1); }},
       {"--warmup", "N", "Runs that are left out before them", [&](Text text) { given.warmup = parse_integer(text); }},
       {"--sweep", "NAME=1,2,4", "Profile each of these values of threads, or of a dimension",
        [&](Text text) { given.sweep = parse_sweep(text); }},
       {"--machine", "FILE", "Limits to judge by, in place of this machine's",
        [&](Text text) { given.machine = load_machine(text); }},
       {"--timeout", "SECONDS", "Give up on an engine that takes longer to open the model, or for one run",
        [&](Text text) { given.timeout_s = parse_seconds(text); }},
       {"--counters", "", "Add the threads' and the processor's statistics", [&](Text) { given.counters = true; }},
       {"--perfetto", "FILE", "Save the timeline for ui.perfetto.dev", [&](Text text) { given.perfetto = text; }}});
}

void add_onnxruntime_options(Command& command, OnnxruntimeOptions& given) {
  using Text = const std::string&;
  const auto setting_in = [](std::map<std::string, std::string>& settings) {
    return [&settings](Text text) {
      const size_t equals = text.find('=');
      require(equals != std::string::npos && equals > 0, "expected KEY=VALUE, not '{}'", text);
      settings[text.substr(0, equals)] = text.substr(equals + 1);
    };
  };
  command.options.insert(
      command.options.end(),
      {{"--python", "PATH", "The Python that has onnxruntime", [&](Text text) { given.python = text; }},
       {"--provider", "NAME", "onnxruntime's execution provider, such as cuda",
        [&](Text text) { given.provider = text; }},
       {"--opt-level", "disable|basic|extended|all", "onnxruntime's graph optimisations",
        [&](Text text) { given.opt_level = text; }},
       {"--provider-option", "KEY=VALUE", "Passed on to the provider", setting_in(given.provider_options), true},
       {"--session-option", "KEY=VALUE", "Passed on to the session", setting_in(given.session_options), true},
       {"--custom-op-library", "FILE", "A library of operators for onnxruntime",
        [&](Text text) { given.custom_op_libraries.emplace_back(text); }, true},
       {"--save-trace", "FILE", "Keep onnxruntime's trace", [&](Text text) { given.save_trace = text; }},
       {"--save-optimized", "FILE", "Keep onnxruntime's optimised model",
        [&](Text text) { given.save_optimized = text; }}});
}

}  // namespace

Command profile_command() {
  const auto arguments = std::make_shared<ProfileArguments>();
  ProfileArguments& given = *arguments;
  Command command{
      "profile",
      "Run a model: where the time goes, and why",
      {"onnxscope profile model.onnx", "onnxscope profile bert.onnx --dim seq=128 --threads 4 -o report.html",
       "onnxscope profile model.onnx --engine builtin --counters",
       "onnxscope profile model.onnx --provider cuda --python ~/gpu/bin/python"},
      {{"MODEL", "", "An ONNX file", [&](const std::string& text) { given.model = text; }}},
      [arguments] { return run_profile(*arguments); }};
  add_input_options(command, given.options.inputs);
  add_run_options(command, given.options);
  add_onnxruntime_options(command, given.options.onnxruntime);
  add_grouping_options(command, given.output);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
