#include "onnxscope/commands/rewrite.h"

#include <fmt/format.h>

#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/engine_options.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "cli/saving_options.h"
#include "onnxscope/base/text.h"
#include "onnxscope/commands/outputs.h"

namespace onnxscope::cli {
namespace {

struct RewriteArguments {
  Path source, target;
  RewriteFileOptions options{.saving = {.convert_typed_data = true}};
  InputOptions inputs;
  bool checks = false;
  RewriteCheckOptions check;
  Output output;
};

// An option that only a check has a use for asks for one.
RewriteFileOptions options_from(const RewriteArguments& given) {
  RewriteFileOptions options = given.options;
  options.rewriting.dims = given.inputs.dims;
  options.rewriting.shapes = given.inputs.shapes;
  RewriteCheckOptions check = given.check;
  check.values = given.inputs.values;
  if (given.checks || check.tolerance || !check.data.empty() || !check.engine.empty()) options.check = check;
  require(options.check || check.values.empty(),
          "--value gives an input for --check, and changes nothing in the model");
  return options;
}

Report rewrite_with_progress(const RewriteArguments& given) {
  ProgressLine line;
  RewriteFileOptions options = options_from(given);
  options.saving = with_progress(options.saving, line);
  options.progress = [&](std::string_view step) { line.show(step); };
  return rewrite_file(given.source, given.target, options);
}

ExitStatus run_rewrite(const RewriteArguments& given) {
  spare_the_terminal(given.target, given.options.saving);
  std::vector<Path> written = given.output.files;
  written.push_back(given.target);
  check_outputs(written, {});
  Report report = rewrite_with_progress(given);
  emit(report, given.output, {given.target});
  if (report.rewriting->saved) return kDone;
  print_error(fmt::format("{} was not written: {}", given.target.native(), report.rewriting->check->objection));
  return kThresholdCrossed;
}

void add_editing_options(Command& command, RewriteOptions& given) {
  using Text = const std::string&;
  const auto names_into = [](std::vector<std::string>& names, std::string_view separators) {
    return [&names, separators](Text text) {
      const std::vector<std::string_view> words = words_between(text, separators);
      require(!words.empty(), "expected a name, or several with commas between them");
      names.insert(names.end(), words.begin(), words.end());
    };
  };
  const auto take_passes = [&](Text text) {
    if (!given.passes) given.passes.emplace();
    for (const std::string_view name : words_between(text, ", ")) {
      if (name != "none") given.passes->emplace_back(name);
    }
  };
  const std::vector<std::string> passes = pass_names();
  command.options.insert(
      command.options.end(),
      {{"--passes", "NAME,NAME", "Run only these, or none. By default all: " + list_of(passes, passes.size()),
        take_passes, true},
       {"--skip", "NAME,NAME", "Leave these passes out", names_into(given.skip, ", "), true},
       {"--inputs", "TENSOR,TENSOR", "Cut out the part from these tensors on", names_into(given.inputs, ","), true},
       {"--outputs", "TENSOR,TENSOR", "Cut out the part up to these", names_into(given.outputs, ","), true},
       {"--expose", "TENSOR,TENSOR", "Add these to the outputs", names_into(given.expose, ","), true},
       {"--inline", "", "Replace calls of local functions by their bodies",
        [&](Text) { given.inline_functions = true; }}});
}

void add_check_options(Command& command, RewriteArguments& given) {
  using Text = const std::string&;
  command.options.insert(
      command.options.end(),
      {{"--check", "", "Run both models, and write OUT only if they agree. The three options below imply this",
        [&](Text) { given.checks = true; }},
       {"--tolerance", "ERROR", "The largest relative error: by default 0.0001, or 1% with float16 or quantisation",
        [&](Text text) { given.check.tolerance = parse_fraction(text); }},
       reading({"--data", "PATH", "Real inputs: an .npz file, or a folder of them or of test_data_set_N",
                [&](Text text) { given.check.data = load_samples(text); }}),
       {"--engine", "NAME", "The engine that runs them; by default the first that is installed",
        [&](Text text) { given.check.engine = lowercase(text); }}});
  add_timeout_option(command, given.check.timeout_s);
  add_onnxruntime_options(command, given.check.onnxruntime);
}

}  // namespace

Command rewrite_command() {
  const auto arguments = std::make_shared<RewriteArguments>();
  RewriteArguments& given = *arguments;
  Command command{"rewrite",
                  "Simplify a model, fix its sizes, inline its functions, or cut a part out",
                  {"onnxscope rewrite model.onnx simple.onnx --check",
                   "onnxscope rewrite model.onnx fixed.onnx --dim batch=1,seq=128",
                   "onnxscope rewrite model.onnx part.onnx --inputs embeddings --outputs layer3_out --passes none"},
                  {reading({"IN", "", "An ONNX file, or - for standard input",
                            [&](const std::string& text) { given.source = text; }}),
                   {"OUT", "", "Text if it ends in .onnxtxt. It may be IN itself, or - for standard output",
                    [&](const std::string& text) { given.target = text; }}},
                  [arguments] { return run_rewrite(*arguments); }};
  add_editing_options(command, given.options.rewriting);
  add_input_options(command, given.inputs);
  add_check_options(command, given);
  command.options.push_back({"--text", "", "Write text, whatever OUT is called",
                             [&](const std::string&) { given.options.saving.format = ModelFormat::kText; }});
  command.options.push_back({"--weights", "FILE", "IN's weights file, where that has moved",
                             [&](const std::string& text) { given.options.weights = text; }});
  add_layout_options(command, given.options.saving);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
