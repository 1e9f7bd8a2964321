#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "onnxscope/graph/tensor.h"

// Scaled dot-product attention, for every operator that has it. Nothing here checks sizes.
namespace onnxscope {

// A view of float32 queries, keys or values.
struct Heads {
  // Dense, as [batch, heads, positions, size].
  static Heads heads_first(const float* data, int64_t batch, int64_t heads, int64_t positions, int64_t size);
  static Heads heads_first(const Tensor& tensor);
  // Of [batch, positions, heads, size], or [batch, positions, heads * size].
  static Heads positions_first(const Tensor& tensor, int64_t heads);
  // `heads` heads that lie side by side in each row of [batch, positions, width], from `column` on.
  static Heads in_columns(const float* data, std::array<int64_t, 3> shape, int64_t column, int64_t heads, int64_t size);

  const float* at(int64_t sample, int64_t head, int64_t position = 0) const {
    return data + sample * batch_stride + head * head_stride + position * position_stride;
  }

  const float* data = nullptr;
  int64_t batch = 0, heads = 0, positions = 0, size = 0;
  int64_t batch_stride = 0, head_stride = 0, position_stride = 0;
};

// A view of a tensor that broadcasts to the scores' [batch, heads, queries, keys].
struct ScoreOperand {
  ScoreOperand() = default;
  ScoreOperand(const void* elements, std::span<const int64_t> shape);
  explicit ScoreOperand(const Tensor* tensor);  // which may be null
  explicit ScoreOperand(const Tensor& tensor) : ScoreOperand(tensor.data(), tensor.shape()) {}

  const void* data = nullptr;
  std::array<int64_t, 4> strides{};
};

struct Attention {
  enum class Stage { kProduct, kCapped, kMasked, kProbabilities };

  // Where a sample's queries stand among its keys, and how many of those are not padding.
  struct Sequence {
    int64_t first_query = 0;
    int64_t keys = std::numeric_limits<int64_t>::max();
  };

  Heads query, key, value;     // neighbouring heads of queries may share one of keys and values
  std::optional<float> scale;  // by default, one over the root of the head size
  float softcap = 0;

  // In this order: scores where the booleans of `keep` are false become `fill`, and the floats of the biases are added.
  ScoreOperand keep;
  float fill = -std::numeric_limits<float>::infinity();
  ScoreOperand bias, second_bias;

  // How many keys a query sees before and after its own position; negative for all. Causal attention sees none after.
  int64_t keys_before = -1, keys_after = -1;
  Sequence sequence;
  std::span<const Sequence> sequences;  // one for each sample, in place of `sequence`
  const float* sinks = nullptr;         // for each head, one more score that has no value

  float* output = nullptr;  // dense; zero for a query that sees no key
  bool output_heads_first = false;
  float* scores = nullptr;  // optional, dense
  Stage scores_stage = Stage::kProduct;
};

void attend(const Attention& attention);

// Writes the past, if there is one, and then the new positions into `present`, and gives a view of it. Where
// that is the past's own memory, it keeps the past's strides, and only the new positions are written.
Heads append_to_cache(const Heads& past, const Heads& fresh, float* present);

}  // namespace onnxscope
