#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "onnxscope/kernels/attention/attention_core.h"
#include "onnxscope/kernels/attention/cache_view.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/rewrite/patterns/patterns.h"
#include "onnxscope/runtime/fusion/patterns.h"

// Softmax(Where(keep, Q K' * scale, fill) + biases) V, with the Transposes around it turned into strides.
namespace onnxscope {
namespace {

// The fused node's inputs.
enum AttentionInput { kQuery, kKey, kValue, kKeep, kBias, kSecondBias };

struct AttentionLayout {
  std::array<HeadAxes, 3> operands;
  bool output_heads_first = true;
  double scale = 1;
  float fill = 0;
};

void fused_attention_shape(const AttentionLayout& layout, OpContext& context) {
  const auto size = [&](int input, int role) { return context.shape(input, 4)[layout.operands[input][role]]; };
  const auto leading = [&](int input) { return Dims{size(input, 0), size(input, 1)}; };
  agree(size(kQuery, 3), size(kKey, 3), "the sizes of a query and a key");
  Dims scores = broadcast(broadcast(leading(kQuery), leading(kKey)), leading(kValue));
  scores.insert(scores.end(), {size(kQuery, 2), size(kKey, 2)});
  for (const int mask : {kKeep, kBias, kSecondBias}) {
    if (context.has_input(mask)) scores = broadcast(scores, context.shape(mask));
  }
  agree(scores[3], size(kValue, 2), "the numbers of scores and of values");
  if (!layout.output_heads_first) std::swap(scores[1], scores[2]);
  context.set_shape(0, {scores[0], scores[1], scores[2], size(kValue, 3)});
}

// A stride of zero repeats an axis of one.
Heads view_heads(const Tensor& tensor, const HeadAxes& axes) {
  if (const CacheView* cache = CacheView::in(tensor)) return cache->heads();
  const ScoreOperand dense(tensor);
  const auto size = [&](int role) { return tensor.dim(axes[role]); };
  const auto stride = [&](int role) { return dense.strides[axes[role]]; };
  return {tensor.data<float>(), size(0), size(1), size(2), size(3), stride(0), stride(1), stride(2)};
}

void run_fused_attention(const AttentionLayout& layout, KernelCall& call) {
  Tensor& y = call.output(0);
  if (y.size() == 0) return;
  Attention attention{.query = view_heads(call.input(kQuery), layout.operands[kQuery]),
                      .key = view_heads(call.input(kKey), layout.operands[kKey]),
                      .value = view_heads(call.input(kValue), layout.operands[kValue]),
                      .scale = static_cast<float>(layout.scale),
                      .keep = ScoreOperand(call.optional_input(kKeep)),
                      .fill = layout.fill,
                      .bias = ScoreOperand(call.optional_input(kBias)),
                      .second_bias = ScoreOperand(call.optional_input(kSecondBias)),
                      .output = y.mutable_data<float>(),
                      .output_heads_first = layout.output_heads_first};
  attention.query.batch = y.dim(0);
  attention.query.heads = y.dim(layout.output_heads_first ? 1 : 2);
  attention.query.positions = y.dim(layout.output_heads_first ? 2 : 1);
  attention.key.positions = attention.value.positions;  // a mask may repeat a single key's score
  attend(attention);
}

// Empty where the kernel could not take them. Each operand is taken from as far back as a head's elements lie side by
// side.
std::vector<ValueId> fused_inputs(const Rewriter& rewriter, const SpelledAttention& found, AttentionLayout& layout) {
  std::vector<ValueId> inputs;
  for (const std::vector<SpelledAttention::Source>& sources : found.sources) {
    const auto source =
        std::find_if(sources.rbegin(), sources.rend(), [](const auto& each) { return each.axes[3] == 3; });
    if (source == sources.rend() || !rewriter.is_float(source->value)) return {};
    layout.operands[inputs.size()] = source->axes;
    layout.scale *= source->scale;
    inputs.push_back(source->value);
  }
  for (const ValueId mask : {found.keep, found.biases[0], found.biases[1]}) {
    const DataType type = inputs.size() == kKeep ? DataType::kBool : DataType::kFloat32;
    if (mask != kAbsent && (rewriter.fact(mask).type != type || rewriter.rank(mask).value_or(5) > 4)) return {};
    inputs.push_back(mask);
  }
  return inputs;
}

}  // namespace

void fuse_attention(Rewriter& rewriter, Step& step) {
  const auto found = rewriter.is_float(output_of(step)) ? find_attention(rewriter.view(), *step.node) : std::nullopt;
  if (!found) return;
  AttentionLayout layout{.scale = found->scale, .fill = static_cast<float>(found->fill)};
  std::vector<ValueId> inputs = fused_inputs(rewriter, *found, layout);
  if (inputs.empty()) return;
  Step* merging = rewriter.sole_reader(output_of(step));
  layout.output_heads_first = merging == nullptr || !merging->node->is("Transpose") ||
                              !std::ranges::equal(Attributes(*merging->node).integers("perm"), kPositionsFirst);
  Step& last = layout.output_heads_first ? step : *merging;
  const auto shape = [layout](OpContext& context) { fused_attention_shape(layout, context); };
  const auto make = [layout](KernelSetup&) -> Kernel {
    return [layout](KernelCall& call) { run_fused_attention(layout, call); };
  };
  Node node = Rewriter::node_like(rewriter.step_of(*found->chief), "Attention", std::move(inputs), last);
  if (rewriter.replace(last, std::move(node), {{shape, make}}))
    last.reads_heads_in_place = layout.operands[kKey] == kHeadsFirst && layout.operands[kValue] == kHeadsFirst;
}

}  // namespace onnxscope
