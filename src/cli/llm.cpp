#include "onnxscope/commands/llm.h"

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/engine_options.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "cli/saved_input.h"
#include "onnxscope/commands/any_report.h"
#include "onnxscope/commands/outputs.h"
#include "onnxscope/commands/saved_report.h"
#include "onnxscope/machine/machine.h"

namespace onnxscope::cli {
namespace {

struct LlmArguments {
  Path model;
  LlmOptions options;
  SavedInput saved;
  Output output;
};

Report llm_with_progress(const Path& model, const Bytes& contents, LlmOptions options) {
  ProgressLine progress;
  options.progress = [&](std::string_view step) { progress.show(step); };
  return naming_file(model, [&] { return llm(graph_of_file(model, contents), model, options); });
}

ExitStatus run_llm(LlmArguments& arguments) {
  const Path model = decoder_file(arguments.model);
  const std::array inputs{model, model.parent_path() / "genai_config.json"};
  check_outputs(arguments.output.files, inputs);
  std::optional<Report> report = arguments.saved.read(model, saved_generation);
  if (!report) report = llm_with_progress(model, arguments.saved.contents(), arguments.options);
  emit(*report, arguments.output);
  return kDone;
}

void add_generation_options(Command& command, LlmOptions& given) {
  using Text = const std::string&;
  const auto take_contexts = [&](Text text) {
    for (const std::string_view length : words_between(text, ", ")) given.contexts.push_back(parse_integer(length, 1));
  };
  command.options.insert(
      command.options.end(),
      {{"--prompt", "N", "The prompt's length; by default 128",
        [&](Text text) { given.prompt = parse_integer(text, 1); }},
       {"--context", "N,N", "The cache's lengths at which to decode; by default the prompt's, and 2048", take_contexts,
        true},
       {"--tokens", "N", "The steps at each; by default 32", [&](Text text) { given.tokens = parse_integer(text, 1); }},
       {"--batch", "N", "Sequences at once; by default 1", [&](Text text) { given.batch = parse_integer(text, 1); }},
       {"--sweep", "batch=1,2,4", "Measure at each of these values of batch, or of threads",
        [&](Text text) { given.sweep = parse_sweep(text); }},
       {"--estimate", "", "Run nothing: give the limits, and say whether the model fits in memory",
        [&](Text) { given.estimate = true; }},
       reading({"--machine", "FILE", "Limits to judge by, in place of this machine's",
                [&](Text text) { given.machine = load_machine(text); }}),
       {"--engine", "onnxruntime|builtin", "By default onnxruntime, where it is installed",
        [&](Text text) {
          given.engine = one_of(text, {"onnxruntime", "builtin"});
        }},
       {"--threads", "N", "By default, one for each core",
        [&](Text text) { given.threads = std::min<int64_t>(parse_integer(text), INT_MAX); }}});
}

}  // namespace

Command llm_command() {
  const auto arguments = std::make_shared<LlmArguments>();
  LlmArguments& given = *arguments;
  Command command{
      "llm",
      "Run a language model: tokens a second, and what limits them",
      {"onnxscope llm smollm2/", "onnxscope llm model.onnx --context 128,1024,4096 -o report.html",
       "onnxscope llm model.onnx --value input_ids=@ids.npy --format json",
       "onnxscope llm model.onnx --sweep batch=1,4,16", "onnxscope llm model.onnx --estimate --machine phone.json"},
      {reading({"MODEL", "", "A decoder with a cache, a folder with one, or a saved report to show again",
                [&](const std::string& text) { given.model = text; }})},
      [arguments] { return run_llm(*arguments); }};
  add_generation_options(command, given.options);
  add_input_options(command, given.options.inputs);
  add_data_option(command, given.options.data);
  add_timeout_option(command, given.options.timeout_s);
  add_onnxruntime_options(command, given.options.onnxruntime);
  given.saved.watch_options(command);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
