#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"
#include "onnxscope/report/folded_values.h"

namespace onnxscope {
namespace {

// Leaves out the empty parts.
std::string sentence_of(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) text.append(text.empty() ? "" : separator).append(part);
  }
  return text;
}

std::string whole_or_fraction(double count) { return fmt::format("{:g}", std::round(count * 100) / 100); }

std::string without_provider_suffix(std::string text) {
  constexpr std::string_view kSuffix = "ExecutionProvider";
  for (size_t at = text.find(kSuffix); at != std::string::npos; at = text.find(kSuffix, at))
    text.erase(at, kSuffix.size());
  return text;
}

std::string work_line(const Report& report) {
  if (!report.totals) return "";
  return fmt::format("{} MACs, {} parameters", macs_text(*report.totals), count_text(report.totals->params));
}

std::string latency_line(const Report::Latency& latency) {
  if (!latency.median_us) return "unknown: there was no run";
  const std::string warmup = latency.warmup_runs > 0 ? fmt::format(" after {} to warm up", latency.warmup_runs) : "";
  const char* doubt = latency.disturbed ? "; disturbed by other work" : "";
  if (latency.runs == 1) return fmt::format("{}, in 1 run{}{}", time_text(*latency.median_us), warmup, doubt);
  return fmt::format("median {}, p90 {}, spread {}, over {}{}{}", time_text(*latency.median_us),
                     known_text(latency.p90_us, time_text), known_text(latency.spread, percent_text),
                     counted(latency.runs, "run"), warmup, doubt);
}

std::string startup_line(const Report::Latency& latency) {
  std::vector<std::string> steps;
  for (const auto& [name, duration] : latency.startup) {
    const std::string step = name.starts_with("model_loading")  ? "loading"
                             : name == "session_initialization" ? "session"
                                                                : name;
    steps.push_back(fmt::format("{} {}", step, time_text(duration)));
  }
  return sentence_of({list_of(steps, 4), latency.first_run_us ? "first run " + time_text(*latency.first_run_us) : ""});
}

std::string kernels_line(const Report& report) {
  const Report::Latency& latency = *report.latency;
  if (!latency.kernels_us || latency.device_us) return "";  // a device's run has a split of its own
  const auto share_as = [&](KernelRole role, std::string_view words) {
    double share = 0;
    for (const Report::Kernel& kernel : report.kernels) share += kernel.role == role ? kernel.share : 0;
    return share >= 0.0005 ? fmt::format("{} {}", percent_text(share), words) : "";
  };
  const bool timed_apart = latency.profiled_median_us && latency.profiled_median_us != latency.median_us;
  return sentence_of(
      {fmt::format("{} in kernels and {} outside any{}", time_text(*latency.kernels_us),
                   known_text(latency.outside_kernels_us, time_text), timed_apart ? ", with the profiler on" : ""),
       share_as(KernelRole::kLayout, "on layout"), share_as(KernelRole::kUnmatched, "unmatched")},
      "; ");
}

std::string split_line(const Report::Latency& latency) {
  if (!latency.device_us) return "";
  return fmt::format("{} in the device's kernels, {} copying, {} on the host, {} idle", time_text(*latency.device_us),
                     known_text(latency.copy_us, time_text), known_text(latency.host_us, time_text),
                     known_text(latency.idle_us, time_text));
}

std::string profiler_line(const Report::Latency& latency) {
  constexpr double kWorthSaying = 1.25;
  if (latency.median_us <= 0 || latency.kernels_us <= kWorthSaying * *latency.median_us ||
      latency.profiled_median_us == latency.median_us)
    return "";
  return fmt::format(
      "it makes the kernels add up to {} times the latency, so their times below are too high. Savings are scaled to "
      "the latency",
      number_text(*latency.kernels_us / *latency.median_us));
}

std::string pool_line(const Report& report) {
  if (std::ranges::none_of(report.kernels, [](const Report::Kernel& kernel) { return kernel.pool_share.has_value(); }))
    return "";
  int64_t users = 0;
  double share = 0, wait_us = 0;
  for (const Report::Kernel& kernel : report.kernels) {
    if (kernel.pool_share.value_or(0) == 0) continue;
    ++users;
    share += kernel.share;
    wait_us += kernel.pool_wait_us.value_or(0);
  }
  if (users == 0) return "no kernel uses the pool";
  return fmt::format("the pool serves {} of {}, with {} of the time; waiting for it takes {}", digits_text(users),
                     counted(std::ssize(report.kernels), "kernel"), percent_text(share), time_text(wait_us));
}

std::string resident_line(const Report::Latency& latency) {
  if (!latency.process_peak_bytes) return "";
  const Report::Count added = latency.peak_resident_bytes;
  return sentence_of({fmt::format("the process peaks at {} resident", bytes_text(*latency.process_peak_bytes)),
                      added ? bytes_text(*added) + " of it for this model" : ""});
}

std::string memory_line(const Report& report) {
  const Report::Count allocator = report.latency->allocator_peak_bytes;
  const Report::Count activations = report.totals ? report.totals->peak_activation_bytes : std::nullopt;
  return sentence_of(
      {resident_line(*report.latency), allocator ? "the allocator peaks at " + bytes_text(*allocator) : "",
       activations ? "activations need " + bytes_text(*activations) + " in graph order" : ""},
      "; ");
}

std::string outputs_line(const Report::Model& model) {
  std::vector<std::string> outputs;
  outputs.reserve(model.outputs.size());
  for (const Report::Value& output : folded_values(model.outputs))
    outputs.push_back(fmt::format("{} {}", output.name, output.shape ? shape_text(output.shape) : output.dtype));
  return list_of(outputs, 3);
}

std::string counters_line(const Report::Counters& counters) {
  const auto named = [](const auto& figure, auto format, std::string_view name) {
    return figure ? fmt::format("{} {}", format(*figure), name) : "";
  };
  const std::string figures = sentence_of(
      {named(counters.cpu_utilization, percent_text, "busy"), named(counters.ipc, number_text, "instructions a cycle"),
       named(counters.llc_miss_rate, percent_text, "cache misses"),
       counters.page_faults ? counted(*counters.page_faults, "page fault") : "",
       named(counters.context_switches, digits_text,
             counters.context_switches == 1 ? "context switch" : "context switches")});
  return sentence_of({figures, counters.note}, "; ");
}

Document::Section timing_summary(const Report& report) {
  Document::Section summary{.lines = {{"Model", report.model ? model_text(report) : ""},
                                      {"Dimensions", dimensions_text(report)},
                                      {"Outputs", blank_or(report.model, outputs_line)},
                                      {"Work", work_line(report)},
                                      {"Engine", blank_or(report.engine, engine_line)},
                                      {"Latency", latency_line(*report.latency)},
                                      {"Time", kernels_line(report)},
                                      {"A run", split_line(*report.latency)},
                                      {"Profiler", profiler_line(*report.latency)},
                                      {"Start-up", startup_line(*report.latency)},
                                      {"Threads", pool_line(report)},
                                      {"Memory", memory_line(report)},
                                      {"Counters", blank_or(report.counters, counters_line)}}};
  std::erase_if(summary.lines, [](const Document::Line& line) { return line.text.empty(); });
  return summary;
}

// "Conv+Add+Relu", where a few nodes were fused; otherwise the engine's operator, with their number.
std::string fused_operators(const Report& report, const Report::Kernel& kernel) {
  constexpr size_t kLongest = 26;
  std::vector<std::string> operators;
  for (const int64_t id : kernel.nodes) {
    const Report::Node& node = report.nodes[id];
    if (node.op_type != "Constant" && node.op_type != "Identity") {
      operators.push_back(node.op_type == "BatchNormalization" ? "BN" : node.op_type);
    }
  }
  // A compiled partition's operator is only its name again.
  if (kernel.op_type.size() > kLongest && kernel.name.find(kernel.op_type) != std::string::npos &&
      contains_any(kernel.op_type, {"_"}))
    return "(compiled)";
  if (operators.size() < 2) return kernel.op_type;
  const std::string chain = sentence_of(operators, "+");
  return chain.size() <= kLongest ? chain : fmt::format("{} ({} nodes)", kernel.op_type, operators.size());
}

std::string marked_time(const Report::Kernel& kernel) {
  return (kernel.time_source == TimeSource::kLaunch ? "*" : kernel.too_short ? "~" : "") + time_text(kernel.median_us);
}

std::vector<size_t> dearest_kernels(Document::Section& table, const Report& report, const ViewOptions& options) {
  return heaviest_rows(table, report.kernels.size(), options,
                       [&](size_t i) { return std::pair(report.kernels[i].median_us, report.kernels[i].p90_us); });
}

void add_kernel_notes(Document::Section& table, const Report& report, const std::vector<size_t>& shown) {
  const auto any = [&](auto test) {
    return std::ranges::any_of(shown, [&](size_t i) { return test(report.kernels[i]); });
  };
  if (any([](auto& kernel) { return kernel.too_short; })) table.notes.emplace_back("~ too short to time reliably");
  if (any([](auto& kernel) { return kernel.time_source == TimeSource::kLaunch; })) {
    table.notes.emplace_back("* the time to launch it on the device, not to compute it");
  }
  if (any([](auto& kernel) { return kernel.time_source == TimeSource::kDevice; }))
    table.notes.emplace_back("times are the device's, where it reported any");
  if (any([](auto& kernel) { return kernel.parent.has_value(); })) {
    table.notes.emplace_back("OWNER › KERNEL runs in a subgraph, whose time is not in its owner's");
  }
  if (!report.model && !shown.empty())
    table.notes.emplace_back("--model MODEL ties the kernels to its nodes, and counts all of their work");
}

Document::Section kernel_table(const Report& report, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  const bool judged = report.model.has_value();  // so that its costs matter more than the details of its times
  const bool several_runs = report.latency->runs > 1;
  const auto differs = [&](auto field) {
    return std::ranges::any_of(report.kernels, [&](auto& kernel) { return kernel.*field != report.kernels[0].*field; });
  };
  const bool show_calls = differs(&Report::Kernel::calls), show_provider = differs(&Report::Kernel::provider);
  Document::Section table{.columns = {{"kernel", Kind::kName},
                                      {"operator", Kind::kName},
                                      {"provider", Kind::kText, 2},
                                      {"calls", Kind::kNumber, 3},
                                      {"time"},
                                      {"share"},
                                      {"p90", Kind::kNumber, judged ? 8 : 1},
                                      {"spread", Kind::kNumber, judged ? 9 : 4},
                                      {"first run", Kind::kNumber, judged ? 11 : 5},
                                      {"pool wait", Kind::kNumber, judged ? 10 : 6},
                                      {"MACs", Kind::kNumber, judged ? 0 : 8},
                                      {"GFLOP/s", Kind::kNumber, judged ? 0 : 7},
                                      {"GB/s", Kind::kNumber, judged ? 6 : 9},
                                      {"of roof", Kind::kNumber, 1},
                                      {"bound", Kind::kText, 5}}};
  const std::vector<size_t> shown = dearest_kernels(table, report, options);
  for (const size_t i : shown) {
    const Report::Kernel& kernel = report.kernels[i];
    const std::string owner = kernel.parent ? report.kernels[*kernel.parent].label + " › " : "";
    const std::string macs = kernel.macs > 0          ? count_text(*kernel.macs)
                             : !kernel.macs && judged ? std::string(kUnknownText)
                                                      : "";
    table.rows.push_back({owner + kernel.label, fused_operators(report, kernel),
                          show_provider ? without_provider_suffix(kernel.provider) : "",
                          show_calls ? whole_or_fraction(kernel.calls) : "", marked_time(kernel),
                          percent_text(kernel.share), several_runs ? time_text(kernel.p90_us) : "",
                          several_runs ? percent_text(kernel.spread) : "",
                          report.latency->warmup_runs > 0 ? blank_or(kernel.first_run_us, time_text) : "",
                          kernel.pool_share > 0 ? blank_or(kernel.pool_wait_us, time_text) : "", macs,
                          blank_or(kernel.gflops, number_text), blank_or(kernel.gbps, number_text),
                          blank_or(kernel.roof_fraction, percent_text), kernel.bound});
  }
  add_kernel_notes(table, report, shown);
  return table;
}

Document::Section counters_table(const Report& report, const ViewOptions& options) {
  Document::Section table{.heading = "Threads and counters",
                          .columns = {{"kernel", Document::Column::Kind::kName},
                                      {"threads"},
                                      {"busy"},
                                      {"imbalance"},
                                      {"IPC"},
                                      {"cache misses"},
                                      {"faults"},
                                      {"switches"}}};
  for (const size_t i : dearest_kernels(table, report, options)) {
    const std::optional<Report::Counters>& counters = report.kernels[i].counters;
    if (!counters) continue;
    table.rows.push_back({report.kernels[i].label, blank_or(counters->threads, whole_or_fraction),
                          blank_or(counters->cpu_utilization, percent_text), blank_or(counters->imbalance, number_text),
                          blank_or(counters->ipc, number_text), blank_or(counters->llc_miss_rate, percent_text),
                          blank_or(counters->page_faults, digits_text),
                          blank_or(counters->context_switches, digits_text)});
  }
  table.notes.clear();
  return table;
}

}  // namespace

std::string engine_line(const Report::Engine& engine) {
  const std::string provider = engine.provider.empty() ? "" : "on " + without_provider_suffix(engine.provider);
  return sentence_of({sentence_of({engine.name, engine.version, provider}, " "),
                      engine.threads ? counted(*engine.threads, "thread") : "", engine.host});
}

void add_timing_view(Document& document, const Report& report, const ViewOptions& options) {
  document.sections.push_back(timing_summary(report));
  if (!report.groups.empty()) return add_groups_view(document, report, options);
  document.sections.push_back(kernel_table(report, options));
  if (Document::Section counters = counters_table(report, options); !counters.rows.empty()) {
    document.sections.push_back(std::move(counters));
  }
}

}  // namespace onnxscope
