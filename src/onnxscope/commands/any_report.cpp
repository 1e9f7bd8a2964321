#include "onnxscope/commands/any_report.h"

#include <string_view>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/trace.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/engines/onnxruntime/trace/trace_text.h"
#include "onnxscope/format/json_form.h"
#include "onnxscope/format/load.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

// JSON or gzip: no binary model starts like either.
bool may_be_trace(std::string_view contents) {
  const std::string_view text = skip_over(contents);
  return is_gzip(contents) || text.starts_with('[') || text.starts_with('{');
}

}  // namespace

std::shared_ptr<const Graph> graph_of_file(const Path& path, const Bytes& contents) {
  std::error_code missing;
  if (stamp_of(file_behind(path)) || is_directory(path, missing)) return open_graph(path);
  return naming_file(path, [&] {
    return std::make_shared<const Graph>(
        load_model(contents, path, {.no_copy = true, .external_data = ExternalData::kLoadIfPresent}));
  });
}

Report report_of_file(const Path& path, const InputOptions& inputs) {
  std::error_code ignored;
  if (is_directory(path, ignored)) return trace_report(read_trace(path));
  Report report;
  naming_file(path, [&] {
    const Bytes stored = map_file(path), contents = as_utf8(stored);
    if (looks_like_report(contents.text())) {
      report = parse_report(contents.text());
    } else if (may_be_trace(contents.text()) && !looks_like_json_model(contents.text())) {
      report = trace_report(parse_trace(contents));
    } else {
      report = cost_report(analyze(graph_of_file(path, stored), inputs), path);
    }
  });
  return report;
}

}  // namespace onnxscope
