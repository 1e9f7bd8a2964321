#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>

#include "onnxscope/render/render.h"
#include "onnxscope/report/folded_values.h"
#include "onnxscope/report/groups.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

// The files of html/, which CMakeLists.txt embeds.
constexpr std::string_view kPageStyle =
#include "embedded/style.css.inc"
    ;

constexpr std::string_view kPageScripts[] = {
#include "embedded/elements.js.inc"
    ,
#include "embedded/items.js.inc"
    ,
#include "embedded/chart.js.inc"
    ,
#include "embedded/treemap.js.inc"
    ,
#include "embedded/roofline.js.inc"
    ,
#include "embedded/timeline.js.inc"
    ,
#include "embedded/table.js.inc"
    ,
#include "embedded/groups.js.inc"
    ,
#include "embedded/details.js.inc"
    ,
#include "embedded/sections.js.inc"
    ,
#include "embedded/compare.js.inc"
    ,
#include "embedded/check.js.inc"
    ,
#include "embedded/rewrite.js.inc"
    ,
#include "embedded/layers.js.inc"
    ,
#include "embedded/tune.js.inc"
    ,
#include "embedded/generation.js.inc"
    ,
#include "embedded/main.js.inc"
};

// The policy forbids the page to load anything.
constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>onnxscope</title>
)";

// What the page shows beside the report's own rows: the sums by module, and inputs and outputs with series folded.
Report digest_of(const Report& report) {
  Report digest;
  if (report.model) {
    digest.model =
        Report::Model{.inputs = folded_values(report.model->inputs), .outputs = folded_values(report.model->outputs)};
  }
  for (const std::string_view by : {"block", "module", "class"})
    std::ranges::move(group_rows(report, by), std::back_inserter(digest.groups));
  return digest;
}

void append_as_data(std::string& page, std::string_view id, const Report& report) {
  page.append(R"(<script type="application/json" id=")").append(id).append("\">\n");
  // In JSON a '<' stands only inside a string, where it could otherwise end the element.
  for (const char character : render_json(report)) character == '<' ? page += "\\u003c" : page += character;
  page += "</script>\n";
}

}  // namespace

std::string render_html(const Report& report) {
  std::string page(kPageHead);
  page.append("<style>\n").append(kPageStyle).append("</style>\n<body>\n");
  page += "<noscript>This report needs JavaScript.</noscript>\n";
  append_as_data(page, "report", report);
  append_as_data(page, "digest", digest_of(report));
  page += "<script type=\"module\">\n";
  for (const std::string_view script : kPageScripts) page.append(script).append("\n");
  return page + "</script>\n";
}

}  // namespace onnxscope
