#include "cli/saving_options.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/error.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/terminal.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope::cli {
namespace {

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

}  // namespace

void add_layout_options(Command& command, SaveOptions& given) {
  using Text = const std::string&;
  const auto external = [&given]() -> SaveOptions& {
    given.external_data = true;
    return given;
  };
  command.options.insert(
      command.options.end(),
      {{"--external-data", "", "Put the weights in OUT.data. The next six options imply this",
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

bool saves_as_text(const Path& path, const SaveOptions& options) {
  return options.format.value_or(model_format_of(path)) == ModelFormat::kText;
}

void spare_the_terminal(const Path& path, const SaveOptions& options) {
  const bool to_terminal = is_standard_stream(path) && is_terminal(StandardStream::kOutput);
  require(saves_as_text(path, options) || !to_terminal,
          "a binary model is not written to a terminal: redirect the output, or give --text");
}

SaveOptions with_progress(SaveOptions options, ProgressLine& line) {
  options.progress = [&line](int64_t written, int64_t total) {
    line.show(fmt::format("Writing: {}{}", bytes_text(written), total > 0 ? " of " + bytes_text(total) : ""));
  };
  return options;
}

}  // namespace onnxscope::cli
