#include "cli/output.h"

#include <algorithm>

#include "cli/console.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/terminal.h"
#include "onnxscope/base/text.h"
#include "onnxscope/render/netron.h"
#include "onnxscope/report/groups.h"
#include "onnxscope/report/json.h"

namespace onnxscope::cli {

void add_output_options(Command& command, Output& output) {
  command.options.insert(
      command.options.end(),
      {{"--top", "N", "Rows of a table; 0 shows all",
        [&](const std::string& text) { output.view.top = parse_integer(text); }},
       {"--format", "FORMAT", "Of standard output: table, json, csv or markdown",
        [&](const std::string& text) {
          output.format =
              one_of(lowercase(text) == "md" ? "markdown" : lowercase(text), {"table", "json", "csv", "markdown"});
        }},
       writing({"-o,--output", "FILE", "Also write a .json, .csv, .md or .html file; may be repeated",
                [&](const std::string& text) {
                  if (!is_standard_stream(text)) check_report_path(output.files.emplace_back(text));
                },
                true})});
}

void add_grouping_options(Command& command, Output& output) {
  command.options.insert(
      command.options.end(),
      {{"--by", "KEY",
        "Group by node, op, module, block (repeated modules summed), class, shape or, where kernels ran, provider",
        [&](const std::string& text) {
          output.by = one_of(text, {"node", "op", "module", "block", "class", "shape", "provider"});
        }},
       {"--depth", "N", "With --by module, block or class, how many levels of a module's path to keep",
        [&](const std::string& text) {
          output.depth = static_cast<int>(std::min<int64_t>(parse_integer(text, 1), 1000));
        }}});
  command.options.push_back(writing({"--netron", "FILE", "Write each node's figures, to drop onto the model in Netron",
                                     [&](const std::string& text) { output.netron_file = text; }}));
}

void emit(Report& report, const Output& output, std::initializer_list<Path> others) {
  if (output.by != "node") report.groups = group_rows(report, output.by, output.depth);
  for (const Path& file : output.files) save_report(report, file, output.view);
  if (!output.netron_file.empty()) write_file(output.netron_file, render_netron(report));
  const bool is_taken = is_standard_stream(output.netron_file) || std::ranges::any_of(others, is_standard_stream);
  if (!is_taken)
    write_standard_output(output.format == "json"       ? render_json(report)
                          : output.format == "csv"      ? render_csv(report)
                          : output.format == "markdown" ? render_markdown(report, output.view)
                                                        : render_terminal(report, output.view, terminal_options()));
  for (const Warning& warning : report.warnings) print_warning(warning.message);
}

}  // namespace onnxscope::cli
