#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "cli/console.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/text_printer.h"

namespace onnxscope::cli {
namespace {

struct ConvertArguments {
  Path input, output;
  LoadOptions loading{.no_copy = true};
  SaveOptions saving{.convert_typed_data = true};
};

// "4096", "64KiB", "2GB"
int64_t parse_byte_size(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = lowercase(text.substr(digits));
  int64_t binary = 1, decimal = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (digits > 0 && (unit == prefix || unit == prefix + "ib"))
      return checked_mul(parse_integer(text.substr(0, digits)), binary);
    if (digits > 0 && unit == prefix + "b") return checked_mul(parse_integer(text.substr(0, digits)), decimal);
    binary *= 1024;
    decimal *= 1000;
  }
  fail("expected a size such as 4096, 500MB or 2GiB, not '{}'", text);
}

void warn_of_lost_fields(const ModelProto& model) {
  const auto lost = fields_lost_in_text(model);
  if (!lost.empty())
    print_warning("the text syntax cannot hold, and so leaves out: " + list_of(std::vector(lost.begin(), lost.end())));
}

ExitStatus run_convert(const ConvertArguments& arguments) {
  const auto model = load_model(arguments.input, arguments.loading);
  if (model_format_of(arguments.output) == ModelFormat::kText) warn_of_lost_fields(*model);
  ProgressLine line;
  SaveOptions options = arguments.saving;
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
  Command command{"convert",
                  "Between binary and text, and between one file and external data",
                  {"onnxscope convert model.onnx model.onnxtxt",
                   "onnxscope convert model.onnx out/model.onnx --external-data --alignment 4096 --shard-size 1GiB",
                   "onnxscope convert out/model.onnx whole.onnx"},
                  {{"IN", "", "An ONNX file", [&](const std::string& text) { given.input = text; }},
                   {"OUT", "", "Text if it ends in .onnxtxt. It may be IN itself",
                    [&](const std::string& text) { given.output = text; }},
                   {"--weights", "FILE", "IN's weights file, where that has moved",
                    [&](const std::string& text) { given.loading.location = text; }}},
                  [arguments] { return run_convert(*arguments); }};
  add_layout_options(command, given.saving);
  return command;
}

}  // namespace onnxscope::cli
