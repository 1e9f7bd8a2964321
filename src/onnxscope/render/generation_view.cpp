#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {
namespace {

using Step = Report::Generation;
using ColumnKind = Document::Column::Kind;

constexpr size_t kKernelsPerStep = 6;

// The columns that say which step a row is. Those that would say nothing are left out.
class StepLabels {
 public:
  explicit StepLabels(const std::vector<Step>& steps)
      : has_batches_(std::ranges::any_of(steps, [](const Step& step) { return step.batch != 1; })),
        has_threads_(steps.front().threads != steps.back().threads) {}

  Document::Section table(std::string heading, const std::vector<Document::Column>& figures) const {
    Document::Section section{.heading = std::move(heading), .columns = {{"phase", ColumnKind::kText}}};
    if (has_batches_) section.columns.push_back({"batch"});
    if (has_threads_) section.columns.push_back({"threads"});
    section.columns.push_back({"context"});
    section.columns.insert(section.columns.end(), figures.begin(), figures.end());
    return section;
  }

  std::vector<std::string> row(const Step& step, const std::vector<std::string>& figures) const {
    std::vector<std::string> cells{step.phase};
    if (has_batches_) cells.push_back(digits_text(step.batch));
    if (has_threads_) cells.push_back(known_text(step.threads, digits_text));
    cells.push_back(digits_text(step.context));
    cells.insert(cells.end(), figures.begin(), figures.end());
    return cells;
  }

  std::string title(const Step& step) const {
    return fmt::format("{}{}{}",
                       step.phase == GenerationPhase::kPrefill ? "the prompt of " + counted(step.context, "token")
                                                               : "a step at a context of " + digits_text(step.context),
                       has_batches_ ? fmt::format(", batch {}", step.batch) : "",
                       has_threads_ ? ", " + counted(step.threads.value_or(0), "thread") : "");
  }

 private:
  bool has_batches_, has_threads_;
};

std::string cache_line(const Report::Decoder& decoder) {
  std::map<std::string, int64_t> growing;  // by type
  for (const Report::Decoder::Cache& cache : decoder.caches) {
    if (cache.bytes_per_token > 0) ++growing[cache.dtype];
  }
  std::vector<std::string> parts, types;
  for (const auto& [type, count] : growing) types.push_back(counted(count, type + " tensor"));
  if (!growing.empty())
    parts.push_back(fmt::format("{} a token, in {}", bytes_text(decoder.cache_bytes_per_token), list_of(types)));
  if (decoder.fixed_cache_bytes > 0) parts.push_back(bytes_text(decoder.fixed_cache_bytes) + " of a fixed size");
  if (decoder.most_positions) parts.push_back("room for " + counted(*decoder.most_positions, "token"));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string footprint_line(const Report& report) {
  const Report::Decoder& decoder = *report.decoder;
  if (!decoder.estimated) {
    if (!decoder.process_peak_bytes) return std::string(kUnknownText);
    return fmt::format("{} at the peak, {} of it for this model", bytes_text(*decoder.process_peak_bytes),
                       known_text(decoder.peak_resident_bytes, bytes_text));
  }
  const std::string needed = bytes_text(std::ranges::max(report.generation, {}, &Step::memory_bytes).memory_bytes);
  if (!report.machine || !report.machine->memory_bytes)
    return fmt::format("at least {}; whether that fits is unknown, since the machine's file has no \"memory_bytes\"",
                       needed);
  const bool fits = std::ranges::all_of(report.generation, [](const Step& step) { return step.memory_share <= 1; });
  return fmt::format("at least {}, which {} the machine's {}", needed, fits ? "fits into" : "does not fit into",
                     bytes_text(*report.machine->memory_bytes));
}

Document::Section decoder_lines(const Report& report) {
  const Report::Decoder& decoder = *report.decoder;
  Document::Section section{.lines = {{"Model", model_text(report)},
                                      {"Weights", fmt::format("{} parameters, {}", count_text(decoder.params),
                                                              bytes_text(decoder.param_bytes))},
                                      {"Cache", cache_line(decoder)}}};
  if (const std::string sizes = dimensions_text(report); !sizes.empty()) section.lines.push_back({"Sizes", sizes});
  if (report.engine) section.lines.push_back({"Ran on", engine_line(*report.engine)});
  if (decoder.estimated && report.machine)
    section.lines.push_back({"Limits of", report.machine->name + "; nothing was run"});
  const Step& prompt = report.generation.front();
  if (prompt.first_token_us) {
    section.lines.push_back({"First token", fmt::format("{} after {}", time_text(*prompt.first_token_us),
                                                        StepLabels(report.generation).title(prompt))});
  }
  section.lines.push_back({"Memory", footprint_line(report)});
  return section;
}

Document::Section rates_table(const Report& report, const StepLabels& labels) {
  const bool estimated = report.decoder->estimated;
  Document::Section table = estimated ? labels.table("", {{"least step"},
                                                          {"most tokens/s"},
                                                          {"bound", ColumnKind::kText},
                                                          {"weights read", ColumnKind::kNumber, 1},
                                                          {"cache"},
                                                          {"memory"}})
                                      : labels.table("", {{"step"},
                                                          {"tokens/s"},
                                                          {"limit"},
                                                          {"of limit"},
                                                          {"bound", ColumnKind::kText},
                                                          {"weights read", ColumnKind::kNumber, 1},
                                                          {"cache", ColumnKind::kNumber, 2}});
  for (const Step& step : report.generation) {
    const std::string limit = known_text(step.limit_tokens_per_s, number_text), weights = bytes_text(step.weight_bytes),
                      cache = bytes_text(step.kv_cache_bytes);
    table.rows.push_back(
        estimated
            ? labels.row(step, {known_text(step.limit_us, time_text), limit, step.bound, weights, cache,
                                bytes_text(step.memory_bytes)})
            : labels.row(step, {known_text(step.median_us, time_text), known_text(step.tokens_per_s, number_text),
                                limit, known_text(step.limit_fraction, percent_text), step.bound, weights, cache}));
  }
  return table;
}

Document::Section split_table(const Report& report, const StepLabels& labels) {
  Document::Section table = labels.table("Where a step's time goes", {{"weights"},
                                                                      {"at best", ColumnKind::kNumber, 1},
                                                                      {"attention"},
                                                                      {"at best", ColumnKind::kNumber, 1},
                                                                      {"copying the cache"},
                                                                      {"the rest"}});
  for (const Step& step : report.generation) {
    const auto time = [](Report::Measure us) { return us == 0 ? "0" : known_text(us, time_text); };
    if (step.other_us) {
      table.rows.push_back(
          labels.row(step, {time(step.weights_us), time(step.weights_limit_us), time(step.attention_us),
                            time(step.attention_limit_us), time(step.cache_copy_us), time(step.other_us)}));
    }
  }
  return table;
}

Document::Section step_kernels_table(const Step& step, const StepLabels& labels, const ViewOptions& options) {
  Document::Section table{.heading = "Kernels of " + labels.title(step),
                          .columns = {{"kernel", ColumnKind::kName},
                                      {"operator", ColumnKind::kName, 1},
                                      {"part", ColumnKind::kText, 2},
                                      {"count"},
                                      {"time"},
                                      {"share"}}};
  const ViewOptions view{.top = options.top.value_or(kKernelsPerStep)};
  for (const size_t i : heaviest_rows(table, step.kernels.size(), view, [](size_t) { return std::pair(0., 0.); })) {
    const Report::StepKernel& kernel = step.kernels[i];
    table.rows.push_back({kernel.name, kernel.op_type, kernel.part, digits_text(kernel.count),
                          time_text(kernel.median_us), percent_text(kernel.share)});
  }
  return table;
}

}  // namespace

void add_generation_view(Document& document, const Report& report, const ViewOptions& options) {
  const StepLabels labels(report.generation);
  document.sections.push_back(decoder_lines(report));
  document.sections.push_back(rates_table(report, labels));
  document.sections.push_back(split_table(report, labels));
  // Unasked, only the last prompt's kernels are shown, and those of the longest context after it.
  const auto is_prompt = [](const Step& step) { return step.phase == GenerationPhase::kPrefill; };
  for (auto step = report.generation.begin(); step != report.generation.end(); ++step) {
    const bool is_last = std::none_of(step + 1, report.generation.end(),
                                      [&](const Step& later) { return is_prompt(later) == is_prompt(*step); });
    if (!step->kernels.empty() && (is_last || options.top))
      document.sections.push_back(step_kernels_table(*step, labels, options));
  }
}

}  // namespace onnxscope
