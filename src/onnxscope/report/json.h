#pragma once

#include <string>
#include <string_view>

#include "onnxscope/base/file.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

std::string render_json(const Report& report);
// An object with that one section, or an empty one where the report lacks it.
std::string render_json_section(const Report& report, std::string_view section);

// Fields that it does not know are passed over, and missing ones keep their defaults.
Report parse_report(std::string_view json);
Report load_report(const Path& path);
// Whether a file's contents say that they are a report.
bool looks_like_report(std::string_view contents);

}  // namespace onnxscope
