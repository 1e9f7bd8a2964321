#include <algorithm>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/attention/attention_operands.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/ops/contrib_attention.h"

namespace onnxscope {
namespace {

struct GroupQuerySettings {
  Attention attention;
  int64_t query_heads, key_heads;
  bool rotates, interleaved, has_zero_sinks;
};

// One call. Each sample has its own length, and the cache may be a buffer with room to spare.
class GroupQueryStep : GroupQueryInputs {
 public:
  GroupQueryStep(const GroupQuerySettings& settings, const KernelCall& call)
      : settings_(settings), call_(call), tokens_(call.input(0).dim(1)), total_(call.input(kTotalLength).int_at(0)) {
    const int64_t stored = call.has_input(kPastKey) ? call.input(kPastKey).dim(2) : 0;
    capacity_ = std::max(total_, stored);
    require(tokens_ <= total_, "the total length {} is less than that of the queries, {}", total_, tokens_);
    require(!call.has_input(1) || call.input(1).dim(1) == tokens_, "it needs as many new keys as queries");
    require(!call.has_input(kScoreBias) || call.input(kScoreBias).dim(3) >= total_,
            "the bias does not cover every key");
    for (const int64_t last : call.input(kLastPositions).to_ints()) {
      const int64_t past = is_prompt() ? 0 : last + 1 - tokens_;
      require(last >= 0 && last < total_ && past >= 0 && past <= stored,
              "the last position {} does not fit {} new tokens, a cache of {} and a total length of {}", last, tokens_,
              stored, total_);
      sequences_.push_back({past, last + 1});
    }
  }

  void run() const {
    Attention attention = settings_.attention;
    attention.query = settings_.rotates ? rotated_queries() : fresh(0);
    attention.key = cached(0);
    attention.value = cached(1);
    attention.sequences = sequences_;
    attention.bias = ScoreOperand(call_.optional_input(kScoreBias));
    const std::vector<float> zeros(settings_.has_zero_sinks ? settings_.query_heads : 0);
    attention.sinks =
        call_.has_input(kHeadSink) || zeros.empty() ? optional_input_floats(call_, kHeadSink) : zeros.data();
    attention.output = output_floats(call_, 0);
    attend(attention);
  }

 private:
  bool is_prompt() const { return tokens_ == total_; }

  // Part 0, 1 or 2, which may all be in the first input.
  Heads fresh(int part) const {
    const int64_t heads = part == 0 ? settings_.query_heads : settings_.key_heads;
    if (call_.has_input(1)) return Heads::positions_first(call_.input(part), heads);
    const Tensor& packed = call_.input(0);
    const int64_t size = packed.dim(2) / (settings_.query_heads + 2 * settings_.key_heads);
    const int64_t before = part == 0 ? 0 : settings_.query_heads + (part - 1) * heads;
    return Heads::in_columns(packed.data<float>(), {packed.dim(0), tokens_, packed.dim(2)}, before * size, heads, size);
  }

  Rotation rotation(int64_t sample, int64_t token) const {
    int64_t position = sequences_[sample].first_query + token;
    if (const Tensor* ids = call_.optional_input(kPositions)) {
      const int64_t at = is_prompt() ? 0 : sample * tokens_ + token;
      require(at < ids->size(), "{} position ids are too few", ids->size());
      position = checked_add(ids->int_at(at), is_prompt() ? token : 0);
    }
    const Tensor& cos = call_.input(kCos);
    const int64_t start = checked_position(position, cos) * cos.dim(1);
    return {cos.data<float>() + start, input_floats(call_, kSin) + start, cos.dim(1), settings_.interleaved};
  }

  float* write_head(const Heads& from, int64_t index, bool rotates, float* to) const {
    const int64_t sample = index / from.heads, head = index % from.heads;
    for (int64_t token = 0; token < tokens_; ++token, to += from.size) {
      (rotates ? rotation(sample, token) : Rotation{})(from.at(sample, head, token), to, from.size);
    }
    return to;
  }

  Heads rotated_queries() const {
    const Heads given = fresh(0);
    thread_local simd::Scratch scratch;
    auto* memory = scratch.get<float>(call_.input(0).size());
    const Heads all = Heads::heads_first(memory, given.batch, given.heads, tokens_, given.size);
    for_each_row("rotate queries", all.head_stride == 0 ? 0 : all.batch * all.heads, 8 * all.head_stride,
                 [&](int64_t index) { write_head(given, index, true, memory + index * all.head_stride); });
    return all;
  }

  Heads cached(int part) const {
    const Heads given = fresh(1 + part);
    const Heads past = call_.has_input(kPastKey) ? Heads::heads_first(call_.input(kPastKey + part)) : Heads{};
    float* present = present_memory(call_, part, given, capacity_);
    const Heads all = Heads::heads_first(present, given.batch, given.heads, capacity_, given.size);
    for_each_row(
        "append to cache", all.head_stride == 0 ? 0 : all.batch * all.heads, all.head_stride, [&](int64_t index) {
          const int64_t sample = index / all.heads;
          float* head = present + index * all.head_stride;
          float* end = std::copy_n(past.at(sample, index % all.heads), sequences_[sample].first_query * all.size, head);
          std::fill(write_head(given, index, settings_.rotates && part == 0, end), head + all.head_stride, 0);
        });
    return all;
  }

  const GroupQuerySettings& settings_;
  const KernelCall& call_;
  int64_t tokens_, total_, capacity_;
  std::vector<Attention::Sequence> sequences_;
};

Kernel make_group_query_attention(KernelSetup& setup) {
  using Inputs = GroupQueryInputs;
  const Attributes& attributes = setup.attributes();
  for (const int i : {Inputs::kLastPositions, Inputs::kTotalLength}) setup.require_type(i, {DataType::kInt32});
  setup.require_type(Inputs::kPositions, {DataType::kInt64});
  for (int i = Inputs::kHeadSink + 1; i < setup.input_count(); ++i) {
    if (setup.has_input(i)) unsupported("no kernel takes input {}", i);
  }
  if (setup.node().has_output(3)) unsupported("no kernel gives the output 'output_qk'");
  if (attributes.flag("sliding_window_cache")) unsupported("no kernel takes a sliding cache");
  attributes.ignore({"qk_output", "k_quant_type", "v_quant_type", "kv_cache_bit_width", "qk_norm_epsilon"});
  const int64_t window = attributes.integer("local_window_size", -1);
  const GroupQuerySettings settings{
      .attention = {.scale = nonzero_scale(attributes),
                    .softcap = attributes.real("softcap", 0),
                    .keys_before = window > 0 ? window - 1 : -1,
                    .keys_after = attributes.flag("causal", true) ? 0 : -1},
      .query_heads = attributes.integer("num_heads"),
      .key_heads = attributes.integer("kv_num_heads"),
      .rotates = attributes.flag("do_rotary"),
      .interleaved = attributes.flag("rotary_interleaved"),
      .has_zero_sinks = attributes.integer("smooth_softmax", 0) == 1,
  };
  return [settings](KernelCall& call) { GroupQueryStep(settings, call).run(); };
}

}  // namespace

void add_group_query_attention_kernels(KernelTable& table) {
  table.add(computed_in_float32({kMicrosoft, "GroupQueryAttention", make_group_query_attention}, inputs_at(5, 6, 9)));
}

}  // namespace onnxscope
