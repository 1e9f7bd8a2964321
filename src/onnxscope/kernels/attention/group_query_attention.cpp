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
  int64_t cache_window;  // the least that a sliding cache keeps; 0 where the cache keeps everything
};

// One call. Each sample has its own length, and the cache may be a buffer with room to spare. A sliding cache holds
// only the latest positions: they are joined to the new ones in working memory, and the present takes the end of that.
class GroupQueryStep : GroupQueryInputs {
 public:
  GroupQueryStep(const GroupQuerySettings& settings, const KernelCall& call)
      : settings_(settings),
        call_(call),
        tokens_(call.input(0).dim(1)),
        new_keys_(call.input(call.has_input(1) ? 1 : 0).dim(1)),
        total_(call.input(kTotalLength).int_at(0)),
        stored_(call.has_input(kPastKey) ? call.input(kPastKey).dim(2) : 0) {
    require(tokens_ <= total_ || slides(), "the total length {} is less than that of the queries, {}", total_, tokens_);
    require(new_keys_ == tokens_ || new_keys_ == 0, "it needs as many new keys as queries, or none");
    require(stored_ >= settings.cache_window, "a cache of {} cannot hold a window of {}", stored_,
            settings.cache_window);
    require(!call.has_input(kScoreBias) || call.input(kScoreBias).dim(3) >= total_,
            "the bias does not cover every key");
    for (int64_t sample = 0; sample < call.input(kLastPositions).size(); ++sample) add_sample(sample);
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
  struct Sample {
    int64_t first_position, valid_tokens;  // of the queries
    int64_t old_rows, new_rows;            // of keys: taken from the past, and appended to them
  };

  bool slides() const { return settings_.cache_window > 0; }
  bool is_padded() const { return call_.has_input(kQueryLengths); }
  bool is_prompt() const { return tokens_ == total_ && !is_padded(); }

  // How many positions of a sequence the cache holds. A full sliding cache drops all that lie outside the next window.
  int64_t resident(int64_t length) const {
    if (!slides() || length <= stored_) return length;
    return length - round_up(length - stored_, stored_ - settings_.cache_window + 1);
  }

  void add_sample(int64_t index) {
    const int64_t length = call_.input(kLastPositions).int_at(index) + 1;
    const int64_t valid = is_padded() ? call_.input(kQueryLengths).int_at(index) : tokens_;
    require(valid >= 0 && valid <= tokens_, "{} of {} queries cannot be valid", valid, tokens_);
    const int64_t past = is_prompt() ? 0 : length - valid;
    const int64_t cached = new_keys_ == 0 ? length : past, old_rows = resident(cached), dropped = cached - old_rows;
    require(length > 0 && length <= total_ && past >= dropped && past >= 0 && old_rows <= stored_,
            "the last position {} does not fit {} new tokens, a cache of {} and a total length of {}", length - 1,
            valid, stored_, total_);
    samples_.push_back({past, valid, old_rows, std::min(new_keys_, valid)});
    sequences_.push_back({past - dropped, length - dropped});
  }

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
    if (token >= samples_[sample].valid_tokens) return {};  // padding may lie beyond the last angle
    int64_t position = samples_[sample].first_position + token;
    if (const Tensor* ids = call_.optional_input(kPositions)) {
      const int64_t at = is_prompt() ? 0 : sample * tokens_ + token;
      require(at < ids->size(), "{} position ids are too few", ids->size());
      position = checked_add(ids->int_at(at), is_prompt() ? token : 0);
    }
    const Tensor& cos = call_.input(kCos);
    const int64_t start = checked_position(position, cos) * cos.dim(1);
    return {cos.data<float>() + start, input_floats(call_, kSin) + start, cos.dim(1), settings_.interleaved};
  }

  float* write_head(const Heads& from, int64_t index, int64_t rows, bool rotates, float* to) const {
    const int64_t sample = index / from.heads, head = index % from.heads;
    for (int64_t token = 0; token < rows; ++token, to += from.size) {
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
                 [&](int64_t index) { write_head(given, index, tokens_, true, memory + index * all.head_stride); });
    return all;
  }

  Heads cached(int part) const {
    const Heads given = fresh(1 + part);
    const Heads past = call_.has_input(kPastKey) ? past_heads(call_.input(kPastKey + part)) : Heads{};
    const int64_t capacity = slides() ? stored_ + new_keys_ : std::max(total_, stored_);
    thread_local simd::Scratch staged[2];
    float* joined = slides()
                        ? staged[part].get<float>(checked_product({{given.batch, given.heads, capacity, given.size}}))
                        : present_memory(call_, part, given, capacity);
    if (joined == past.data && past.head_stride > 0) return extended(past, given, part, joined);
    const Heads all = Heads::heads_first(joined, given.batch, given.heads, capacity, given.size);
    for_each_row(
        "append to cache", all.head_stride == 0 ? 0 : all.batch * all.heads, all.head_stride, [&](int64_t index) {
          const Sample& sample = samples_[index / all.heads];
          float* head = joined + index * all.head_stride;
          float* end = std::copy_n(past.at(index / all.heads, index % all.heads), sample.old_rows * all.size, head);
          end = write_head(given, index, sample.new_rows, settings_.rotates && part == 0, end);
          std::fill(end, head + all.head_stride, 0);
          if (slides() && call_.has_output(1 + part))
            keep_latest(all, index, present_memory(call_, part, given, stored_));
        });
    return all;
  }

  // Where the present is the past's own memory.
  Heads extended(Heads cache, const Heads& given, int part, float* memory) const {
    for_each_row("append to cache", cache.batch * cache.heads, 8 * new_keys_ * cache.size, [&](int64_t index) {
      const Sample& sample = samples_[index / cache.heads];
      write_head(given, index, sample.new_rows, settings_.rotates && part == 0,
                 memory + index * cache.head_stride + sample.old_rows * cache.size);
    });
    cache.positions = std::max(total_, stored_);
    return cache;
  }

  void keep_latest(const Heads& all, int64_t index, float* present) const {
    const int64_t sample = index / all.heads, rows = resident(call_.input(kLastPositions).int_at(sample) + 1);
    float* head = present + index * stored_ * all.size;
    const float* latest = all.at(sample, index % all.heads, sequences_[sample].keys - rows);
    std::fill(std::copy_n(latest, rows * all.size, head), head + stored_ * all.size, 0);
  }

  const GroupQuerySettings& settings_;
  const KernelCall& call_;
  int64_t tokens_, new_keys_, total_, stored_;
  std::vector<Sample> samples_;
  std::vector<Attention::Sequence> sequences_;
};

Kernel make_group_query_attention(KernelSetup& setup) {
  using Inputs = GroupQueryInputs;
  const Attributes& attributes = setup.attributes();
  for (const int i : {Inputs::kLastPositions, Inputs::kTotalLength, Inputs::kQueryLengths})
    setup.require_type(i, {DataType::kInt32});
  setup.require_type(Inputs::kPositions, {DataType::kInt64});
  for (int i = Inputs::kHeadSink + 1; i < Inputs::kQueryLengths; ++i) {
    if (setup.has_input(i)) unsupported("no kernel takes input {}", i);
  }
  if (setup.node().has_output(3)) unsupported("no kernel gives the output 'output_qk'");
  attributes.ignore({"qk_output", "k_quant_type", "v_quant_type", "kv_cache_bit_width", "qk_norm_epsilon",
                     "q_norm_epsilon", "k_norm_epsilon"});
  const int64_t window = attributes.integer("local_window_size", -1);
  const bool slides = attributes.flag("sliding_window_cache");
  require(!slides || window > 0, "a sliding cache needs a 'local_window_size'");
  if (slides && setup.has_input(Inputs::kScoreBias)) unsupported("no kernel takes a bias with a sliding cache");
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
      .cache_window = slides ? window : 0,
  };
  return [settings](KernelCall& call) { GroupQueryStep(settings, call).run(); };
}

}  // namespace

void add_group_query_attention_kernels(KernelTable& table) {
  table.add(
      computed_in_float32({kMicrosoft, "GroupQueryAttention", make_group_query_attention}, inputs_at(5, 6, 9, 16)));
}

}  // namespace onnxscope
