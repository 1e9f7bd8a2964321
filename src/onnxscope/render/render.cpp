#include "onnxscope/render/render.h"

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

using Renderer = std::string (*)(const Report&, const ViewOptions&);

Renderer renderer_for(const Path& path) {
  const std::string extension = lowercase(path.extension().native());
  if (extension == ".json") return [](const Report& report, const ViewOptions&) { return render_json(report); };
  if (extension == ".csv") return [](const Report& report, const ViewOptions&) { return render_csv(report); };
  if (extension == ".html") return [](const Report& report, const ViewOptions&) { return render_html(report); };
  if (extension == ".md") return render_markdown;
  fail("{}: a report's name must end in .json, .csv, .md or .html", path.native());
}

}  // namespace

void check_report_path(const Path& path) {
  renderer_for(path);
  std::error_code ignored;
  const Path folder = path.parent_path();
  require(folder.empty() || is_directory(folder, ignored), "{}: there is no folder {}", path.native(), folder.native());
}

void save_report(const Report& report, const Path& path, const ViewOptions& view) {
  write_file(path, renderer_for(path)(report, view));
}

}  // namespace onnxscope
