#include <fmt/format.h>

#include "onnxscope/render/render.h"

namespace onnxscope {
namespace {

std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '<' || c == '>' || c == '&') {
      escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    } else {
      if (std::string_view("\\`*_[]|~$#@!").find(c) != std::string_view::npos) escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

std::string markdown_table(const Document::Section& table) {
  std::string text = "|";
  std::string rule = "|";
  for (const Document::Column& column : table.columns) {
    text += fmt::format(" {} |", markdown_text(column.title));
    rule += column.kind == Document::Column::Kind::kNumber ? " ---: |" : " --- |";
  }
  text += '\n' + rule + '\n';
  for (const std::vector<std::string>& row : table.rows) {
    for (const std::string& cell : row) text += fmt::format("| {} ", markdown_text(cell));
    text += "|\n";
  }
  return text;
}

}  // namespace

std::string render_markdown(const Report& report, const ViewOptions& view) {
  Document document = document_of(report, view);
  Document::Section& warnings = document.sections.emplace_back(Document::Section{.heading = "Warnings"});
  for (const Warning& warning : report.warnings) warnings.lines.push_back({warning.kind, warning.message});

  std::string out;
  const auto add_block = [&](const std::string& block) { out += (out.empty() ? "" : "\n") + block; };
  for (const Document::Section& section : document.sections) {
    if (section.empty()) continue;
    if (!section.heading.empty()) add_block(fmt::format("### {}\n", markdown_text(section.heading)));
    std::string list;
    for (const auto& [label, text, is_command] : section.lines) {
      list += is_command      ? fmt::format("\n      {}\n\n", printable(text))
              : label.empty() ? fmt::format("  {}\n", markdown_text(text))
                              : fmt::format("- **{}** {}\n", markdown_text(label), markdown_text(text));
    }
    if (!list.empty()) add_block(list);
    if (!section.rows.empty()) add_block(markdown_table(section));
    for (const std::string& note : section.notes) add_block(markdown_text(note) + '\n');
    std::string code;  // indented, since a fence could be closed from inside
    for (const std::string& line : section.code) code += fmt::format("    {}\n", printable(line));
    if (!code.empty()) add_block(code);
  }
  return out;
}

}  // namespace onnxscope
