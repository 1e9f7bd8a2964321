#pragma once

#include <optional>

#include "onnxscope/base/bytes.h"
#include "onnxscope/report/report.h"

// A saved report in place of what a command would read. Each of these gives nothing where `contents` are no report, and
// throws for a report without the figures that it asks for. Groups are left to the caller, as after a run.
namespace onnxscope {

// The model's costs, also from the report of a run.
std::optional<Report> saved_costs(const Bytes& contents);

std::optional<Report> saved_times(const Bytes& contents);

std::optional<Report> saved_generation(const Bytes& contents);

std::optional<Report> saved_tuning(const Bytes& contents);

}  // namespace onnxscope
