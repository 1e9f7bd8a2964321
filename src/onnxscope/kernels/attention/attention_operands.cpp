#include "onnxscope/kernels/attention/attention_operands.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/attention/cache_view.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/scratch.h"

namespace onnxscope {

std::optional<float> nonzero_scale(const Attributes& attributes) {
  const float scale = attributes.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

Heads heads_of(const Tensor& tensor, int64_t heads) {
  if (const CacheView* cache = CacheView::in(tensor)) return cache->heads(heads);
  return tensor.rank() == 4 ? Heads::heads_first(tensor) : Heads::positions_first(tensor, heads);
}

Heads past_heads(const Tensor& past) {
  const CacheView* cache = CacheView::in(past);
  const Tensor& memory = cache != nullptr ? cache->memory()->tensor : past;
  Heads heads =
      Heads::heads_first(memory.data<float>(), memory.dim(-4), memory.dim(-3), memory.dim(-2), memory.dim(-1));
  heads.positions = past.dim(-2);
  return heads;
}

float* present_memory(const KernelCall& call, int part, const Heads& fresh, int64_t positions) {
  if (call.has_output(1 + part)) {
    const CacheView* cache = CacheView::in(call.output(1 + part));
    return cache != nullptr ? cache->memory()->tensor.mutable_data<float>() : output_floats(call, 1 + part);
  }
  thread_local simd::Scratch scratch[2];
  return scratch[part].get<float>(checked_product({{fresh.batch, fresh.heads, positions, fresh.size}}));
}

void set_keys_and_values(Attention& attention, const KernelCall& call, const Heads& key, const Heads& value,
                         int past_key) {
  const auto joined = [&](int part, const Heads& fresh) {
    if (!call.has_input(past_key) && !call.has_output(1 + part)) return fresh;
    const Heads past = call.has_input(past_key) ? past_heads(call.input(past_key + part)) : Heads{};
    return append_to_cache(past, fresh,
                           present_memory(call, part, fresh, checked_add(past.positions, fresh.positions)));
  };
  attention.key = joined(0, key);
  attention.value = joined(1, value);
  attention.sequence.first_query = attention.key.positions - key.positions;
}

void Rotation::operator()(const float* x, float* y, int64_t size) const {
  const int64_t step = interleaved ? 2 : 1, partner = interleaved ? 1 : pairs;
  for (int64_t i = 0; i < pairs; ++i) {
    const float real = x[i * step], imaginary = x[i * step + partner];
    y[i * step] = real * cos[i] - imaginary * sin[i];
    y[i * step + partner] = real * sin[i] + imaginary * cos[i];
  }
  if (x != y) std::copy(x + 2 * pairs, x + size, y + 2 * pairs);
}

int64_t checked_position(int64_t position, const Tensor& angles) {
  require(position >= 0 && position < angles.dim(0), "position {} is outside the {} that have angles", position,
          angles.dim(0));
  return position;
}

}  // namespace onnxscope
