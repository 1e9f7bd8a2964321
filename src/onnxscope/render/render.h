#pragma once

#include <string>
#include <string_view>

#include "onnxscope/base/file.h"
#include "onnxscope/render/document.h"

namespace onnxscope {

struct TerminalOptions {
  int width = 0;  // 0 sets no limit
  bool colour = false;
};

std::string render_terminal(const Report& report, const ViewOptions& view = {}, const TerminalOptions& terminal = {});
std::string render_markdown(const Report& report, const ViewOptions& view = {});
// Every row of the report's main table.
std::string render_csv(const Report& report);
// One page that works offline. It holds the report's JSON, and the script that draws it.
std::string render_html(const Report& report);

// As the extension says: .json, .csv, .md or .html.
void save_report(const Report& report, const Path& path, const ViewOptions& view = {});
// Throws as save_report would for the name, so that a mistake is found before the work is done.
void check_report_path(const Path& path);

// With control characters and stray bytes spelled out, so that a name cannot steer the terminal.
std::string printable(std::string_view text);

}  // namespace onnxscope
