#include "onnxscope/analysis/decoder/steps.h"

#include <algorithm>
#include <limits>

#include "onnxscope/analysis/fitting.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/ops/contrib_attention.h"

namespace onnxscope {
namespace {

// A mask for each query is causal, and one of real numbers with more than two axes is added to the scores.
Tensor mask_at(const Decoder::Input& input, const Shape& shape, const StepSizes& sizes) {
  constexpr float kHidden = -65504;  // the least that float16 holds
  const bool is_added = is_floating(input.type) && shape.size() > 2;
  const int64_t keys = shape.empty() ? 1 : shape.back(), queries = shape.size() > 2 ? shape.end()[-2] : 1;
  Tensor mask(DataType::kFloat32, shape);
  for (int64_t row = 0; row * keys < mask.size(); ++row) {
    const int64_t seen = std::clamp<int64_t>(sizes.total() - (queries - 1 - row % queries), 0, keys);
    float* line = mask.mutable_data<float>() + row * keys;
    std::fill_n(std::fill_n(line, seen, is_added ? 0 : 1), keys - seen, is_added ? kHidden : 0);
  }
  return convert(mask, input.type);
}

int64_t rows_of(const Analysis& analysis, const Node& node, size_t input) {
  const Dims shape = node.has_input(input) ? analysis.fact(node.inputs[input]).shape.value_or(Dims()) : Dims();
  return shape.size() == 2 ? shape[0].constant().value_or(INT64_MAX) : INT64_MAX;
}

// Shape rules do not look at indices, so these are only found out in a run.
bool passes_a_table(const Analysis& analysis, const Node& node, int64_t total) {
  if (node.op_type == "GroupQueryAttention") return total > rows_of(analysis, node, GroupQueryInputs::kCos);
  if (node.op_type == "RotaryEmbedding") return total > rows_of(analysis, node, 2);
  if (node.op_type == "EmbedLayerNormalization") return total > rows_of(analysis, node, 3);
  if (!node.is("Gather") || !node.has_input(1) || Attributes(node).integer("axis", 0) != 0) return false;
  const Tensor* indices = analysis.fact(node.inputs[1]).constant.get();
  return indices != nullptr && indices->size() > 0 &&
         std::ranges::max(indices->to_ints()) >= rows_of(analysis, node, 0);
}

bool has_room(const Analysis& analysis, const Decoder& decoder, const StepSizes& sizes) {
  const auto overflows = [&](const Decoder::Cache& cache) {
    return cache.kind == CacheKind::kBuffer && !cache.wraps &&
           sizes.total() > sizes.shape_of(cache.past.shape)[cache.axis];
  };
  const auto overruns = [&](const Node& node) {
    return analysis.concrete.runs[node.scope] != 0 && passes_a_table(analysis, node, sizes.total());
  };
  return analysis.fact(decoder.logits).elements() != 0 && std::ranges::none_of(decoder.caches, overflows) &&
         std::ranges::none_of(analysis.graph->nodes(), overruns);
}

}  // namespace

Tensor contents_at(const Decoder::Input& input, const StepSizes& sizes) {
  const Shape shape = sizes.shape_of(input.shape);
  if (input.role == InputRole::kMask) return mask_at(input, shape, sizes);
  const int64_t first = input.role == InputRole::kTotalLength    ? sizes.total()
                        : input.role == InputRole::kLastPosition ? sizes.total() - 1
                        : input.role == InputRole::kUsesCache    ? std::min<int64_t>(sizes.past, 1)
                                                                 : sizes.past;
  std::vector<int64_t> values(checked_product(shape), first);
  if (input.role == InputRole::kPositions && !shape.empty()) {
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] += i % shape.back();
  }
  return Tensor::from_ints(values, shape, input.type);
}

std::map<ValueId, Fact> step_facts(const Decoder& decoder, const StepSizes& sizes) {
  std::map<ValueId, Fact> facts;
  const auto add = [&](const Decoder::Input& input) {
    facts[input.value] = input.role == InputRole::kUsesCache
                             ? Fact::of(contents_at(input, sizes))
                             : Fact::tensor(input.type, to_dims(sizes.shape_of(input.shape)));
  };
  std::ranges::for_each(decoder.inputs, add);
  std::ranges::for_each(decoder.caches, add, &Decoder::Cache::past);
  return facts;
}

Analysis analyze_step(std::shared_ptr<const Graph> graph, const Decoder& decoder, const StepSizes& sizes,
                      const OperatorTable& operators) {
  Fit fit{.inputs = {.concrete = step_facts(decoder, sizes)}};
  for (const Decoder::Input& input : decoder.inputs) {
    Fact& fact = fit.inputs.concrete[input.value];
    if (follows_from_sizes(input.role) && fact.elements().constant() <= limits::kFoldedInputElements)
      fact = Fact::of(contents_at(input, sizes));
  }
  fit.inputs.symbolic = fit.inputs.concrete;
  fit.inference = infer(*graph, fit.inputs.concrete, {.operators = &operators});
  return analyze_fit(std::move(graph), std::move(fit), {}, operators);
}

std::optional<int64_t> most_positions(const std::shared_ptr<const Graph>& graph, const Decoder& decoder,
                                      StepSizes sizes, int64_t wanted, const OperatorTable& operators) {
  sizes.tokens = 1;
  const auto takes = [&](int64_t total) {
    sizes.past = total - 1;
    sizes.capacity = total;
    try {
      return has_room(analyze_step(graph, decoder, sizes, operators), decoder, sizes);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput || total <= 2) throw;  // so short a step fails for another reason
      return false;
    }
  };
  if (takes(wanted)) return std::nullopt;
  int64_t enough = takes(2) ? 2 : 1, too_many = wanted;
  while (too_many - enough > 1) {
    const int64_t middle = enough + (too_many - enough) / 2;
    (takes(middle) ? enough : too_many) = middle;
  }
  return enough;
}

}  // namespace onnxscope
