#include "onnxscope/commands/any_report.h"

#include <string_view>

#include "onnxscope/base/encoding.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/trace.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/engines/onnxruntime/trace/trace_text.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

// JSON or gzip: no model starts like either.
bool may_be_trace(std::string_view contents) {
  const std::string_view text = skip_over(contents);
  return is_gzip(contents) || text.starts_with('[') || text.starts_with('{');
}

}  // namespace

Report report_of_file(const Path& path, const InputOptions& inputs) {
  std::error_code ignored;
  if (is_directory(path, ignored)) return trace_report(read_trace(path));
  Report report;
  naming_file(path, [&] {
    const Bytes contents = as_utf8(map_file(path));
    if (looks_like_report(contents.text())) {
      report = parse_report(contents.text());
    } else if (may_be_trace(contents.text())) {
      report = trace_report(parse_trace(contents));
    } else {
      report = cost_report(analyze(open_graph(path), inputs), path);
    }
  });
  return report;
}

}  // namespace onnxscope
