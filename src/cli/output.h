#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "onnxscope/render/render.h"

namespace onnxscope::cli {

// Where a report goes, and in what form.
struct Output {
  std::string format = "table";
  std::vector<Path> files;
  Path netron_file;
  ViewOptions view;
  std::string by = "node";
  int depth = 0;
};

// --format, -o and --top.
void add_output_options(Command& command, Output& output);
// --by, --depth and --netron: for a report that has nodes or kernels.
void add_grouping_options(Command& command, Output& output);

// Groups the report as asked, writes the files, then prints it and its warnings. It is not printed where another of the
// command's outputs is standard output.
void emit(Report& report, const Output& output, std::initializer_list<Path> others = {});

}  // namespace onnxscope::cli
