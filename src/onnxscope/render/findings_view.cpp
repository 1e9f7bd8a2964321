#include <fmt/format.h>

#include <utility>

#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {

void add_findings_view(Document& document, const Report& report) {
  if (report.findings.empty()) return;
  Document::Section section{.heading = "Findings"};
  for (const Report::Finding& finding : report.findings) {
    const std::string label = finding.saving_us ? fmt::format("Save {}", time_text(*finding.saving_us)) : "Note";
    section.lines.push_back({label, fmt::format("{}. {}.", finding.message, finding.remedy)});
  }
  document.sections.push_back(std::move(section));
}

}  // namespace onnxscope
