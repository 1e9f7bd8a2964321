#include "onnxscope/commands/llm/rows.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "onnxscope/advice/finding_search.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

// A kernel that does several things is counted as the first of them, in the enum's order.
StepPart part_of_kernel(const Report::Kernel& kernel, const StepParts& parts) {
  StepPart part = StepPart::kOther;
  for (const int64_t node : kernel.nodes) part = std::min(part, parts.of_node[node]);
  return part;
}

void add_known(Report::Count& sum, const Report::Count& term) {
  sum = sum && term ? Report::Count(checked_add(*sum, *term)) : std::nullopt;
}

}  // namespace

Report::Decoder decoder_section(const Decoder& decoder, const GenerationPlan& plan, const Analysis& step) {
  const Graph& graph = *step.graph;
  Report::Decoder section{.logits = std::string(graph.value(decoder.logits).name),
                          .vocabulary = decoder.vocabulary,
                          .most_positions = plan.most_positions,
                          .prompt = plan.prompt};
  for (const Decoder::Input& input : decoder.inputs) section.inputs.push_back({input.name, input.role});
  for (const Decoder::Cache& cache : decoder.caches) {
    const std::string present(cache.present != kAbsent ? graph.value(cache.present).name : "");
    section.caches.push_back({cache.past.name, present, cache.kind, std::string(name_of(cache.past.type)),
                              cache.bytes_per_token(), cache.filled_bytes({.encoder = plan.sizes.encoder})});
    section.cache_bytes_per_token = checked_add(section.cache_bytes_per_token, section.caches.back().bytes_per_token);
    section.fixed_cache_bytes = checked_add(section.fixed_cache_bytes, section.caches.back().fixed_bytes);
  }
  for (const Weight& weight : step.weights.used) {
    section.params = checked_add(section.params, weight.elements);
    section.param_bytes = checked_add(section.param_bytes, weight.bytes);
  }
  return section;
}

Report::Generation generation_row(const GenerationStage& stage, const Decoder& decoder, const GenerationPlan& plan,
                                  int64_t param_bytes) {
  StepSizes held = stage.sizes;
  if (stage.phase == GenerationPhase::kPrefill) held.past = plan.prompt;
  Report::Generation row{.phase = stage.phase, .context = held.past, .tokens = held.tokens, .batch = held.batch};
  row.memory_bytes = checked_add(param_bytes, stage.analysis.fact(decoder.logits).bytes().constant().value_or(0));
  for (const Decoder::Cache& cache : decoder.caches) {
    if (cache.has_positions()) row.kv_cache_bytes = checked_add(row.kv_cache_bytes, cache.filled_bytes(held));
    row.memory_bytes =
        checked_add(row.memory_bytes, byte_size(cache.past.type, checked_product(held.shape_of(cache.past.shape))));
  }
  if (stage.times_us.empty()) return row;
  const Summary times = summarize(stage.times_us);
  row.steps = std::ssize(stage.times_us);
  row.median_us = times.median;
  row.p90_us = times.p90;
  row.spread = times.spread;
  row.tokens_per_s = 1e6 * static_cast<double>(row.batch * row.tokens) / times.median;
  row.first_token_us = stage.first_token_us;
  row.generated_ids = stage.generated_ids;
  return row;
}

// Where the traced steps were the slower ones, FindingSearch takes the profiler's part out.
void scale_to_step(Report& profiled, double traced_us, double plain_us) {
  for (Report::Kernel& kernel : profiled.kernels) kernel.median_us *= std::max(plain_us / traced_us, 1.0);
  profiled.latency->median_us = plain_us;
}

void add_step_kernels(Report::Generation& row, Report& profiled, const StepParts& parts) {
  std::map<std::string_view, std::string> blocks;
  for (const Report::Kernel& kernel : profiled.kernels) blocks.try_emplace(kernel.label);
  name_blocks(blocks);

  const FindingSearch times(profiled);
  std::array<double, 4> us_of_part{};
  std::map<std::tuple<std::string, std::string, StepPart>, Report::StepKernel> alike;
  for (const Report::Kernel& kernel : profiled.kernels) {
    const StepPart part = part_of_kernel(kernel, parts);
    // Where names do not tell the layers, the same operator on the same shapes does.
    const bool is_in_block = blocks[kernel.label] != kernel.label;
    const std::string name = is_in_block ? blocks[kernel.label] : kernel.op_type + " " + kernel.input_shapes;
    Report::StepKernel& sum = alike
                                  .try_emplace({name, kernel.op_type, part},
                                               Report::StepKernel{kernel.label, kernel.op_type, part, 0, 0, 0, 0, 0})
                                  .first->second;
    if (++sum.count > 1) sum.name = name;
    sum.median_us += times.time_of(kernel);
    sum.share = sum.median_us / *row.median_us;
    add_known(sum.macs, kernel.macs);
    add_known(sum.weight_bytes, part == StepPart::kWeights ? kernel.weight_bytes : std::nullopt);
    us_of_part[static_cast<size_t>(part)] += times.time_of(kernel);
  }
  for (auto& [key, sum] : alike) row.kernels.push_back(std::move(sum));
  std::ranges::stable_sort(row.kernels, std::greater(), &Report::StepKernel::median_us);
  row.attention_us = us_of_part[static_cast<size_t>(StepPart::kAttention)];
  row.weights_us = us_of_part[static_cast<size_t>(StepPart::kWeights)];
  row.cache_copy_us = us_of_part[static_cast<size_t>(StepPart::kCacheCopy)];
  row.other_us = std::max(*row.median_us - *row.attention_us - *row.weights_us - *row.cache_copy_us, 0.0);
}

}  // namespace onnxscope
