#include <fmt/format.h>

#include <utility>

#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"
#include "onnxscope/report/finding_text.h"

namespace onnxscope {

void add_findings_view(Document& document, const Report& report) {
  if (report.findings.empty()) return;
  Document::Section section{.heading = "Findings"};
  for (const Report::Finding& finding : report.findings) {
    const std::string label = finding.saving_us ? fmt::format("Save up to {}", time_text(*finding.saving_us)) : "Note";
    const size_t test = finding.remedy.find(kBeforeTest);
    section.lines.push_back({label, fmt::format("{}. {}.", finding.message, finding.remedy.substr(0, test))});
    if (test != std::string::npos)
      section.lines.push_back({.text = finding.remedy.substr(test + kBeforeTest.size()), .is_command = true});
  }
  document.sections.push_back(std::move(section));
}

}  // namespace onnxscope
