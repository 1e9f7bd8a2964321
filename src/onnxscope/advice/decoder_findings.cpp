#include "onnxscope/advice/decoder_findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

constexpr double kLeastShareOfStep = 0.03;

bool was_run(const DecoderStep& step) { return step.row.median_us.has_value(); }

KernelPositions kernels_with(const DecoderStep& step, FunctionRef<bool(NodeId)> is_wanted) {
  return step.search.select([&](const Report::Kernel& kernel) {
    return std::ranges::any_of(kernel.nodes, [&](int64_t id) { return is_wanted(static_cast<NodeId>(id)); });
  });
}

// " (60 kernels, 12.0 ms, 36% of the time; ...)", or nothing where no kernel does only this.
std::string evidence_in(const DecoderStep& step, const KernelPositions& kernels) {
  return kernels.empty() ? "" : fmt::format(" ({})", step.search.evidence(kernels));
}

Report::Measure saving_in(const DecoderStep& step, const KernelPositions& kernels, double share = 1) {
  return kernels.empty() ? std::nullopt : Report::Measure(share * step.search.time_of(kernels));
}

// Each remedy is another export, which is then measured at the same sizes.
void add_finding(const DecoderStep& step, Report::Finding finding) {
  Invocation changed{"CHANGED.onnx"};
  const bool is_prompt = step.row.phase == GenerationPhase::kPrefill;
  changed.options.push_back(
      {is_prompt ? "--prompt" : "--context", std::to_string(is_prompt ? step.row.tokens : step.row.context)});
  if (step.row.batch > 1) changed.options.push_back({"--batch", std::to_string(step.row.batch)});
  step.search.add(std::move(finding), changed.command("llm"));
}

bool is_only_copying(const DecoderStep& step, int64_t position) {
  return std::ranges::all_of(step.search.kernel(position).nodes,
                             [&](int64_t id) { return step.parts.of_node[id] >= StepPart::kCacheCopy; });
}

void find_repeated_heads(const DecoderStep& step) {
  const std::vector<NodeId>& repeating = step.parts.repeating;
  KernelPositions kernels = kernels_with(step, [&](NodeId id) { return std::ranges::count(repeating, id) > 0; });
  if (repeating.empty() || (was_run(step) && kernels.empty())) return;
  const Node& first = step.analysis.graph->node(repeating.front());
  const Dim times =
      floor_div(step.analysis.fact(first.outputs[0]).elements(), step.analysis.fact(first.inputs[0]).elements());
  add_finding(step,
              {"keys-expanded",
               fmt::format("At a context of {}, each step writes the keys and values out {} times, once for each "
                           "query head that shares them{}",
                           digits_text(step.row.context), times, evidence_in(step, kernels)),
               "Export with GroupQueryAttention, as onnxruntime-genai's model builder does, or with the Attention "
               "operator of opset 23. Both read a shared head where it lies",
               saving_in(step, kernels), kernels});
}

void find_copied_cache(const DecoderStep& step) {
  if (!step.copies_cache) return;
  KernelPositions kernels =
      kernels_with(step, [&](NodeId id) { return step.parts.of_node[id] == StepPart::kCacheCopy; });
  std::erase_if(kernels, [&](int64_t position) { return !is_only_copying(step, position); });
  const bool is_hidden = was_run(step) && kernels.empty();
  add_finding(step,
              {"cache-copied",
               fmt::format("At a context of {}, each step copies the whole cache of {} to add one token{}",
                           digits_text(step.row.context), bytes_text(step.row.kv_cache_bytes),
                           is_hidden ? ". That happens inside attention's kernels, and counts as their time"
                                     : evidence_in(step, kernels)),
               "Export with an operator that writes into the past's own memory, and bind the past and the present "
               "to one buffer: GroupQueryAttention, as onnxruntime-genai's model builder gives, or TensorScatter",
               saving_in(step, kernels), kernels});
}

// The last product on the way to the logits.
NodeId head_of(const DecoderStep& step, ValueId logits) {
  const Graph& graph = *step.analysis.graph;
  std::vector<ValueId> pending{logits};
  constexpr size_t kMostVisits = 32;
  for (size_t next = 0; next < std::min(pending.size(), kMostVisits); ++next) {
    const NodeId id = pending[next] != kAbsent ? graph.value(pending[next]).producer : kAbsent;
    if (id == kAbsent || step.analysis.concrete.runs[graph.node(id).scope] == 0) continue;
    if (step.parts.of_node[id] == StepPart::kWeights) return id;
    const Node& node = graph.node(id);
    const size_t place = std::ranges::find(node.outputs, pending[next]) - node.outputs.begin();
    for (const Attribute& branch : node.attributes) {
      if (branch.subgraph != kAbsent && node.is("If")) pending.push_back(graph.scope(branch.subgraph).outputs[place]);
    }
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return kAbsent;
}

void find_needless_logits(const Decoder& decoder, const DecoderStep& step) {
  const NodeId head = head_of(step, decoder.logits);
  if (head == kAbsent || step.row.tokens < 2) return;
  const Node& node = step.analysis.graph->node(head);
  const Fact& logits = step.analysis.fact(node.outputs[0]);
  if (!logits.shape || logits.shape->empty() ||
      logits.elements() != logits.shape->back() * step.row.batch * step.row.tokens)
    return;
  const KernelPositions kernels = kernels_with(step, [&](NodeId id) { return id == head; });
  const auto macs = static_cast<double>(step.analysis.concrete.of(node).macs.constant().value_or(0));
  const bool matters = was_run(step) ? step.search.matters(step.search.time_of(kernels), kLeastShareOfStep)
                                     : macs >= kLeastShareOfStep * static_cast<double>(step.row.macs.value_or(0));
  if (!matters) return;
  add_finding(step, {"logits-for-whole-prompt",
                     fmt::format("The prompt's step computes {} of logits for all {} tokens, and only the last token's "
                                 "are used{}",
                                 bytes_text(logits.bytes().constant().value_or(0)), digits_text(step.row.tokens),
                                 evidence_in(step, kernels)),
                     "Keep only the last position before the final product: logits_to_keep=1 in transformers, or "
                     "prune_lm_head=true in onnxruntime-genai's model builder. The first token then comes sooner",
                     saving_in(step, kernels, 1 - 1 / static_cast<double>(step.row.tokens)), kernels});
}

void find_widened_weights(const DecoderStep& step) {
  const Graph& graph = *step.analysis.graph;
  const auto is_packed = [&](NodeId id) {
    return graph.node(id).op_type == "MatMulNBits" && step.parts.of_node[id] == StepPart::kWeights;
  };
  const auto allows_int8 = [&](NodeId id) { return Attributes(graph.node(id)).integer("accuracy_level", 0) == 4; };
  KernelPositions kernels = kernels_with(step, is_packed);
  std::erase_if(kernels, [&](int64_t position) {
    const Report::Kernel& kernel = step.search.kernel(position);
    return kernel.device == DeviceKind::kGpu || kernel.dtype == name_of(DataType::kInt8);
  });
  const auto strict = std::ranges::find_if(
      graph.nodes(), [&](const Node& node) { return is_packed(node.id) && !allows_int8(node.id); });
  const bool is_models_wish = strict != graph.nodes().end();
  if (was_run(step) ? !step.search.matters(step.search.time_of(kernels), kLeastShareOfStep) : !is_models_wish) return;
  const int64_t sample =
      was_run(step) ? *std::ranges::find_if(step.search.kernel(kernels.front()).nodes, is_packed) : strict->id;
  add_finding(
      step,
      {.kind = "weights-without-int8",
       .message = fmt::format("The {}-bit weights are widened and multiplied as real numbers{}",
                              Attributes(graph.node(static_cast<NodeId>(sample))).integer("bits", 4),
                              evidence_in(step, kernels)),
       .remedy = is_models_wish ? "Quantise with accuracy_level=4, which lets a processor multiply them as int8, and "
                                  "check the results with `onnxscope compare`"
                                : "The model allows int8 arithmetic, which this engine does not use. onnxruntime does",
       .kernels = kernels});
}

}  // namespace

void find_decoder_faults(const Decoder& decoder, const DecoderStep& prefill, const DecoderStep& decode) {
  find_repeated_heads(decode);
  find_copied_cache(decode);
  find_widened_weights(decode);
  find_needless_logits(decoder, prefill);
}

}  // namespace onnxscope
