#include "onnxscope/commands/saved_report.h"

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/measure/disturbance.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

std::optional<Report> report_in(const Bytes& contents) {
  const Bytes text = as_utf8(contents);
  if (!looks_like_report(text.text())) return std::nullopt;
  Report report = parse_report(text.text());
  report.groups.clear();
  return report;
}

}  // namespace

std::optional<Report> saved_costs(const Bytes& contents) {
  std::optional<Report> saved = report_in(contents);
  if (!saved) return saved;
  require(saved->totals && saved->command != "inspect",
          "this saved report of `{}` holds no costs to show: give the model, or a report of `cost` or `profile`",
          saved->command);
  if (!saved->latency) return saved;
  std::erase_if(saved->warnings, [](const Warning& warning) { return warning.kind == kDisturbedMeasurement; });
  return Report{.command = "cost",
                .model = std::move(saved->model),
                .dimensions = std::move(saved->dimensions),
                .totals = std::move(saved->totals),
                .types = std::move(saved->types),
                .memory = std::move(saved->memory),
                .machine = std::move(saved->machine),
                .warnings = std::move(saved->warnings),
                .weights = std::move(saved->weights),
                .nodes = std::move(saved->nodes),
                .modules = std::move(saved->modules)};
}

std::optional<Report> saved_times(const Bytes& contents) {
  std::optional<Report> saved = report_in(contents);
  if (!saved) return saved;
  require(saved->latency.has_value(), "this saved report of `{}` holds no kernels' times: {}", saved->command,
          saved->command == "cost" ? "`onnxscope cost` shows it" : "give a report of `profile` or `trace`");
  return saved;
}

std::optional<Report> saved_generation(const Bytes& contents) {
  std::optional<Report> saved = report_in(contents);
  if (!saved) return saved;
  require(saved->decoder.has_value(), "this saved report of `{}` holds no rates of tokens: give the model",
          saved->command);
  return saved;
}

std::optional<Report> saved_tuning(const Bytes& contents) {
  std::optional<Report> saved = report_in(contents);
  if (!saved) return saved;
  require(saved->tuning.has_value(), "this saved report of `{}` holds no search: give the model", saved->command);
  return saved;
}

}  // namespace onnxscope
