#include "onnxscope/report/fields.h"

namespace onnxscope {
namespace {

using enum FieldVisitor::WhenEmpty;

class FieldList {
 public:
  explicit FieldList(FieldVisitor& visitor) : visitor_(visitor) {}

  void of(Report& report) {
    field("command", &report.command);
    object("model", report.model);
    list("dimensions", report.dimensions, kOmit);
    object("totals", report.totals);
    list("types", report.types, kOmit);
    object("memory", report.memory);
    object("engine", report.engine);
    object("machine", report.machine);
    object("latency", report.latency);
    object("counters", report.counters);
    object("diff", report.diff);
    object("sweep", report.sweep);
    object("comparison", report.comparison);
    object("tuning", report.tuning);
    list("candidates", report.candidates, kOmit);
    object("layers", report.layers);
    list("tensors", report.tensors, report.layers ? kKeep : kOmit);
    object("rewriting", report.rewriting);
    list("rewrites", report.rewrites, report.rewriting ? kKeep : kOmit);
    object("decoder", report.decoder);
    list("generation", report.generation, kOmit);
    list("problems", report.problems, report.command == "check" ? kKeep : kOmit);
    list("findings", report.findings, report.latency || report.sweep || report.decoder ? kKeep : kOmit);
    list("warnings", report.warnings);
    list("groups", report.groups, kOmit);
    list("modules", report.modules, kOmit);
    list("weights", report.weights, kOmit);
    list("nodes", report.nodes, report.totals ? kKeep : kOmit);
    list("kernels", report.kernels, report.latency ? kKeep : kOmit);
    list("removed_nodes", report.removed_nodes, report.latency && report.totals ? kKeep : kOmit);
    list("timeline", report.timeline, kOmit);
  }

 private:
  void field(std::string_view name, FieldVisitor::Slot slot, FieldVisitor::WhenEmpty when_empty = kKeep) {
    visitor_.field(name, slot, when_empty);
  }

  template <class T>
  void object(std::string_view name, std::optional<T>& section) {
    visitor_.object(name, section.has_value(), [&] { of(section ? *section : *(section = T{})); });
  }

  template <class T>
  void list(std::string_view name, std::vector<T>& items, FieldVisitor::WhenEmpty when_empty = kKeep) {
    visitor_.list(name, items.size(), when_empty,
                  [&](size_t index) { of(index < items.size() ? items[index] : items.emplace_back()); });
  }

  void of(Warning& warning) {
    field("kind", &warning.kind);
    field("message", &warning.message);
  }

  void of(Report::Problem& problem) {
    field("kind", &problem.kind);
    field("place", &problem.place, kNull);
    field("message", &problem.message);
  }

  void of(Report::Value& value) {
    field("name", &value.name);
    field("dtype", &value.dtype, kNull);
    field("shape", &value.shape);
    field("shape_formula", &value.shape_formula, kOmit);
  }

  void of(Report::Property& property) {
    field("key", &property.key);
    field("value", &property.value);
  }

  void of(Report::Model& model) {
    field("path", &model.path, kNull);
    field("name", &model.name);
    field("producer", &model.producer);
    field("ir_version", &model.ir_version);
    field("nodes", &model.nodes);
    field("functions", &model.functions);
    list("opsets", model.opsets);
    list("metadata", model.metadata);
    list("inputs", model.inputs);
    list("outputs", model.outputs);
  }

  void of(Report::Dimension& dimension) {
    field("name", &dimension.name);
    field("source", &dimension.source);
    field("value", &dimension.value);
    field("at_most", &dimension.at_most, kOmit);
    field("reason", &dimension.reason, kOmit);
  }

  void of(Report::Totals& totals) {
    field("macs", &totals.macs);
    field("macs_formula", &totals.macs_formula, kNull);
    field("macs_at_least", &totals.macs_at_least, kOmit);
    field("flops", &totals.flops);
    field("flops_formula", &totals.flops_formula, kNull);
    field("bytes", &totals.bytes);
    field("params", &totals.params);
    field("param_bytes", &totals.param_bytes);
    field("peak_activation_bytes", &totals.peak_activation_bytes);
    field("kv_cache_bytes", &totals.kv_cache_bytes, kOmit);
    field("uncounted_nodes", &totals.uncounted_nodes);
    field("latency_bound_us", &totals.latency_bound_us, kOmit);
  }

  void of(Report::TypeShare& share) {
    field("dtype", &share.dtype);
    field("tensors", &share.tensors);
    field("params", &share.params);
    field("param_bytes", &share.param_bytes);
    field("macs", &share.macs);
  }

  void of(Report::Node& node) {
    field("id", &node.id);
    field("name", &node.name);
    field("op_type", &node.op_type);
    field("domain", &node.domain);
    field("module", &node.module);
    field("parent", &node.parent);
    field("executions", &node.executions);
    field("macs", &node.macs);
    field("flops", &node.flops);
    field("params", &node.params);
    field("bytes", &node.bytes);
    field("intensity", &node.intensity);
    field("live_bytes", &node.live_bytes);
    field("macs_formula", &node.macs_formula, kOmit);
    field("flops_formula", &node.flops_formula, kOmit);
    field("bytes_formula", &node.bytes_formula, kOmit);
    field("unknown_reason", &node.unknown_reason, kOmit);
    field("label", &node.label, kOmit);
    list("inputs", node.inputs);
    list("outputs", node.outputs);
  }

  void of(Report::Module& module) {
    field("name", &module.name);
    field("class_name", &module.class_name);
  }

  void of(Report::LiveValue& value) {
    field("name", &value.name);
    field("bytes", &value.bytes);
  }

  void of(Report::Memory& memory) {
    field("peak_node", &memory.peak_node);
    field("peak_bytes_at_least", &memory.peak_bytes_at_least);
    list("alive_at_peak", memory.alive_at_peak);
  }

  void of(Report::Weight& weight) {
    of(weight.value);
    field("params", &weight.params);
    field("bytes", &weight.bytes);
    field("min", &weight.min, kOmit);
    field("max", &weight.max, kOmit);
    field("zeros", &weight.zeros, kOmit);
    field("nans", &weight.nans, kOmit);
    field("infinities", &weight.infinities, kOmit);
    field("duplicate_of", &weight.duplicate_of, kOmit);
    field("two_of_four_axes", &weight.two_of_four_axes, kOmit);
    field("zero_block", &weight.zero_block, kOmit);
    field("zero_block_share", &weight.zero_block_share, kOmit);
  }

  void of(Report::Group& group) {
    field("by", &group.by);
    field("name", &group.name);
    field("count", &group.count);
    field("macs", &group.macs);
    field("flops", &group.flops);
    field("params", &group.params);
    field("bytes", &group.bytes);
    field("intensity", &group.intensity);
    field("median_us", &group.median_us, kOmit);
    field("share", &group.share);
    field("gflops", &group.gflops, kOmit);
    field("class_name", &group.class_name, kOmit);
  }

  void of(Report::Engine& engine) {
    field("name", &engine.name);
    field("version", &engine.version, kNull);
    field("provider", &engine.provider, kNull);
    field("threads", &engine.threads);
    field("host", &engine.host, kNull);
    list("options", engine.options);
    field("device", &engine.device, kOmit);
    field("bare_metal", &engine.bare_metal);
  }

  void of(Report::Phase& phase) {
    field("name", &phase.name);
    field("duration_us", &phase.duration_us);
  }

  void of(Report::Latency& latency) {
    field("runs", &latency.runs);
    field("warmup_runs", &latency.warmup_runs);
    field("median_us", &latency.median_us);
    field("p90_us", &latency.p90_us);
    field("min_us", &latency.min_us);
    field("max_us", &latency.max_us);
    field("spread", &latency.spread);
    field("first_run_us", &latency.first_run_us);
    field("profiled_median_us", &latency.profiled_median_us);
    field("kernels_us", &latency.kernels_us);
    field("outside_kernels_us", &latency.outside_kernels_us);
    field("allocator_peak_bytes", &latency.allocator_peak_bytes);
    field("process_peak_bytes", &latency.process_peak_bytes, kOmit);
    field("peak_resident_bytes", &latency.peak_resident_bytes, kOmit);
    field("samples_us", &latency.samples_us);
    list("startup", latency.startup);
    field("disturbed", &latency.disturbed);
    field("device_us", &latency.device_us, kOmit);
    field("copy_us", &latency.copy_us, kOmit);
    field("host_us", &latency.host_us, kOmit);
    field("idle_us", &latency.idle_us, kOmit);
  }

  void of(Report::Counters& counters) {
    field("status", &counters.status);
    field("note", &counters.note, kOmit);
    field("threads", &counters.threads);
    field("cpu_utilization", &counters.cpu_utilization);
    field("imbalance", &counters.imbalance);
    field("ipc", &counters.ipc);
    field("llc_miss_rate", &counters.llc_miss_rate);
    field("cpu_cycles", &counters.cpu_cycles);
    field("retired_instructions", &counters.retired_instructions);
    field("llc_misses", &counters.llc_misses);
    field("page_faults", &counters.page_faults);
    field("context_switches", &counters.context_switches);
  }

  void of(Report::Alias& alias) {
    field("optimized", &alias.optimized);
    field("original", &alias.original);
  }

  void of(Report::Kernel& kernel) {
    field("name", &kernel.name);
    field("label", &kernel.label);
    field("op_type", &kernel.op_type);
    field("provider", &kernel.provider);
    field("module", &kernel.module);
    field("nodes", &kernel.nodes);
    field("role", &kernel.role);
    field("basis", &kernel.basis);
    field("parent", &kernel.parent);
    field("input_shapes", &kernel.input_shapes, kNull);
    field("output_shapes", &kernel.output_shapes, kNull);
    field("time_source", &kernel.time_source);
    field("calls", &kernel.calls);
    field("median_us", &kernel.median_us);
    field("p90_us", &kernel.p90_us);
    field("total_us", &kernel.total_us);
    field("spread", &kernel.spread);
    field("share", &kernel.share);
    field("first_run_us", &kernel.first_run_us);
    field("too_short", &kernel.too_short);
    field("block_medians_us", &kernel.block_medians_us);
    field("macs", &kernel.macs);
    field("executed_macs", &kernel.executed_macs, kOmit);
    field("flops", &kernel.flops);
    field("bytes", &kernel.bytes);
    field("weight_bytes", &kernel.weight_bytes);
    field("needed_flops", &kernel.needed_flops, kOmit);
    field("read_bytes", &kernel.read_bytes, kOmit);
    field("written_bytes", &kernel.written_bytes, kOmit);
    field("streamed_bytes", &kernel.streamed_bytes, kOmit);
    field("dtype", &kernel.dtype, kNull);
    field("gflops", &kernel.gflops);
    field("gbps", &kernel.gbps);
    field("intensity", &kernel.intensity);
    field("roof_fraction", &kernel.roof_fraction);
    field("bound", &kernel.bound, kNull);
    field("saving_us", &kernel.saving_us);
    field("pool_share", &kernel.pool_share);
    field("pool_wait_us", &kernel.pool_wait_us);
    field("allocator_peak_bytes", &kernel.allocator_peak_bytes);
    field("device", &kernel.device, kOmit);
    field("conversion", &kernel.conversion, kOmit);
    field("implementation", &kernel.implementation, kOmit);
    object("counters", kernel.counters);
    list("aliases", kernel.aliases, kOmit);
  }

  void of(Report::RemovedNode& node) {
    field("id", &node.id);
    field("reason", &node.reason);
    field("macs", &node.macs);
  }

  void of(Report::Span& span) {
    field("kernel", &span.kernel);
    field("lane", &span.lane);
    field("depth", &span.depth);
    field("start_us", &span.start_us);
    field("duration_us", &span.duration_us);
  }

  void of(Report::Machine::Peak& peak) {
    field("dtype", &peak.dtype);
    field("gflops_one_thread", &peak.gflops_one_thread);
    field("gflops", &peak.gflops);
    field("instruction", &peak.instruction, kOmit);
    field("unknown_reason", &peak.unknown_reason, kOmit);
  }

  void of(Report::Machine::Bandwidth& bandwidth) {
    field("level", &bandwidth.level);
    field("bytes", &bandwidth.bytes);
    field("gbps_one_thread", &bandwidth.gbps_one_thread);
    field("gbps", &bandwidth.gbps);
  }

  void of(Report::Machine::CurvePoint& point) {
    field("bytes", &point.bytes);
    field("read_gbps_one_thread", &point.read_gbps_one_thread);
    field("read_gbps", &point.read_gbps);
    field("copy_gbps_one_thread", &point.copy_gbps_one_thread);
    field("copy_gbps", &point.copy_gbps);
  }

  void of(Report::Machine& machine) {
    field("name", &machine.name);
    field("device", &machine.device);
    field("instruction_set", &machine.instruction_set, kNull);
    field("threads", &machine.threads);
    list("peaks", machine.peaks);
    list("bandwidths", machine.bandwidths);
    list("curve", machine.curve, kOmit);
    field("disturbed", &machine.disturbed);
    field("memory_bytes", &machine.memory_bytes, kOmit);
  }

  void of(Report::Finding& finding) {
    field("kind", &finding.kind);
    field("message", &finding.message);
    field("remedy", &finding.remedy);
    field("saving_us", &finding.saving_us);
    field("kernels", &finding.kernels);
  }

  void of(Report::Change& change) {
    field("name", &change.name);
    field("op_type", &change.op_type, kOmit);
    field("unit", &change.unit);
    field("before", &change.before);
    field("after", &change.after);
    field("change", &change.change);
    field("change_low", &change.change_low);
    field("change_high", &change.change_high);
    field("verdict", &change.verdict);
    field("label", &change.label, kOmit);
  }

  void of(Report::Diff& diff) {
    field("before", &diff.before);
    field("after", &diff.after);
    list("totals", diff.totals);
    list("kernels", diff.kernels);
  }

  void of(Report::SweepPoint& point) {
    field("value", &point.value);
    field("median_us", &point.median_us);
    field("p90_us", &point.p90_us);
    field("throughput", &point.throughput);
    field("speedup", &point.speedup);
  }

  void of(Report::Sweep& sweep) {
    field("parameter", &sweep.parameter);
    list("points", sweep.points);
    field("counts_runs", &sweep.counts_runs);
  }

  void of(Report::OutputError& output) {
    field("name", &output.name);
    field("relative_error", &output.relative_error);
    field("max_abs_error", &output.max_abs_error);
    field("sqnr_db", &output.sqnr_db);
    field("cosine", &output.cosine);
    field("top1_agreement", &output.top1_agreement);
    field("mismatch", &output.mismatch, kNull);
  }

  void of(Report::Candidate& candidate) {
    field("label", &candidate.label);
    field("model", &candidate.model, kNull);
    field("engine", &candidate.engine);
    field("engine_version", &candidate.engine_version, kNull);
    field("provider", &candidate.provider, kNull);
    field("threads", &candidate.threads);
    field("sweep_value", &candidate.sweep_value, kOmit);
    field("reference", &candidate.reference);
    field("runs", &candidate.runs);
    field("median_us", &candidate.median_us);
    field("speedup", &candidate.speedup);
    field("speedup_low", &candidate.speedup_low);
    field("speedup_high", &candidate.speedup_high);
    field("verdict", &candidate.verdict, kNull);
    field("relative_error", &candidate.relative_error);
    field("mismatch", &candidate.mismatch, kNull);
    field("first_result_us", &candidate.first_result_us);
    field("peak_resident_bytes", &candidate.peak_resident_bytes);
    field("file_bytes", &candidate.file_bytes);
    field("failure", &candidate.failure, kNull);
    field("objection", &candidate.objection, kNull);
    field("remedies", &candidate.remedies, candidate.outcome.empty() ? kOmit : kKeep);
    field("outcome", &candidate.outcome, kOmit);
    list("outputs", candidate.outputs);
    list("kernels", candidate.kernels);
  }

  void of(Report::Tuning& tuning) {
    field("best", &tuning.best);
    field("engine", &tuning.engine);
    field("remedies", &tuning.remedies);
    list("changes", tuning.changes);
    field("speedup", &tuning.speedup);
    field("speedup_low", &tuning.speedup_low);
    field("speedup_high", &tuning.speedup_high);
    field("relative_error", &tuning.relative_error);
    field("allowed_error", &tuning.allowed_error);
    field("confirmed", &tuning.confirmed);
    field("judged_samples", &tuning.judged_samples);
    field("calibration_samples", &tuning.calibration_samples);
    field("fixed_sizes", &tuning.fixed_sizes);
    field("removed_inputs", &tuning.removed_inputs);
    field("kept_in_float", &tuning.kept_in_float);
    field("saved", &tuning.saved, kNull);
    field("code", &tuning.code);
    field("end", &tuning.end);
    field("budget_us", &tuning.budget_us);
    field("elapsed_us", &tuning.elapsed_us);
  }

  void of(Report::Decoder::Input& input) {
    field("name", &input.name);
    field("role", &input.role);
  }

  void of(Report::Decoder::Cache& cache) {
    field("past", &cache.past);
    field("present", &cache.present, kNull);
    field("kind", &cache.kind);
    field("dtype", &cache.dtype);
    field("bytes_per_token", &cache.bytes_per_token);
    field("fixed_bytes", &cache.fixed_bytes);
  }

  void of(Report::Decoder& decoder) {
    field("logits", &decoder.logits);
    field("vocabulary", &decoder.vocabulary);
    field("most_positions", &decoder.most_positions);
    field("prompt", &decoder.prompt);
    field("params", &decoder.params);
    field("param_bytes", &decoder.param_bytes);
    field("cache_bytes_per_token", &decoder.cache_bytes_per_token);
    field("fixed_cache_bytes", &decoder.fixed_cache_bytes);
    field("estimated", &decoder.estimated);
    field("process_peak_bytes", &decoder.process_peak_bytes);
    field("peak_resident_bytes", &decoder.peak_resident_bytes);
    list("inputs", decoder.inputs);
    list("caches", decoder.caches);
  }

  void of(Report::StepKernel& kernel) {
    field("name", &kernel.name);
    field("op_type", &kernel.op_type);
    field("part", &kernel.part);
    field("count", &kernel.count);
    field("median_us", &kernel.median_us);
    field("share", &kernel.share);
    field("macs", &kernel.macs);
    field("weight_bytes", &kernel.weight_bytes);
  }

  void of(Report::Generation& step) {
    field("phase", &step.phase);
    field("context", &step.context);
    field("tokens", &step.tokens);
    field("batch", &step.batch);
    field("threads", &step.threads);
    field("steps", &step.steps);
    field("median_us", &step.median_us);
    field("p90_us", &step.p90_us);
    field("spread", &step.spread);
    field("tokens_per_s", &step.tokens_per_s);
    field("first_token_us", &step.first_token_us);
    field("limit_us", &step.limit_us);
    field("limit_tokens_per_s", &step.limit_tokens_per_s);
    field("limit_fraction", &step.limit_fraction);
    field("bound", &step.bound, kNull);
    field("macs", &step.macs);
    field("weight_bytes", &step.weight_bytes);
    field("kv_cache_bytes", &step.kv_cache_bytes);
    field("cache_read_bytes", &step.cache_read_bytes);
    field("memory_bytes", &step.memory_bytes);
    field("memory_share", &step.memory_share);
    field("weights_us", &step.weights_us);
    field("attention_us", &step.attention_us);
    field("cache_copy_us", &step.cache_copy_us);
    field("other_us", &step.other_us);
    field("weights_limit_us", &step.weights_limit_us);
    field("attention_limit_us", &step.attention_limit_us);
    field("generated_ids", &step.generated_ids);
    list("kernels", step.kernels);
  }

  void of(Report::Rewrite& rewrite) {
    field("pass", &rewrite.pass);
    field("count", &rewrite.count);
  }

  void of(Report::OperatorCount& count) {
    field("op_type", &count.op_type);
    field("before", &count.before);
    field("after", &count.after);
  }

  void of(Report::RewriteCheck& check) {
    field("engine", &check.engine);
    field("runs", &check.runs);
    field("relative_error", &check.relative_error);
    field("tolerance", &check.tolerance);
    field("passed", &check.passed);
    field("objection", &check.objection, kNull);
    list("outputs", check.outputs);
  }

  void of(Report::Rewriting& rewriting) {
    field("source", &rewriting.source);
    field("saved", &rewriting.saved);
    field("nodes_before", &rewriting.nodes_before);
    field("nodes_after", &rewriting.nodes_after);
    field("tensor_bytes_before", &rewriting.tensor_bytes_before);
    field("tensor_bytes_after", &rewriting.tensor_bytes_after);
    list("operators", rewriting.operators);
    object("check", rewriting.check);
  }

  void of(Report::TensorError& tensor) {
    field("name", &tensor.name);
    field("node", &tensor.node);
    field("label", &tensor.label);
    field("op_type", &tensor.op_type);
    field("nodes", &tensor.nodes);
    field("relative_error", &tensor.relative_error);
    field("own_error", &tensor.own_error);
    field("max_abs_error", &tensor.max_abs_error);
    field("cosine", &tensor.cosine);
    field("mismatch", &tensor.mismatch, kNull);
    field("own_mismatch", &tensor.own_mismatch, kNull);
    field("anomaly", &tensor.anomaly, kNull);
    field("reference_us", &tensor.reference_us);
    field("candidate_us", &tensor.candidate_us);
    field("unfused", &tensor.unfused);
  }

  void of(Report::Layers& layers) {
    field("threshold", &layers.threshold);
    field("first_parting", &layers.first_parting);
    field("worst", &layers.worst);
    field("first_nan", &layers.first_nan);
    field("first_infinity", &layers.first_infinity);
    field("first_overflow", &layers.first_overflow);
  }

  void of(Report::Comparison& comparison) {
    field("host", &comparison.host);
    field("samples", &comparison.samples);
    field("rounds", &comparison.rounds);
    field("disturbed_rounds", &comparison.disturbed_rounds);
    field("sweep_parameter", &comparison.sweep_parameter, kNull);
    field("fail_above", &comparison.fail_above);
    field("tolerance", &comparison.tolerance);
    field("passed", &comparison.passed);
  }

  FieldVisitor& visitor_;
};

}  // namespace

void visit_fields(FieldVisitor& visitor, Report& report) { FieldList(visitor).of(report); }

}  // namespace onnxscope
