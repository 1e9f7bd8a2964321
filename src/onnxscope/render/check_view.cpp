#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {

// Messages are sentences, so they go in lines that wrap rather than in a table that would shorten them.
void add_check_view(Document& document, const Report& report, const ViewOptions& options) {
  const size_t count = report.problems.size();
  document.sections.push_back(
      {.lines = {{"Model", model_text(report)},
                 {"Result", count == 0 ? "no problems" : counted(std::ssize(report.problems), "problem")}}});
  Document::Section list;
  const ViewOptions all_by_default{.top = options.top.value_or(0)};
  for (const size_t i : heaviest_rows(list, count, all_by_default, [](size_t) { return std::pair(0., 0.); })) {
    const Report::Problem& problem = report.problems[i];
    list.lines.push_back(
        {problem.kind, problem.place.empty() ? problem.message : problem.place + ": " + problem.message});
  }
  document.sections.push_back(std::move(list));
}

}  // namespace onnxscope
