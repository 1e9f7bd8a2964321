#include <fmt/format.h>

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
  for (const Report::Machine::Peak& peak : machine.peaks) {
    const std::string_view unit = peak.dtype.find("int") == std::string::npos ? "GFLOP/s" : "GOP/s";
    peaks.rows.push_back({peak.dtype, rate(peak.gflops_one_thread, unit), rate(peak.gflops, unit)});
  }
  Document::Section bandwidths{.columns = {{"reading from", Kind::kText}, {"size"}, {"1 thread"}, {all_threads}}};
  for (const Report::Machine::Bandwidth& level : machine.bandwidths) {
    bandwidths.rows.push_back({level.level, level.bytes ? bytes_text(*level.bytes) : "",
                               rate(level.gbps_one_thread, "GB/s"), rate(level.gbps, "GB/s")});
  }
  document.sections.insert(document.sections.end(), {summary, peaks, bandwidths});
}

}  // namespace onnxscope
