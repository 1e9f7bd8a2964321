#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "cli/console.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/terminal.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/text_printer.h"

namespace onnxscope::cli {
namespace {

struct ConvertArguments {
  Path input, output;
  LoadOptions loading{.no_copy = true};
  SaveOptions saving{.convert_typed_data = true};
};

// "4096", "64KiB", "1.5GB", "2 GiB"
int64_t parse_byte_size(const std::string& text) {
  const std::string_view digits = std::string_view(text).substr(std::min(text.find_first_not_of(' '), text.size()));
  const auto [count, length] = scan_number<double>(digits);
  std::string unit = lowercase(digits.substr(length));
  std::erase(unit, ' ');
  double binary = 1, decimal = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool is_decimal = unit == prefix + "b";
    if (count >= 0 && (is_decimal || unit == prefix || unit == prefix + "ib")) {
      const double bytes = *count * (is_decimal ? decimal : binary);
      // A fraction without a unit is more likely a forgotten unit, or a separator of thousands.
      const bool is_whole =
          prefix.empty() ? text.find('.') == std::string::npos && bytes == std::floor(bytes) : bytes == 0 || bytes >= 1;
      if (is_whole && bytes < 0x1p63) return std::llround(bytes);
    }
    binary *= 1024;
    decimal *= 1000;
  }
  fail("expected a size such as 4096, 500MB, 1.5GB or 2GiB, not '{}'", text);
}

void warn_of_lost_fields(const ModelProto& model) {
  const auto lost = fields_lost_in_text(model);
  if (!lost.empty())
    print_warning("the text syntax cannot hold, and so leaves out: " + list_of(std::vector(lost.begin(), lost.end())));
}

ExitStatus run_convert(const ConvertArguments& arguments) {
  SaveOptions options = arguments.saving;
  const bool as_text = options.format.value_or(model_format_of(arguments.output)) == ModelFormat::kText;
  const bool to_terminal = is_standard_stream(arguments.output) && is_terminal(StandardStream::kOutput);
  require(as_text || !to_terminal, "a binary model is not written to a terminal: redirect the output, or give --text");
  check_save_path(arguments.output, options);

  const auto model = load_model(arguments.input, arguments.loading);
  options.sources = files_of_model(*model, arguments.input);
  if (as_text) warn_of_lost_fields(*model);
  ProgressLine line;
  options.progress = [&](int64_t written, int64_t total) {
    line.show(fmt::format("Writing: {}{}", bytes_text(written), total > 0 ? " of " + bytes_text(total) : ""));
  };
  save_model(*model, arguments.output, options);
  return kDone;
}

void add_layout_options(Command& command, SaveOptions& given) {
  using Text = const std::string&;
  const auto external = [&given]() -> SaveOptions& {
    given.external_data = true;
    return given;
  };
  command.options.insert(
      command.options.end(),
      {{"--external-data", "", "Put the weights in OUT.data. The six options below imply this",
        [=](Text) { external(); }},
       {"--location", "FILE", "That file's name", [=](Text text) { external().location = text; }},
       {"--size-threshold", "SIZE", "Smaller tensors stay in the model (1024)",
        [=](Text text) { external().size_threshold = parse_byte_size(text); }},
       {"--alignment", "SIZE", "Start each tensor at a multiple of this",
        [=](Text text) { external().alignment = parse_byte_size(text); }},
       {"--shard-size,--max-external-file-size", "SIZE", "Go on in a new file past this size",
        [=](Text text) { external().max_external_file_size = parse_byte_size(text); }},
       {"--file-per-tensor", "", "One file for each tensor", [=](Text) { external().all_tensors_to_one_file = false; }},
       {"--convert-attribute", "", "Move the tensors of Constant nodes too",
        [=](Text) { external().convert_attribute = true; }},
       {"--allow-large", "", "Write one file of 2 GiB or more, which other tools refuse",
        [&](Text) { given.allow_large = true; }},
       {"--durable", "", "Wait until the files are on the disk", [&](Text) { given.durable = true; }}});
}

}  // namespace

Command convert_command() {
  const auto arguments = std::make_shared<ConvertArguments>();
  ConvertArguments& given = *arguments;
  Command command{
      "convert",
      "Between binary and text, and between one file and external data",
      {"onnxscope convert model.onnx model.onnxtxt",
       "onnxscope convert model.onnx out/model.onnx --external-data --alignment 4096 --shard-size 1GiB",
       "onnxscope convert out/model.onnx whole.onnx", "onnxscope convert model.onnx - --text"},
      {{"IN", "", "An ONNX file, or - for standard input", [&](const std::string& text) { given.input = text; }},
       {"OUT", "", "Text if it ends in .onnxtxt. It may be IN itself, or - for standard output",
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
