#include "onnxscope/kernels/attention/attention_core.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/thin_gemm.h"

// The scores of a tile of queries stay in the cache from one product to the next, and are never stored whole.
namespace onnxscope {
namespace {

constexpr float kHiddenScore = -std::numeric_limits<float>::infinity();
constexpr int64_t kLeastTileQueries = 48;
constexpr int64_t kMostTileQueries = 192;
constexpr int64_t kTileScores = 48 * 1024;

struct KeyRange {
  int64_t size() const { return end - begin; }

  int64_t begin, end;
};

float scale_of(const Attention& attention) {
  return attention.scale.value_or(1 / std::sqrt(static_cast<float>(attention.query.size)));
}

// Some queries of one head. Its rows hold the scores of the keys that any of them sees.
class QueryTile {
 public:
  QueryTile(const Attention& attention, int64_t sample, int64_t head, int64_t first, int64_t count)
      : attention_(attention), sample_(sample), head_(head), first_(first), count_(count) {
    keys_ = attention.scores != nullptr ? KeyRange{0, attention.key.positions}
                                        : KeyRange{visible(0).begin, visible(count - 1).end};
    thread_local simd::Scratch scratch;
    scores_ = scratch.get<float>(checked_mul(count, keys_.size()));
  }

  // A head's only query, whose scores are computed by others.
  QueryTile(const Attention& attention, int64_t sample, int64_t head, float* scores)
      : attention_(attention), sample_(sample), head_(head), first_(0), count_(1), keys_(visible(0)), scores_(scores) {}

  KeyRange keys() const { return keys_; }

  void make_probabilities() const {
    simd::binary_right_scalar(simd::Binary::kMul, scores_, weigh(0), scores_, keys_.size());
  }

  void run() const {
    const Heads &query = attention_.query, &key = attention_.key, &value = attention_.value;
    const auto shared_head = [&](const Heads& heads) { return head_ / (query.heads / heads.heads); };
    simd::gemm_serial({.m = count_,
                       .n = keys_.size(),
                       .k = query.size,
                       .a = {query.at(sample_, head_, first_), query.position_stride},
                       .b = simd::Matrix{key.at(sample_, shared_head(key), keys_.begin), key.position_stride, true},
                       .c = scores_,
                       .c_stride = keys_.size(),
                       .epilogue = {.scale = scale_of(attention_)}});
    std::array<float, kMostTileQueries> factors;
    for (int64_t row = 0; row < count_; ++row) factors[row] = weigh(row);

    const bool heads_first = attention_.output_heads_first;
    const int64_t stride = heads_first ? value.size : query.heads * value.size;
    float* output =
        attention_.output + first_ * stride +
        (sample_ * query.heads * query.positions + head_ * (heads_first ? query.positions : 1)) * value.size;
    simd::gemm_serial({.m = count_,
                       .n = value.size,
                       .k = keys_.size(),
                       .a = {scores_, keys_.size()},
                       .b = simd::Matrix{value.at(sample_, shared_head(value), keys_.begin), value.position_stride},
                       .c = output,
                       .c_stride = stride});
    for (int64_t row = 0; row < count_; ++row, output += stride) {
      simd::binary_right_scalar(simd::Binary::kMul, output, factors[row], output, value.size);
    }
  }

 private:
  // Neither end falls from one query to the next.
  KeyRange visible(int64_t row) const {
    const Attention::Sequence& sequence =
        attention_.sequences.empty() ? attention_.sequence : attention_.sequences[sample_];
    const int64_t position = sequence.first_query + first_ + row;
    int64_t end = std::min(sequence.keys, attention_.key.positions);
    if (attention_.keys_after >= 0 && attention_.keys_after < end - position) {
      end = std::max<int64_t>(position + attention_.keys_after + 1, 0);
    }
    const bool starts_late = attention_.keys_before >= 0 && attention_.keys_before < position;
    return {starts_late ? std::min(position - attention_.keys_before, end) : 0, end};
  }

  int64_t offset_in(const ScoreOperand& operand, int64_t row, int64_t key) const {
    const auto& strides = operand.strides;
    return sample_ * strides[0] + head_ * strides[1] + (first_ + row) * strides[2] + key * strides[3];
  }

  void apply_masks(int64_t row, KeyRange seen, float* scores) const {
    const int64_t size = seen.size();
    if (const ScoreOperand& keep = attention_.keep; keep.data != nullptr) {
      const uint8_t* kept = static_cast<const uint8_t*>(keep.data) + offset_in(keep, row, seen.begin);
      if (keep.strides[3] != 0) {
        simd::fill_unless(kept, attention_.fill, scores, size);
      } else if (size > 0 && *kept == 0) {
        std::fill_n(scores, size, attention_.fill);
      }
    }
    for (const ScoreOperand* bias : {&attention_.bias, &attention_.second_bias}) {
      if (bias->data == nullptr || size == 0) continue;
      const float* terms = static_cast<const float*>(bias->data) + offset_in(*bias, row, seen.begin);
      if (bias->strides[3] != 0) {
        simd::binary(simd::Binary::kAdd, scores, terms, scores, size);
      } else {
        simd::binary_right_scalar(simd::Binary::kAdd, scores, *terms, scores, size);
      }
    }
  }

  void fill_hidden(float* row, KeyRange seen, float value) const {
    std::fill(row, row + (seen.begin - keys_.begin), value);
    std::fill(row + (seen.end - keys_.begin), row + keys_.size(), value);
  }

  void report(Attention::Stage stage, int64_t row, float factor = 1) const {
    if (attention_.scores == nullptr || attention_.scores_stage != stage) return;
    const Heads& query = attention_.query;
    const int64_t size = keys_.size(), at = (sample_ * query.heads + head_) * query.positions + first_ + row;
    simd::binary_right_scalar(simd::Binary::kMul, scores_ + row * size, factor, attention_.scores + at * size, size);
  }

  // Turns a row of scores into weights, and gives the factor that makes probabilities of them.
  float weigh(int64_t row) const {
    float* whole = scores_ + row * keys_.size();
    report(Attention::Stage::kProduct, row);
    if (const float cap = attention_.softcap; cap > 0) {
      simd::scale_shift(whole, 1 / cap, 0, whole, keys_.size(), {simd::Unary::kTanh});
      simd::binary_right_scalar(simd::Binary::kMul, whole, cap, whole, keys_.size());
    }
    report(Attention::Stage::kCapped, row);

    const KeyRange seen = visible(row);
    float* scores = whole + (seen.begin - keys_.begin);
    apply_masks(row, seen, scores);
    if (attention_.scores != nullptr) fill_hidden(whole, seen, kHiddenScore);
    report(Attention::Stage::kMasked, row);

    const float sink = attention_.sinks != nullptr ? attention_.sinks[head_] : kHiddenScore;
    const float largest =
        std::max({simd::extremes(scores, seen.size()).max, sink, std::numeric_limits<float>::lowest()});
    float total = simd::exp_below(scores, largest, scores, seen.size());
    if (attention_.sinks != nullptr) total += std::exp(sink - largest);
    fill_hidden(whole, seen, 0);
    const float factor = total == 0 ? 0 : 1 / total;
    report(Attention::Stage::kProbabilities, row, factor);
    return factor;
  }

  const Attention& attention_;
  int64_t sample_, head_, first_, count_;
  KeyRange keys_;
  float* scores_;
};

// Tall tiles pack the keys less often; short ones skip more of those that a window hides.
int64_t tile_queries(const Attention& attention) {
  if (attention.keys_before >= 0 || attention.keys_after >= 0) return kLeastTileQueries;
  const int64_t fitting = kTileScores / std::max<int64_t>(attention.key.positions, 1) / kLeastTileQueries;
  return std::clamp(fitting * kLeastTileQueries, 2 * kLeastTileQueries, kMostTileQueries);
}

// A decoder's step. The heads that share keys and values are the rows of one product, so that those are read once.
void attend_with_single_queries(const Attention& attention) {
  const Heads &query = attention.query, &key = attention.key, &value = attention.value;
  const int64_t sharing = query.heads / key.heads, length = key.positions;
  thread_local simd::Scratch scratch;
  auto* scores = scratch.get<float>(checked_product({{query.batch, query.heads, length}}));
  const auto tile_at = [&](int64_t row) {
    return QueryTile(attention, row / query.heads, row % query.heads, scores + row * length);
  };
  simd::thin_gemm_batch(query.batch * key.heads, [&](int64_t group) {
    const int64_t sample = group / key.heads, head = group % key.heads;
    const KeyRange seen = tile_at(group * sharing).keys();
    return simd::ThinGemm{.m = sharing,
                          .n = seen.size(),
                          .k = query.size,
                          .a = query.at(sample, head * sharing),
                          .a_stride = query.head_stride,
                          .b = {key.at(sample, head, seen.begin), key.position_stride, true},
                          .c = scores + group * sharing * length,
                          .c_stride = length,
                          .scale = scale_of(attention)};
  });
  for_each_row("attention", query.batch * query.heads, 8 * length,
               [&](int64_t row) { tile_at(row).make_probabilities(); });
  simd::thin_gemm_batch(query.batch * key.heads, [&](int64_t group) {
    const KeyRange seen = tile_at(group * sharing).keys();
    return simd::ThinGemm{.m = sharing,
                          .n = value.size,
                          .k = seen.size(),
                          .a = scores + group * sharing * length,
                          .a_stride = length,
                          .b = {value.at(group / key.heads, group % key.heads, seen.begin), value.position_stride},
                          .c = attention.output + group * sharing * value.size,
                          .c_stride = value.size};
  });
}

}  // namespace

Heads Heads::heads_first(const float* data, int64_t batch, int64_t heads, int64_t positions, int64_t size) {
  const int64_t head_stride = checked_mul(positions, size);
  return {data, batch, heads, positions, size, checked_mul(heads, head_stride), head_stride, size};
}

Heads Heads::heads_first(const Tensor& tensor) {
  return heads_first(tensor.data<float>(), tensor.dim(0), tensor.dim(1), tensor.dim(2), tensor.dim(3));
}

Heads Heads::positions_first(const Tensor& tensor, int64_t heads) {
  const int64_t size = tensor.rank() == 4 ? tensor.dim(3) : tensor.dim(2) / heads;
  return in_columns(tensor.data<float>(), {tensor.dim(0), tensor.dim(1), heads * size}, 0, heads, size);
}

Heads Heads::in_columns(const float* data, std::array<int64_t, 3> shape, int64_t column, int64_t heads, int64_t size) {
  const auto [batch, positions, width] = shape;
  return {data + column, batch, heads, positions, size, checked_mul(positions, width), size, width};
}

ScoreOperand::ScoreOperand(const void* elements, std::span<const int64_t> shape) : data(elements) {
  int64_t stride = 1;
  for (size_t i = 1; i <= shape.size(); ++i) {
    const int64_t extent = shape[shape.size() - i];
    strides[strides.size() - i] = extent == 1 ? 0 : stride;
    stride = checked_mul(stride, extent);
  }
}

ScoreOperand::ScoreOperand(const Tensor* tensor) {
  if (tensor != nullptr) *this = ScoreOperand(*tensor);
}

void attend(const Attention& attention) {
  const Heads& query = attention.query;
  const bool reports = attention.scores != nullptr && attention.key.positions > 0;
  if (query.positions == 0 || (attention.value.size == 0 && !reports)) return;
  const bool is_step = query.positions == 1 && attention.scores == nullptr;
  if (is_step && query.heads > 0 && attention.key.heads == attention.value.heads)
    return attend_with_single_queries(attention);
  const int64_t height = std::min(tile_queries(attention), query.positions), tiles = ceil_div(query.positions, height);
  const int64_t steps = checked_mul(height * attention.key.positions, (query.size + attention.value.size) / 4 + 4);
  for_each_row("attention", query.batch * query.heads * tiles, steps, [&](int64_t index) {
    const int64_t first = index % tiles * height, head = index / tiles;
    QueryTile(attention, head / query.heads, head % query.heads, first, std::min(height, query.positions - first))
        .run();
  });
}

Heads append_to_cache(const Heads& past, const Heads& fresh, float* present) {
  const bool in_place = present == past.data && past.head_stride > 0;
  Heads all = in_place
                  ? past
                  : Heads::heads_first(present, fresh.batch, fresh.heads, past.positions + fresh.positions, fresh.size);
  all.positions = past.positions + fresh.positions;
  if (all.head_stride == 0) return all;
  const int64_t kept = past.positions * all.size, written = all.positions * all.size - (in_place ? kept : 0);
  for_each_row("append to cache", all.batch * all.heads, written, [&](int64_t index) {
    const int64_t sample = index / all.heads, head = index % all.heads;
    float* start = present + index * all.head_stride;
    float* end = in_place ? start + kept : std::copy_n(past.at(sample, head), kept, start);
    for (int64_t i = 0; i < fresh.positions; ++i) end = std::copy_n(fresh.at(sample, head, i), all.size, end);
  });
  return all;
}

}  // namespace onnxscope
