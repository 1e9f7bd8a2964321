#pragma once

#include "onnxscope/ops/operator.h"

// What every form of scaled dot-product attention has in common.
namespace onnxscope {

inline constexpr std::string_view kOnnxPreview = "ai.onnx.preview";

// Queries, keys or values, whatever their layout.
struct HeadSizes {
  // From [batch, heads, positions, size], or from [batch, positions, heads * size] given the attribute that counts
  // heads.
  static HeadSizes of_input(const OpContext& context, int index, std::string_view heads_attribute);

  Dims heads_first() const { return {batch, heads, positions, size}; }
  Dims heads_merged() const { return {batch, positions, heads * size}; }

  Dim batch, heads, positions, size;
};

struct AttentionSizes {
  // An error unless the three fit together.
  AttentionSizes(HeadSizes queries, HeadSizes keys, HeadSizes values);

  // Puts the cache in inputs `index` and `index + 1`, if the node has one, before the keys and values.
  void add_past(const OpContext& context, int index);
  void set_key_count(const Dim& count) { key.positions = value.positions = count; }

  HeadSizes output() const { return {query.batch, query.heads, query.positions, value.size}; }
  Dims scores() const { return {query.batch, query.heads, query.positions, key.positions}; }
  // Both products, the scaling and the softmax, with `masks` more steps for each score.
  Cost cost(int64_t masks) const;

  HeadSizes query, key, value;
};

// Sets output 0 with its heads merged, and the present keys and values in outputs 1 and 2, and the scores in output 3.
void set_attention_outputs(OpContext& context, const AttentionSizes& sizes);

}  // namespace onnxscope
