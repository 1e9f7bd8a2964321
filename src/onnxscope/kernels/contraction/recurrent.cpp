#include "onnxscope/ops/recurrent.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/kernels/contraction/gate_activations.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"

// The inputs of all steps go through one product; each step then adds the product of the hidden state to its gates.
// DynamicQuantizeLSTM rounds the left operands of both to bytes, and multiplies them in float32 all the same.
namespace onnxscope {
namespace {

using simd::Binary;
using Recurrent = RecurrentAttributes;

// For each direction. A GRU's candidate is apart from its other gates, since the reset gate comes between them.
struct GateMatrices {
  GateMatrices(const Tensor& stored, int64_t candidate_rows) {
    const Tensor weights = convert(stored, DataType::kFloat32);
    const int64_t rows = weights.dim(1) - candidate_rows, depth = weights.dim(2);
    for (int64_t d = 0; d < weights.dim(0); ++d) {
      const float* first = weights.data<float>() + d * weights.dim(1) * depth;
      gates[d] = {{first, depth, true}, depth, rows};
      if (candidate_rows > 0) candidate[d] = {{first + rows * depth, depth, true}, depth, candidate_rows};
    }
  }

  std::array<simd::PackedMatrix, 2> gates, candidate;
};

// Bytes of [directions, depth, width], as floats of [directions, width, depth]. There is a scale and a zero point for
// each direction, or for each of its columns.
Tensor dequantized_gates(const Tensor& codes, const Tensor& scales, const Tensor& zero_points) {
  const int64_t depth = codes.dim(1), width = codes.dim(2), columns = codes.dim(0) * width;
  const auto for_column = [&](const Tensor& parameter, int64_t column) {
    require(parameter.size() == codes.dim(0) || parameter.size() == columns,
            "a scale or zero point has {} elements, for {} directions of {} columns", parameter.size(), codes.dim(0),
            width);
    return static_cast<float>(parameter.double_at(parameter.size() == columns ? column : column / width));
  };
  Tensor weights(DataType::kFloat32, {codes.dim(0), width, depth});
  transpose_into(convert(codes, DataType::kFloat32), {{0, 2, 1}}, weights);
  for (int64_t column = 0; column < columns; ++column) {
    float* line = weights.mutable_data<float>() + column * depth;
    simd::normalize(line, for_column(zero_points, column), for_column(scales, column), nullptr, nullptr, line, depth);
  }
  return weights;
}

// What is left of `x` after DynamicQuantizeLinear and DequantizeLinear. It is valid until the thread's next call.
const float* rounded_to_bytes(const float* x, int64_t size) {
  thread_local simd::Scratch code_scratch, value_scratch;
  const simd::Extremes extremes = simd::extremes(x, size);
  const float least = std::min(extremes.min, 0.F), most = std::max(extremes.max, 0.F);
  const float scale = most == least ? 1 : (most - least) / 255;
  const auto zero_point = static_cast<int32_t>(std::nearbyint(std::fmin(-least / scale, 255.F)));
  auto* codes = code_scratch.get<uint8_t>(size);
  auto* values = value_scratch.get<float>(size);
  simd::quantize(x, scale, zero_point, codes, size);
  simd::dequantize(codes, scale, zero_point, values, size);
  return values;
}

struct RecurrentKernel {
  explicit RecurrentKernel(KernelSetup& setup)
      : layer(setup.attributes(), setup.node()),
        activations(gate_activations(setup.attributes(), layer)),
        clip(setup.attributes().real("clip", 0)),
        couples_gates(setup.attributes().flag("input_forget")),
        resets_last(setup.attributes().flag("linear_before_reset")) {
    setup.require_type(Recurrent::kLengths, {DataType::kInt32, DataType::kInt64});
    for (const int index : {Recurrent::kWeights, Recurrent::kRecurrence}) {
      const int scales = Recurrent::scales_of(index);
      if (layer.quantized) {
        for (const int bytes : {index, scales + 1}) setup.require_type(bytes, {DataType::kInt8, DataType::kUint8});
        if (setup.constant(scales) == nullptr || setup.constant(scales + 1) == nullptr) continue;
      }
      const Tensor* weights = setup.constant(index);
      if (weights == nullptr || weights->rank() != 3 || weights->dim(0) != layer.directions()) continue;
      packed[index - 1] = pack(index, [&](int input) -> const Tensor& { return *setup.constant(input); });
      setup.mark_packed(index);
    }
  }

  std::shared_ptr<const GateMatrices> pack(int index, FunctionRef<const Tensor&(int)> input) const {
    const int scales = Recurrent::scales_of(index);
    const Tensor weights =
        layer.quantized ? dequantized_gates(input(index), input(scales), input(scales + 1)) : input(index);
    const bool splits = layer.cell == Recurrent::Cell::kGru && index == Recurrent::kRecurrence;
    return std::make_shared<GateMatrices>(weights, splits ? weights.dim(1) / 3 : 0);
  }

  std::shared_ptr<const GateMatrices> matrices(const KernelCall& call, int index) const {
    if (packed[index - 1]) return packed[index - 1];
    return pack(index, [&](int input) -> const Tensor& { return call.input(input); });
  }

  void operator()(KernelCall& call) const;

  Recurrent layer;
  std::vector<GateActivation> activations;
  float clip;
  bool couples_gates, resets_last;
  std::array<std::shared_ptr<const GateMatrices>, 2> packed;
};

// One direction of one call.
class RecurrentPass {
 public:
  RecurrentPass(const RecurrentKernel& kernel, const KernelCall& call, int64_t direction)
      : kernel_(kernel),
        layer_(kernel.layer),
        call_(call),
        direction_(direction),
        steps_(call.input(Recurrent::kX).dim(layer_.batch_first ? 1 : 0)),
        batch_(call.input(Recurrent::kX).dim(layer_.batch_first ? 0 : 1)),
        size_(call.input(Recurrent::kRecurrence).dim(layer_.quantized ? 1 : 2)),
        width_(layer_.gates() * size_),
        activations_(&kernel.activations[direction * kernel.activations.size() / layer_.directions()]) {
    thread_local simd::Scratch state_scratch, gate_scratch;
    hidden_ = state_scratch.get<float>(checked_add(checked_mul(batch_, 4 * size_), width_));
    cell_ = hidden_ + batch_ * size_;
    spare_ = cell_ + batch_ * size_;
    bias_ = spare_ + 2 * batch_ * size_;
    gates_ = gate_scratch.get<float>(checked_product({{steps_, batch_, width_}}));
  }

  void run(const GateMatrices& weights, const GateMatrices& recurrence) const {
    load_state(Recurrent::kInitialHidden, hidden_);
    load_state(Recurrent::kInitialCell, cell_);
    const Tensor& x = call_.input(Recurrent::kX);
    simd::gemm({steps_ * batch_,
                width_,
                x.dim(2),
                {operand(x.data<float>(), x.size()), x.dim(2)},
                &weights.gates[direction_],
                gates_,
                width_,
                {.column_bias = summed_bias()}});
    const bool backward = direction_ == 1 || layer_.direction == Recurrent::Direction::kReverse;
    for (int64_t i = 0; i < steps_; ++i) {
      if (i % 256 == 255) check_interrupt();
      advance(backward ? steps_ - 1 - i : i, recurrence);
    }
    store_state(hidden_, 1);
    store_state(cell_, 2);
  }

 private:
  bool is_gru() const { return layer_.cell == Recurrent::Cell::kGru; }
  const float* operand(const float* x, int64_t size) const { return layer_.quantized ? rounded_to_bytes(x, size) : x; }
  int64_t token(int64_t step, int64_t sample) const {
    return layer_.batch_first ? sample * steps_ + step : step * batch_ + sample;
  }
  float* gates_of(int64_t step, int64_t sample) const { return gates_ + token(step, sample) * width_; }
  int64_t gate_stride() const { return token(0, 1) * width_; }

  // Of Y where there are several steps, and of the states where there is one.
  int64_t state_offset(int64_t sample, int64_t step = 0, int64_t steps = 1) const {
    const int64_t directions = layer_.directions();
    return size_ * (layer_.batch_first ? (sample * steps + step) * directions + direction_
                                       : (step * directions + direction_) * batch_ + sample);
  }

  int64_t length_of(int64_t sample) const {
    if (!call_.has_input(Recurrent::kLengths)) return steps_;
    const int64_t length = call_.input(Recurrent::kLengths).int_at(sample);
    require(length >= 0 && length <= steps_, "a sequence of {} steps cannot have the length {}", steps_, length);
    return length;
  }

  void copy_or_clear(const float* from, float* to) const {
    from != nullptr ? std::copy_n(from, size_, to) : std::fill_n(to, size_, 0);
  }

  void load_state(int input, float* state) const {
    const float* initial = optional_input_floats(call_, input);
    for (int64_t i = 0; i < batch_; ++i) {
      copy_or_clear(initial != nullptr ? initial + state_offset(i) : nullptr, state + i * size_);
    }
  }

  void store_state(const float* state, int output) const {
    float* last = optional_output_floats(call_, output);
    for (int64_t i = 0; last != nullptr && i < batch_; ++i) {
      copy_or_clear(length_of(i) > 0 ? state + i * size_ : nullptr, last + state_offset(i));
    }
  }

  // The input's, followed by the hidden state's.
  const float* given_bias() const {
    return call_.has_input(Recurrent::kBias) ? input_floats(call_, Recurrent::kBias) + direction_ * 2 * width_
                                             : nullptr;
  }

  const float* summed_bias() const {
    const float* given = given_bias();
    if (given == nullptr) return nullptr;
    simd::binary(Binary::kAdd, given, given + width_, bias_, width_);
    if (is_gru() && kernel_.resets_last) std::copy_n(given + 2 * size_, size_, bias_ + 2 * size_);
    return bias_;
  }

  void activate(int which, float* x, int64_t count) const {
    if (kernel_.clip > 0) simd::unary({simd::Unary::kClip, -kernel_.clip, kernel_.clip}, x, x, count);
    activations_[which](x, x, count);
  }

  void advance(int64_t step, const GateMatrices& recurrence) const {
    float* gates = gates_of(step, 0);
    simd::gemm({batch_,
                is_gru() ? 2 * size_ : width_,
                size_,
                {operand(hidden_, batch_ * size_), size_},
                &recurrence.gates[direction_],
                gates,
                gate_stride(),
                {.residual = gates}});
    if (is_gru()) add_gru_candidates(step, recurrence.candidate[direction_]);
    float* y = optional_output_floats(call_, 0);
    for (int64_t sample = 0; sample < batch_; ++sample) {
      const bool live = step < length_of(sample);
      float* hidden = hidden_ + sample * size_;
      if (live) update(gates_of(step, sample), hidden, cell_ + sample * size_);
      if (y != nullptr) copy_or_clear(live ? hidden : nullptr, y + state_offset(sample, step, steps_));
    }
  }

  // The gates are update, reset and candidate. The reset applies to the hidden state, or to its product.
  void add_gru_candidates(int64_t step, const simd::PackedMatrix& matrix) const {
    const bool resets_last = kernel_.resets_last;
    float* products = spare_ + batch_ * size_;
    for (int64_t i = 0; i < batch_; ++i) {
      float* gates = gates_of(step, i);
      activate(0, gates, 2 * size_);
      if (!resets_last) simd::binary(Binary::kMul, gates + size_, hidden_ + i * size_, spare_ + i * size_, size_);
    }
    const float* bias = resets_last && given_bias() != nullptr ? given_bias() + width_ + 2 * size_ : nullptr;
    simd::gemm({batch_,
                size_,
                size_,
                {resets_last ? hidden_ : spare_, size_},
                &matrix,
                products,
                size_,
                {.column_bias = bias}});
    for (int64_t i = 0; i < batch_; ++i, products += size_) {
      float* gates = gates_of(step, i);
      if (resets_last) simd::binary(Binary::kMul, gates + size_, products, products, size_);
      simd::add_scaled(products, 1, gates + 2 * size_, size_);
    }
  }

  void update(float* gates, float* hidden, float* cell) const {
    if (layer_.cell == Recurrent::Cell::kLstm) return update_lstm(gates, hidden, cell);
    float* candidate = gates + width_ - size_;
    activate(is_gru() ? 1 : 0, candidate, size_);
    if (!is_gru()) return copy_or_clear(candidate, hidden);
    simd::binary(Binary::kSub, hidden, candidate, hidden, size_);
    simd::binary(Binary::kMul, hidden, gates, hidden, size_);
    simd::binary(Binary::kAdd, hidden, candidate, hidden, size_);
  }

  // The gates are input, output, forget and candidate, and the first three may look at the cell.
  void update_lstm(float* gates, float* hidden, float* cell) const {
    const float* peepholes = optional_input_floats(call_, Recurrent::kPeepholes);
    const auto open = [&](int64_t index) {
      float* gate = gates + index * size_;
      if (peepholes != nullptr) {
        simd::binary(Binary::kMul, peepholes + (direction_ * 3 + index) * size_, cell, spare_, size_);
        simd::add_scaled(spare_, 1, gate, size_);
      }
      activate(0, gate, size_);
      return gate;
    };
    const float* input = open(0);
    float *forget = open(2), *candidate = gates + 3 * size_;
    if (kernel_.couples_gates) simd::binary_left_scalar(Binary::kSub, 1, input, forget, size_);
    activate(1, candidate, size_);
    simd::binary(Binary::kMul, cell, forget, cell, size_);
    simd::binary(Binary::kMul, candidate, input, candidate, size_);
    simd::binary(Binary::kAdd, cell, candidate, cell, size_);
    activations_[2](cell, hidden, size_);
    simd::binary(Binary::kMul, hidden, open(1), hidden, size_);
  }

  const RecurrentKernel& kernel_;
  const Recurrent& layer_;
  const KernelCall& call_;
  int64_t direction_, steps_, batch_, size_, width_;
  const GateActivation* activations_;
  float *hidden_, *cell_, *spare_, *bias_, *gates_;
};

void RecurrentKernel::operator()(KernelCall& call) const {
  const auto weights = matrices(call, Recurrent::kWeights), recurrence = matrices(call, Recurrent::kRecurrence);
  for (int64_t d = 0; d < layer.directions(); ++d) RecurrentPass(*this, call, d).run(*weights, *recurrence);
}

Kernel make_recurrent(KernelSetup& setup) { return RecurrentKernel(setup); }

}  // namespace

void add_recurrent_kernels(KernelTable& table) {
  for (const std::string_view name : {"RNN", "GRU", "LSTM"}) {
    table.add(computed_in_float32({kOnnx, name, make_recurrent}, inputs_at(Recurrent::kLengths)));
  }
  table.add(computed_in_float32(
      {kMicrosoft, "DynamicQuantizeLSTM", make_recurrent},
      inputs_at(Recurrent::kWeights, Recurrent::kRecurrence, Recurrent::kLengths,
                Recurrent::scales_of(Recurrent::kWeights) + 1, Recurrent::scales_of(Recurrent::kRecurrence) + 1)));
}

}  // namespace onnxscope
