#include <fmt/format.h>
#include <fmt/ranges.h>

#include "onnxscope/render/render.h"
#include "onnxscope/render/views.h"
#include "onnxscope/report/rows.h"

namespace onnxscope {
namespace {

std::string_view main_list(const Report& report) {
  if (report.command == "inspect") return "weights";
  if (report.command == "check") return "problems";
  if (report.decoder) return "generation";
  if (report.rewriting) return "rewrites";
  if (report.comparison) return report.layers ? "tensors" : "candidates";
  if (report.diff) return report.diff->kernels.empty() ? "diff.totals" : "diff.kernels";
  if (report.sweep) return "sweep.points";
  if (!report.groups.empty()) return "groups";
  return report.latency ? "kernels" : report.totals ? "nodes" : "machine.peaks";
}

// An apostrophe keeps a spreadsheet from taking a name for a formula.
std::string csv_cell(const std::string& text) {
  std::string cell = printable(text);
  const size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(cell[first]) != std::string_view::npos)
    cell.insert(0, "'");
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  for (size_t at = 0; (at = cell.find('"', at)) != std::string::npos; at += 2) cell.insert(at, 1, '"');
  return '"' + cell + '"';
}

std::string csv_cell(const Report::Extents& shape) { return shape ? csv_cell(shape_text(shape)) : ""; }

std::string csv_cell(const std::vector<std::string>& words) { return csv_cell(fmt::to_string(fmt::join(words, " "))); }

template <class T>
std::string csv_cell(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? csv_cell(*value) : "";
  } else if constexpr (requires { value.begin(); }) {
    return fmt::format("{}", fmt::join(value, " "));
  } else {
    return fmt::format("{}", value);
  }
}

std::string shapes_cell(const std::vector<Report::Value>& values) {
  std::string shapes;
  for (const Report::Value& value : values) shapes += (shapes.empty() ? "" : " ") + shape_text(value.shape);
  return csv_cell(shapes);
}

}  // namespace

std::string render_csv(const Report& report) {
  const std::string_view list = main_list(report);
  std::string out;
  size_t row = 0;
  for_each_row(report, list, [&](const std::vector<Cell>& cells) {
    if (row == 0) {
      for (const Cell& cell : cells) (out += cell.column) += &cell != &cells.back() ? "," : "";
      out += list == "nodes" ? ",input_shapes,output_shapes\n" : "\n";
    }
    for (const Cell& cell : cells) {
      out += std::visit([](const auto* value) { return csv_cell(*value); }, cell.slot);
      if (&cell != &cells.back()) out += ',';
    }
    if (list == "nodes")
      out += fmt::format(",{},{}", shapes_cell(report.nodes[row].inputs), shapes_cell(report.nodes[row].outputs));
    out += '\n';
    ++row;
  });
  return out;
}

}  // namespace onnxscope
