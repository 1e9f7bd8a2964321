#include "onnxscope/ops/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/attention/attention_operands.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/scratch.h"

namespace onnxscope {
namespace {

// One call. Each head's state is a matrix from keys to values, which every token updates and then reads.
class LinearAttentionPass {
 public:
  LinearAttentionPass(const LinearAttentionAttributes& layer, std::optional<float> scale, const KernelCall& call)
      : layer_(layer),
        call_(call),
        query_(Heads::positions_first(call.input(0), layer.query_heads)),
        key_(Heads::positions_first(call.input(1), call.input(1).dim(2) / query_.size)),
        value_(Heads::positions_first(call.input(2), layer.state_heads)),
        state_size_(checked_mul(key_.size, value_.size)),
        scale_(scale.value_or(1 / std::sqrt(static_cast<float>(key_.size)))) {}

  void run() const {
    for_each_row("linear attention", value_.batch * value_.heads, 4 * state_size_ * value_.positions,
                 [this](int64_t index) { run_head(index / value_.heads, index % value_.heads); });
  }

 private:
  void run_head(int64_t sample, int64_t head) const {
    thread_local simd::Scratch scratch;
    auto* state = scratch.get<float>(state_size_ + value_.size);
    const int64_t at = (sample * value_.heads + head) * state_size_;
    const float* past = optional_input_floats(call_, LinearAttentionAttributes::kStateInput);
    past != nullptr ? std::copy_n(past + at, state_size_, state) : std::fill_n(state, state_size_, 0);
    for (int64_t position = 0; position < value_.positions; ++position) {
      const int64_t token = sample * value_.positions + position;
      if (layer_.decays) decay(state, token, head);
      update(state, key_.at(sample, head / (value_.heads / key_.heads), position), value_.at(sample, head, position),
             token, head);
      const int64_t readers = layer_.output_heads() / value_.heads;
      for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        recall(state, query_.at(sample, reader / (layer_.output_heads() / query_.heads), position), scale_,
               output_floats(call_, 0) + (token * layer_.output_heads() + reader) * value_.size);
      }
      if (float* states = optional_output_floats(call_, 2)) {
        std::copy_n(state, state_size_, states + (token * value_.heads + head) * state_size_);
      }
    }
    if (float* present = optional_output_floats(call_, 1)) std::copy_n(state, state_size_, present + at);
  }

  void recall(const float* state, const float* key, float scale, float* value) const {
    simd::gemm_serial({1,
                       value_.size,
                       key_.size,
                       {key, key_.size},
                       simd::Matrix{state, value_.size},
                       value,
                       value_.size,
                       {.scale = scale}});
  }

  // At one rate for the head, or at one for each of its rows.
  void decay(float* state, int64_t token, int64_t head) const {
    const Tensor& logarithms = call_.input(LinearAttentionAttributes::kDecayInput);
    const int64_t parts = logarithms.dim(2) / value_.heads, size = state_size_ / parts;
    for (int64_t part = 0; part < parts; ++part, state += size) {
      const float factor = std::exp(logarithms.data<float>()[(token * value_.heads + head) * parts + part]);
      simd::binary_right_scalar(simd::Binary::kMul, state, factor, state, size);
    }
  }

  void update(float* state, const float* key, const float* value, int64_t token, int64_t head) const {
    float rate = 1;
    if (layer_.corrects) {
      const Tensor& rates = call_.input(LinearAttentionAttributes::kRateInput);
      rate = rates.data<float>()[token * rates.dim(2) + head % rates.dim(2)];
      float* error = state + state_size_;
      recall(state, key, -1, error);
      simd::add_scaled(value, 1, error, value_.size);
      value = error;
    }
    for (int64_t row = 0; row < key_.size; ++row)
      simd::add_scaled(value, rate * key[row], state + row * value_.size, value_.size);
  }

  const LinearAttentionAttributes& layer_;
  const KernelCall& call_;
  Heads query_, key_, value_;
  int64_t state_size_;
  float scale_;
};

Kernel make_linear_attention(KernelSetup& setup) {
  if (setup.attributes().integer("state_window", 0) > 0) unsupported("no kernel keeps a window of states");
  return [layer = LinearAttentionAttributes(setup.attributes()), scale = nonzero_scale(setup.attributes())](
             KernelCall& call) { LinearAttentionPass(layer, scale, call).run(); };
}

}  // namespace

void add_linear_attention_kernels(KernelTable& table) {
  for (const std::string_view domain : {kOnnx, kMicrosoft}) {
    table.add(computed_in_float32({domain, "LinearAttention", make_linear_attention}));
  }
}

}  // namespace onnxscope
