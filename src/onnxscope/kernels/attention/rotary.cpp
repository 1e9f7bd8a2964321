#include "onnxscope/ops/rotary.h"

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/attention/attention_operands.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"

namespace onnxscope {
namespace {

// Where a token is in a tensor whose first `axes` broadcast to [batch, positions].
int64_t broadcast_token(const Tensor& tensor, int64_t axes, int64_t sample, int64_t token) {
  const int64_t positions = axes >= 1 ? tensor.dim(axes - 1) : 1, batch = axes == 2 ? tensor.dim(0) : 1;
  return sample % batch * positions + token % positions;
}

struct RotaryEmbedding {
  int64_t angle_row(const KernelCall& call, int64_t sample, int64_t token) const {
    const Tensor& cos = call.input(attributes.cos_input);
    const Tensor* ids = call.optional_input(attributes.positions_input);
    if (ids == nullptr) return broadcast_token(cos, 2, sample, token);
    if (single_id_is_offset && ids->size() == 1) return checked_position(checked_add(ids->int_at(0), token), cos);
    return checked_position(ids->int_at(broadcast_token(*ids, ids->rank(), sample, token)), cos);
  }

  void operator()(KernelCall& call) const {
    const Tensor& input = call.input(0);
    const int64_t angles = call.input(attributes.cos_input).dim(-1);
    const int64_t size = *attributes.head_size(to_dims(input.shape()), angles).constant();
    const int64_t pairs = *attributes.rotated(size).constant() / 2;
    const Heads x = heads_of(input, input.dim(-1) / size);
    const float *cos = input_floats(call, attributes.cos_input), *sin = input_floats(call, attributes.cos_input + 1);
    float* y = output_floats(call, 0);
    for_each_row("rotary embedding", x.batch * x.positions, 8 * x.heads * size, [&](int64_t index) {
      const int64_t sample = index / x.positions, token = index % x.positions;
      const int64_t start = angle_row(call, sample, token) * angles;
      const Rotation rotate{cos + start, sin + start, pairs, attributes.interleaved};
      for (int64_t head = 0; head < x.heads; ++head) {
        const float* from = x.at(sample, head, token);
        rotate(from, y + (from - x.data), size);
      }
    });
  }

  RotaryAttributes attributes;
  bool single_id_is_offset;
};

Kernel make_rotary_embedding(KernelSetup& setup) {
  const RotaryAttributes attributes(setup.attributes(), setup.node());
  setup.require_type(attributes.positions_input, {DataType::kInt64, DataType::kInt32});
  if (setup.attributes().flag("is_packed_batching") || setup.attributes().real("scale", 1) != 1) {
    unsupported("no kernel takes packed batches or a scale");
  }
  return RotaryEmbedding{attributes, setup.node().domain == kMicrosoft};
}

}  // namespace

void add_rotary_kernels(KernelTable& table) {
  table.add(computed_in_float32({kOnnx, "RotaryEmbedding", make_rotary_embedding, Aliasing::kInPlace}, inputs_at(3)));
  table.add(
      computed_in_float32({kMicrosoft, "RotaryEmbedding", make_rotary_embedding, Aliasing::kInPlace}, inputs_at(1)));
}

}  // namespace onnxscope
