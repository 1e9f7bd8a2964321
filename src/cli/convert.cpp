#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/saving_options.h"
#include "onnxscope/commands/text_loss.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/save.h"

namespace onnxscope::cli {
namespace {

struct ConvertArguments {
  Path input, output;
  LoadOptions loading{.no_copy = true};
  SaveOptions saving{.convert_typed_data = true};
};

ExitStatus run_convert(const ConvertArguments& arguments) {
  SaveOptions options = arguments.saving;
  spare_the_terminal(arguments.output, options);
  check_save_path(arguments.output, options);

  const auto model = load_model(arguments.input, arguments.loading);
  options.sources = files_of_model(*model, arguments.input);
  if (const auto loss = saves_as_text(arguments.output, options) ? describe_loss_in_text(*model) : std::nullopt)
    print_warning(*loss);
  ProgressLine line;
  save_model(*model, arguments.output, with_progress(options, line));
  return kDone;
}

}  // namespace

Command convert_command() {
  const auto arguments = std::make_shared<ConvertArguments>();
  ConvertArguments& given = *arguments;
  Command command{
      "convert",
      "Between binary, text and JSON, and between one file and external data",
      {"onnxscope convert model.onnx model.onnxtxt",
       "onnxscope convert model.onnx out/model.onnx --external-data --alignment 4096 --shard-size 1GiB",
       "onnxscope convert out/model.onnx whole.onnx", "onnxscope convert model.onnx - --text"},
      {{"IN", "", "An ONNX file, or - for standard input", [&](const std::string& text) { given.input = text; }},
       {"OUT", "",
        "Binary, unless it ends in .onnxtxt, .json or .textproto. It may be IN itself, or - for standard output",
        [&](const std::string& text) { given.output = text; }},
       {"--text", "", "Write text, whatever OUT is called",
        [&](const std::string&) { given.saving.format = ModelFormat::kText; }},
       {"--weights", "FILE", "IN's weights file, where that has moved",
        [&](const std::string& text) { given.loading.location = text; }}},
      [arguments] { return run_convert(*arguments); }};
  add_layout_options(command, given.saving);
  return command;
}

}  // namespace onnxscope::cli
