#pragma once

#include <cstdint>
#include <optional>

#include "onnxscope/kernels/attention/attention_core.h"
#include "onnxscope/kernels/kernel.h"

// How the attention operators' inputs become the operands of attend().
namespace onnxscope {

// Where a scale of zero asks for the default.
std::optional<float> nonzero_scale(const Attributes& attributes);

// Of [batch, heads, positions, size], or of [batch, positions, heads * size].
Heads heads_of(const Tensor& tensor, int64_t heads);

// Of a past [batch, heads, positions, size], which may have room to spare. Keys and values that are stacked on a first
// axis give the keys, which the values follow as further samples.
Heads past_heads(const Tensor& past);

// Where the present keys (part 0) or values (1) go: output 1 + part, or working memory where the node has none.
float* present_memory(const KernelCall& call, int part, const Heads& fresh, int64_t positions);

// Joins them to the cache in inputs `past_key` and the next, fills the present outputs, and puts the queries after the
// past.
void set_keys_and_values(Attention& attention, const KernelCall& call, const Heads& key, const Heads& value,
                         int past_key);

// Turns the first 2 * `pairs` elements of a head by the given angles, and copies the rest. `y` may be `x`.
struct Rotation {
  void operator()(const float* x, float* y, int64_t size) const;

  const float* cos;
  const float* sin;
  int64_t pairs;
  bool interleaved;
};

// The row of a table of angles.
int64_t checked_position(int64_t position, const Tensor& angles);

}  // namespace onnxscope
