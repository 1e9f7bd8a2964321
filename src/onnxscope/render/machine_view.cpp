#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {

void add_machine_view(Document& document, const Report::Machine& machine) {
  using Kind = Document::Column::Kind;
  const auto rate = [](Report::Measure value, std::string_view unit) {
    return known_text(value, [&](double known) { return fmt::format("{} {}", number_text(known), unit); });
  };
  const std::string all_threads = machine.threads == 1 ? "all threads" : counted(machine.threads, "thread");
  Document::Section summary{.lines = {{"Machine", machine.name}}};
  if (!machine.instruction_set.empty()) summary.lines.push_back({"Instructions", machine.instruction_set});

  Document::Section peaks{.columns = {{"arithmetic", Kind::kText}, {"1 thread"}, {all_threads}}};
  const bool names_instructions =
      std::ranges::count(machine.peaks, "", &Report::Machine::Peak::instruction) < std::ssize(machine.peaks);
  if (names_instructions) peaks.columns.push_back({"measured with", Kind::kText});
  for (const Report::Machine::Peak& peak : machine.peaks) {
    const std::string_view unit = peak.dtype.find("int") == std::string::npos ? "GFLOP/s" : "GOP/s";
    peaks.rows.push_back({peak.dtype, rate(peak.gflops_one_thread, unit), rate(peak.gflops, unit)});
    if (names_instructions) peaks.rows.back().push_back(peak.instruction);
    if (!peak.unknown_reason.empty())
      peaks.notes.push_back(fmt::format("The peak of {} is unknown: {}.", peak.dtype, peak.unknown_reason));
  }
  Document::Section bandwidths{.columns = {{"reading from", Kind::kText}, {"size"}, {"1 thread"}, {all_threads}}};
  for (const Report::Machine::Bandwidth& level : machine.bandwidths) {
    bandwidths.rows.push_back({level.level, level.bytes ? bytes_text(*level.bytes) : "",
                               rate(level.gbps_one_thread, "GB/s"), rate(level.gbps, "GB/s")});
  }
  document.sections.insert(document.sections.end(), {summary, peaks, bandwidths});
  if (machine.curve.empty()) return;

  Document::Section curve{
      .columns = {{"going over"}, {"reading, 1 thread"}, {all_threads}, {"copying, 1 thread"}, {all_threads}},
      .notes = {"A copy counts the bytes that it reads and those that it writes."}};
  for (const Report::Machine::CurvePoint& point : machine.curve) {
    curve.rows.push_back({bytes_text(point.bytes), rate(point.read_gbps_one_thread, "GB/s"),
                          rate(point.read_gbps, "GB/s"), rate(point.copy_gbps_one_thread, "GB/s"),
                          rate(point.copy_gbps, "GB/s")});
  }
  document.sections.push_back(curve);
}

}  // namespace onnxscope
