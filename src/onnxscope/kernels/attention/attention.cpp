#include "onnxscope/ops/attention.h"

#include <algorithm>

#include "onnxscope/kernels/attention/attention_core.h"
#include "onnxscope/kernels/attention/attention_operands.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"

namespace onnxscope {
namespace {

struct StandardAttention {
  static constexpr int kMask = 3, kPastKey = 4, kKeyCounts = 6;

  void operator()(KernelCall& call) const {
    Attention attention = settings;
    attention.query = heads_of(call.input(0), query_heads);
    set_keys_and_values(attention, call, heads_of(call.input(1), key_heads), heads_of(call.input(2), key_heads),
                        kPastKey);
    attention.output = output_floats(call, 0);
    attention.output_heads_first = call.input(0).rank() == 4;
    attention.scores = optional_output_floats(call, 3);

    Tensor converted_mask;
    if (const Tensor* mask = call.optional_input(kMask)) {
      if (mask->type() == DataType::kBool) {
        attention.keep = ScoreOperand(mask);
      } else {
        attention.bias = ScoreOperand(converted_mask = convert(*mask, DataType::kFloat32));
      }
      if (mask->rank() > 0) attention.sequence.keys = mask->dim(-1);
    }
    const std::vector<Attention::Sequence> sequences = padded_sequences(call, attention);
    attention.sequences = sequences;
    attend(attention);
  }

  // In a cache that is kept outside the operator, the queries are the last of the keys that are not padding.
  static std::vector<Attention::Sequence> padded_sequences(const KernelCall& call, const Attention& attention) {
    std::vector<Attention::Sequence> sequences;
    if (!call.has_input(kKeyCounts)) return sequences;
    for (const int64_t keys : call.input(kKeyCounts).to_ints()) {
      require(keys >= 0 && keys <= attention.key.positions, "{} of {} keys cannot be valid", keys,
              attention.key.positions);
      const int64_t first =
          call.has_input(kPastKey) ? attention.sequence.first_query : keys - attention.query.positions;
      sequences.push_back({first, std::min(keys, attention.sequence.keys)});
    }
    return sequences;
  }

  Attention settings;
  int64_t query_heads, key_heads;
};

Kernel make_standard_attention(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  const DataType precision = attributes.type("softmax_precision", DataType::kFloat32);
  if (!is_floating(precision)) unsupported("no kernel takes a softmax in {}", name_of(precision));
  if (setup.has_input(StandardAttention::kMask) && bit_width(setup.type(StandardAttention::kMask)) == 0) {
    setup.refuse_type(StandardAttention::kMask);
  }
  setup.require_type(StandardAttention::kKeyCounts, {DataType::kInt64});
  const int64_t stage = attributes.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3, but is {}", stage);
  const Attention settings{
      .scale = attributes.has("scale") ? std::optional(attributes.real("scale")) : std::nullopt,
      .softcap = attributes.real("softcap", 0),
      .keys_before = attributes.integer("left_window_size", -1),
      .keys_after = attributes.flag("is_causal") ? 0 : attributes.integer("right_window_size", -1),
      .scores_stage = static_cast<Attention::Stage>(stage),
  };
  attributes.ignore({"right_window_size"});
  return StandardAttention{settings, attributes.integer("q_num_heads", 0), attributes.integer("kv_num_heads", 0)};
}

}  // namespace

void add_attention_kernels(KernelTable& table) {
  table.add(computed_in_float32({kOnnx, "Attention", make_standard_attention},
                                inputs_at(StandardAttention::kMask, StandardAttention::kKeyCounts)));
  table.add(computed_in_float32({kOnnxPreview, "FlexAttention", make_standard_attention}));
}

}  // namespace onnxscope
