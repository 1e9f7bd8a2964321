#include "onnxscope/ops/contrib_attention.h"

#include <algorithm>
#include <memory>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/attention/attention_operands.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/scratch.h"

namespace onnxscope {
namespace {

// What Attention, QAttention and MultiHeadAttention have in common.
struct MaskedAttention {
  MaskedAttention(const KernelSetup& setup, int mask, int score_bias)
      : heads(setup.attributes().integer("num_heads")),
        filter(setup.attributes().real("mask_filter_value", -10000)),
        mask_input(mask),
        score_bias_input(score_bias) {
    setup.require_type(mask, {DataType::kInt32});
    if (setup.has_input(mask) && setup.input(mask).shape && setup.input(mask).shape->size() > 3) {
      unsupported("no kernel takes a mask of rank 4");
    }
    settings.scale = nonzero_scale(setup.attributes());
    settings.keys_after = setup.attributes().flag("unidirectional") ? 0 : -1;
  }

  // Each sample's end, and then perhaps each one's start.
  ScoreOperand bias_from_lengths(const Tensor& mask, int64_t batch, int64_t keys, simd::Scratch& scratch) const {
    require(mask.size() == batch || mask.size() == 2 * batch, "a mask of {} lengths does not fit a batch of {}",
            mask.size(), batch);
    auto* bias = scratch.get<float>(checked_mul(batch, keys));
    for (int64_t sample = 0; sample < batch; ++sample) {
      const int64_t end = mask.int_at(sample), begin = mask.size() == batch ? 0 : mask.int_at(batch + sample);
      for (int64_t key = 0; key < keys; ++key) bias[sample * keys + key] = key >= begin && key < end ? 0 : filter;
    }
    return {bias, {{batch, 1, 1, keys}}};
  }

  ScoreOperand bias_from(const Tensor& mask, const Heads& key) const {
    thread_local simd::Scratch scratch;
    if (mask.rank() == 1) return bias_from_lengths(mask, key.batch, key.positions, scratch);
    if (mask.rank() > 3) unsupported("no kernel takes a mask of rank 4");
    auto* bias = scratch.get<float>(mask.size());
    std::transform(mask.data<int32_t>(), mask.data<int32_t>() + mask.size(), bias,
                   [this](int32_t kept) { return kept > 0 ? 0 : filter; });
    return {bias, {{mask.dim(0), 1, mask.rank() == 3 ? mask.dim(1) : 1, mask.dim(-1)}}};
  }

  void finish(const KernelCall& call, Attention& attention) const {
    if (call.has_input(mask_input)) attention.bias = bias_from(call.input(mask_input), attention.key);
    attention.second_bias = ScoreOperand(call.optional_input(score_bias_input));
    attention.output = output_floats(call, 0);
    attend(attention);
  }

  Attention settings;
  int64_t heads;
  float filter;
  int mask_input, score_bias_input;
};

// (values - zero point) * scale, where those two are single or have an element for each column.
Tensor dequantized_columns(const Tensor& values, const Tensor& scale, const Tensor* zero_point) {
  Tensor result = convert(values, DataType::kFloat32);
  const int64_t width = values.dim(-1);
  const auto apply = [&](simd::Binary op, const Tensor& given) {
    const Tensor operand = convert(given, DataType::kFloat32);
    require(operand.size() == 1 || operand.size() == width, "{} scales or zero points do not fit {} columns",
            operand.size(), width);
    auto* x = result.mutable_data<float>();
    if (operand.size() == 1) return simd::binary_right_scalar(op, x, *operand.data<float>(), x, result.size());
    for (int64_t i = 0; i < result.size(); i += width) simd::binary(op, x + i, operand.data<float>(), x + i, width);
  };
  if (zero_point != nullptr) apply(simd::Binary::kSub, *zero_point);
  apply(simd::Binary::kMul, scale);
  return result;
}

class ProjectedAttention {
 public:
  explicit ProjectedAttention(KernelSetup& setup)
      : quantized_(setup.node().op_type == "QAttention"),
        inputs_(quantized_ ? kQAttentionInputs : kAttentionInputs),
        masked_(setup, inputs_.mask, inputs_.score_bias),
        widths_(setup.attributes().integers("qkv_hidden_sizes")) {
    if (setup.attributes().flag("do_rotary") || setup.attributes().flag("past_present_share_buffer")) {
      unsupported("no kernel takes do_rotary or past_present_share_buffer");
    }
    const auto is_settled = [&](int index) { return !setup.has_input(index) || setup.constant(index) != nullptr; };
    const Tensor* weights = setup.constant(kWeights);
    if (quantized_) {
      for (const int i : {0, kWeights, kInputZero, kWeightZero})
        setup.require_type(i, {DataType::kUint8, DataType::kInt8});
      if (setup.constant(kWeightScale) == nullptr || !is_settled(kWeightZero)) return;
    }
    if (weights == nullptr || weights->rank() != 2) return;
    packed_ = pack(*weights, setup.constant(kWeightScale), setup.constant(kWeightZero));
    setup.mark_packed(kWeights);
  }

  void operator()(KernelCall& call) const {
    const Tensor& x = call.input(0);
    const std::array shape{x.dim(0), x.dim(1), call.input(kWeights).dim(1)};
    const float* projected = project(call);
    const int64_t width = widths_.empty() ? shape[2] / 3 : widths_[0], heads = masked_.heads;
    Attention attention = masked_.settings;
    attention.query = Heads::in_columns(projected, shape, 0, heads, width / heads);
    attention.key = Heads::in_columns(projected, shape, width, heads, width / heads);
    attention.value = Heads::in_columns(projected, shape, 2 * width, heads, (shape[2] - 2 * width) / heads);
    if (call.has_input(inputs_.past) || call.has_output(1)) join_cache(call, attention);
    masked_.finish(call, attention);
  }

 private:
  static constexpr int kWeights = ProjectedAttentionInputs::kWeights;
  static constexpr int kInputScale = 3, kWeightScale = 4, kInputZero = 6, kWeightZero = 7;

  std::shared_ptr<const simd::PackedMatrix> pack(const Tensor& stored, const Tensor* scale, const Tensor* zero) const {
    const Tensor weights = quantized_ ? dequantized_columns(stored, *scale, zero) : convert(stored, DataType::kFloat32);
    return std::make_shared<simd::PackedMatrix>(simd::Matrix{weights.data<float>(), weights.dim(1)}, weights.dim(0),
                                                weights.dim(1));
  }

  const float* project(const KernelCall& call) const {
    const Tensor& given = call.input(0);
    const Tensor x =
        quantized_ ? dequantized_columns(given, call.input(kInputScale), call.optional_input(kInputZero)) : given;
    const auto weights = packed_ ? packed_
                                 : pack(call.input(kWeights), quantized_ ? &call.input(kWeightScale) : nullptr,
                                        call.optional_input(kWeightZero));
    const int64_t rows = checked_mul(x.dim(0), x.dim(1)), columns = call.input(kWeights).dim(1);
    thread_local simd::Scratch scratch;
    auto* projected = scratch.get<float>(checked_mul(rows, columns));
    simd::gemm({rows,
                columns,
                x.dim(2),
                {x.data<float>(), x.dim(2)},
                weights.get(),
                projected,
                columns,
                {.column_bias = optional_input_floats(call, ProjectedAttentionInputs::kBias)}});
    return projected;
  }

  // The cache is one tensor, with all keys before all values.
  void join_cache(const KernelCall& call, Attention& attention) const {
    const Heads fresh = attention.key;
    Heads past = call.has_input(inputs_.past) ? past_heads(call.input(inputs_.past)) : Heads{};
    float* present = present_memory(call, 0, fresh, checked_mul(2, checked_add(past.positions, fresh.positions)));
    attention.key = append_to_cache(past, fresh, present);
    past.data = past.at(past.batch, 0);
    attention.value = append_to_cache(past, attention.value, present + fresh.batch * attention.key.batch_stride);
    attention.sequence.first_query = past.positions;
  }

  bool quantized_;
  ProjectedAttentionInputs inputs_;
  MaskedAttention masked_;
  std::vector<int64_t> widths_;
  std::shared_ptr<const simd::PackedMatrix> packed_;
};

// Input `part`, with its share of the bias. Keys and values that come with their heads first have had it already.
Heads biased_heads(const KernelCall& call, int part, int64_t heads) {
  const Tensor& x = call.input(part);
  Heads view = heads_of(x, heads);
  if (!call.has_input(kMultiHeadInputs.bias) || x.rank() == 4 || x.size() == 0) return view;
  thread_local simd::Scratch scratch[3];
  auto* biased = scratch[part].get<float>(x.size());
  const float* bias = input_floats(call, kMultiHeadInputs.bias) + part * call.input(0).dim(2);
  const int64_t width = x.dim(2);
  for_each_row("attention bias", x.size() / width, width, [&](int64_t row) {
    simd::binary(simd::Binary::kAdd, x.data<float>() + row * width, bias, biased + row * width, width);
  });
  view.data = biased;
  return view;
}

Kernel make_multi_head_attention(KernelSetup& setup) {
  if (!setup.has_input(1) || !setup.has_input(2)) unsupported("no kernel takes packed keys and values");
  if (setup.node().has_output(3)) unsupported("no kernel gives the output 'qk'");
  return [masked = MaskedAttention(setup, kMultiHeadInputs.mask, kMultiHeadInputs.score_bias)](KernelCall& call) {
    require(call.input(0).rank() == 3, "packed queries cannot come with keys and values");
    Attention attention = masked.settings;
    attention.query = biased_heads(call, 0, masked.heads);
    set_keys_and_values(attention, call, biased_heads(call, 1, masked.heads), biased_heads(call, 2, masked.heads),
                        kMultiHeadInputs.past_key);
    if (attention.query.positions == 1) attention.keys_after = -1;  // as in onnxruntime, a lone query sees every key
    masked.finish(call, attention);
  };
}

Kernel make_projected_attention(KernelSetup& setup) { return ProjectedAttention(setup); }

}  // namespace

void add_contrib_attention_kernels(KernelTable& table) {
  table.add(computed_in_float32({kMicrosoft, "Attention", make_projected_attention}, inputs_at(3)));
  table.add(computed_in_float32({kMicrosoft, "QAttention", make_projected_attention}, inputs_at(0, 1, 5, 6, 7)));
  table.add(computed_in_float32({kMicrosoft, "MultiHeadAttention", make_multi_head_attention}, inputs_at(4)));
}

}  // namespace onnxscope
