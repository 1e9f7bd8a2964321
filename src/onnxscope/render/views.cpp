#include "onnxscope/render/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope {

Document document_of(const Report& report, const ViewOptions& options) {
  Document document;
  if (report.tuning && report.comparison) {
    add_tune_view(document, report, options);
    return document;
  }
  if (report.command == "inspect") {
    add_inspect_view(document, report, options);
  } else if (report.command == "check") {
    add_check_view(document, report, options);
  } else if (report.decoder && !report.generation.empty()) {
    add_generation_view(document, report, options);
  } else if (report.rewriting) {
    add_rewrite_view(document, report, options);
  } else if (report.comparison) {
    add_compare_view(document, report, options);
  } else if (report.latency) {
    if (report.sweep) add_sweep_view(document, *report.sweep);
    add_timing_view(document, report, options);
  } else if (report.totals) {
    add_cost_view(document, report, options);
  } else if (report.diff) {
    add_diff_view(document, *report.diff, options);
  } else if (report.machine) {
    add_machine_view(document, *report.machine);
  }
  add_findings_view(document, report);
  return document;
}

std::string model_text(const Report& report) {
  if (!report.model) return counted(std::ssize(report.nodes), "node");
  const Report::Model& model = *report.model;
  const auto standard = std::ranges::find(model.opsets, "ai.onnx", &Report::Property::key);
  return fmt::format("{}: {}{}", model.path.empty() ? model.name : model.path, counted(model.nodes, "node"),
                     standard == model.opsets.end() ? "" : ", opset " + standard->value);
}

std::string dimensions_text(const Report& report) {
  std::vector<std::string> sizes;
  for (const Report::Dimension& dimension : report.dimensions) {
    if (!dimension.value) continue;
    const char* remark = dimension.source == "assumed" ? " (assumed)" : dimension.source == "data" ? " (seen)" : "";
    sizes.push_back(fmt::format("{}={}{}", dimension.name, *dimension.value, remark));
  }
  return list_of(sizes);
}

std::string macs_text(const Report::Totals& totals) {
  if (totals.macs && totals.uncounted_nodes == 0) return digits_text(*totals.macs);
  const std::string why =
      totals.macs ? counted(totals.uncounted_nodes, "node") + " not counted" : "it depends on the data";
  return fmt::format("at least {} ({})", digits_text(totals.macs ? *totals.macs : totals.macs_at_least.value_or(0)),
                     why);
}

std::vector<size_t> heaviest_rows(Document::Section& section, size_t count, const ViewOptions& options,
                                  FunctionRef<std::pair<double, double>(size_t)> weight) {
  const size_t shown = options.top == 0 ? count : std::min(count, options.top.value_or(kUsualRows));
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(shown),
                            [&](size_t a, size_t b) { return std::pair(weight(b), a) < std::pair(weight(a), b); });
  order.resize(shown);
  if (shown < count) {
    section.notes.push_back(
        fmt::format("and {} more: --top 0 shows all", digits_text(static_cast<int64_t>(count - shown))));
  }
  return order;
}

void add_groups_view(Document& document, const Report& report, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  const bool timed = report.latency.has_value();
  const std::string by = report.groups.empty() || report.groups[0].by == "op" ? "operator" : report.groups[0].by;
  Document::Section section;
  section.columns = {{by, Kind::kName}, {timed ? "kernels" : "nodes", Kind::kNumber, 2}};
  const std::vector<Document::Column> figures =
      timed ? std::vector<Document::Column>{{"time"}, {"share"}, {"MACs"}, {"GFLOP/s", Kind::kNumber, 1}}
            : std::vector<Document::Column>{{"MACs"},
                                            {"share"},
                                            {"FLOPs", Kind::kNumber, 3},
                                            {"params"},
                                            {"bytes", Kind::kNumber, 1},
                                            {"FLOP/B", Kind::kNumber, 4}};
  section.columns.insert(section.columns.end(), figures.begin(), figures.end());
  const bool has_classes =
      std::ranges::any_of(report.groups, [](const Report::Group& group) { return !group.class_name.empty(); });
  if (has_classes) section.columns.insert(section.columns.begin() + 1, {"class", Kind::kName, 1});
  for (const size_t i :
       heaviest_rows(section, report.groups.size(), options, [](size_t) { return std::pair(0., 0.); })) {
    const Report::Group& group = report.groups[i];
    const std::string name = group.name.empty() ? "(none)" : group.name;
    const std::string share = known_text(group.share, percent_text);
    const std::string macs = known_text(group.macs, count_text);
    if (timed) {
      section.rows.push_back({name, digits_text(group.count), known_text(group.median_us, time_text), share, macs,
                              group.gflops ? number_text(*group.gflops) : ""});
    } else {
      section.rows.push_back({name, digits_text(group.count), macs, group.share ? share : "",
                              known_text(group.flops, count_text), known_text(group.params, count_text),
                              known_text(group.bytes, bytes_text),
                              group.intensity ? number_text(*group.intensity) : ""});
    }
    if (has_classes) section.rows.back().insert(section.rows.back().begin() + 1, group.class_name);
  }
  if (by == "class" && report.modules.empty()) {
    section.notes.emplace_back(
        "no module's class is known here: PyTorch's current exporter records them in a model, with dynamo=True");
  }
  document.sections.push_back(std::move(section));
}

}  // namespace onnxscope
