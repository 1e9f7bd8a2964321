#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/render/document.h"
#include "onnxscope/report/labels.h"

// How each command's report is laid out, and what those layouts share.
namespace onnxscope {

void add_inspect_view(Document& document, const Report& report, const ViewOptions& options);
void add_check_view(Document& document, const Report& report, const ViewOptions& options);
void add_cost_view(Document& document, const Report& report, const ViewOptions& options);
void add_timing_view(Document& document, const Report& report, const ViewOptions& options);
void add_diff_view(Document& document, const Report::Diff& diff, const ViewOptions& options);
void add_compare_view(Document& document, const Report& report, const ViewOptions& options);
void add_tune_view(Document& document, const Report& report, const ViewOptions& options);
void add_rewrite_view(Document& document, const Report& report, const ViewOptions& options);
void add_generation_view(Document& document, const Report& report, const ViewOptions& options);
void add_machine_view(Document& document, const Report::Machine& machine);

void add_findings_view(Document& document, const Report& report);
void add_layers_view(Document& document, const Report& report, const ViewOptions& options);
void add_sweep_view(Document& document, const Report::Sweep& sweep);

// The table of report.groups.
void add_groups_view(Document& document, const Report& report, const ViewOptions& options);

// Of kernels where they are `timed`, and otherwise of nodes. Those that did not change are only counted.
Document::Section changes_table(const std::vector<Report::Change>& changes, bool timed, const ViewOptions& options);
// "1.5%", or "2.0e-07" for a small one.
std::string error_text(double error);
// "1.52×", and "1.48 to 1.56".
std::string times_text(double ratio);
std::string interval_text(const Report::Candidate& row);
// "8 samples, timed on the first: x 1×3"
std::string inputs_line(const Report& report);
std::string verdict_text(const Word<ChangeVerdict>& verdict);

inline constexpr size_t kUsualRows = 15;

// `format` of a figure, or the mark of an unknown one.
template <class T, class Format>
std::string known_text(const std::optional<T>& figure, Format format) {
  return figure ? format(*figure) : std::string(kUnknownText);
}

// An empty cell, which lets a column without any figure vanish.
template <class T, class Format>
std::string blank_or(const std::optional<T>& figure, Format format) {
  return figure ? format(*figure) : "";
}

// "onnxruntime 1.23.0 on CPU, 2 threads, AMD EPYC"
std::string engine_line(const Report::Engine& engine);
// "model.onnx: 175 nodes, opset 17"
std::string model_text(const Report& report);
// "batch=1 (assumed), seq=128"; empty where the model has no open dimensions.
std::string dimensions_text(const Report& report);
// "4,089,184,256", or what is known of it.
std::string macs_text(const Report::Totals& totals);

// The positions of the rows to show, of `count`, the heaviest first. Says in a note how many that leaves out.
std::vector<size_t> heaviest_rows(Document::Section& section, size_t count, const ViewOptions& options,
                                  FunctionRef<std::pair<double, double>(size_t)> weight);

}  // namespace onnxscope
