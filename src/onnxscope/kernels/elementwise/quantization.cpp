#include "onnxscope/ops/quantization.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/elementwise/binary.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/indexing.h"
#include "onnxscope/kernels/movement/layout.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/reduction/reduction.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/ops/reduction.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

using enum DataType;

// Scales and zero points, in float32, and how they are spread over a tensor.
class Scaling {
 public:
  Scaling(const Tensor& scale, const Tensor* zero_point, Granularity granularity = {})
      : scale_(convert(scale, kFloat32)), granularity_(granularity) {
    if (zero_point != nullptr) zero_point_ = convert(*zero_point, kFloat32);
    require(zero_point == nullptr || zero_point->size() == scale.size(),
            "the numbers of scales and of zero points differ");
  }

  // The one scale at an input, and the zero point after it.
  Scaling(const KernelCall& call, int input) : Scaling(call.input(input), call.optional_input(input + 1)) {
    require(scale_.size() == 1, "input {} must be one scale, not {}", input, scale_.size());
    require(!zero_point_ || is_integer(call.input(input + 1).type()), "input {} must be an integer", input + 1);
  }

  // Calls `body` on runs of elements that share a scale, in parallel.
  void for_each_run(const Tensor& x,
                    FunctionRef<void(int64_t first, int64_t count, float scale, float zero_point)> body) const {
    const bool single = scale_.size() == 1;
    const AxisSplit split =
        single ? AxisSplit(x.shape(), 0, -1) : AxisSplit(x.shape(), normalize_axis(granularity_.axis, x.rank()));
    const int64_t block = single ? 0 : granularity_.block;
    parallel_for("quantization", x.size(), kElementwiseGrain, [&](int64_t begin, int64_t end) {
      for (int64_t count = 0; begin < end; begin += count) {
        const int64_t row = begin / split.inner;
        const int64_t along = row % split.extent;
        int64_t index = along;
        count = split.inner - begin % split.inner;
        if (block > 0) {
          index =
              (row / split.extent * ceil_div(split.extent, block) + along / block) * split.inner + begin % split.inner;
          count = split.inner > 1 ? 1 : std::min(block - along % block, split.extent - along);
        }
        count = std::min(count, end - begin);
        body(begin, count, scale_.data<float>()[index], zero_point_ ? zero_point_->data<float>()[index] : 0);
      }
    });
  }

 private:
  Tensor scale_;
  std::optional<Tensor> zero_point_;
  Granularity granularity_;
};

// `precision` is the type that the quotient is rounded to.
void quantize_into(const Tensor& input, const Scaling& scaling, Tensor& y, DataType precision = kFloat32,
                   bool saturate = true) {
  const Tensor x = convert(input, kFloat32);
  const auto* real = x.data<float>();
  if (precision == kFloat32 && (y.type() == kUint8 || y.type() == kInt8)) {
    return scaling.for_each_run(x, [&](int64_t first, int64_t count, float scale, float zero_point) {
      if (y.type() == kInt8)
        return simd::quantize(real + first, scale, zero_point, y.mutable_data<int8_t>() + first, count);
      simd::quantize(real + first, scale, zero_point, y.mutable_data<uint8_t>() + first, count);
    });
  }
  const bool to_integer = is_integer(y.type());
  const IntegerRange range = to_integer ? integer_range(y.type()) : IntegerRange{};
  Tensor codes(kFloat64, x.shape());
  scaling.for_each_run(x, [&](int64_t first, int64_t count, float scale, double zero_point) {
    for (int64_t i = first; i < first + count; ++i) {
      double code = real[i] / scale;
      if (is_narrow_float(precision)) code = decode_narrow_float(precision, encode_narrow_float(precision, code));
      if (to_integer) code = std::clamp<double>(std::nearbyint(code) + zero_point, range.least, range.most);
      codes.mutable_data<double>()[i] = to_integer || zero_point == 0 ? code : code + zero_point;
    }
  });
  convert(codes, y, {saturate});
}

void dequantize_into(const Tensor& x, const Scaling& scaling, Tensor& y) {
  Tensor result = y.type() == kFloat32 ? y : Tensor(kFloat32, x.shape());
  auto* real = result.mutable_data<float>();
  if (x.type() != kUint8 && x.type() != kInt8) convert(x, result);
  scaling.for_each_run(x, [&](int64_t first, int64_t count, float scale, float zero_point) {
    if (x.type() == kUint8) return simd::dequantize(x.data<uint8_t>() + first, scale, zero_point, real + first, count);
    if (x.type() == kInt8) return simd::dequantize(x.data<int8_t>() + first, scale, zero_point, real + first, count);
    for (float& element : std::span(real + first, count)) element = (element - zero_point) * scale;
  });
  convert(result, y);
}

void require_real_inputs(const KernelSetup& setup) {
  for (int i = 0; i < setup.input_count(); ++i) {
    if (setup.has_input(i) && !is_floating(setup.type(i)) && !is_integer(setup.type(i))) setup.refuse_type(i);
  }
}

Kernel make_quantize(KernelSetup& setup) {
  require_real_inputs(setup);
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"output_dtype"});
  DataType precision = attributes.type("precision", kUndefined);
  const bool rounds_operands = precision != kUndefined;
  if (!rounds_operands) precision = setup.type(0) == setup.type(1) ? setup.type(0) : kFloat32;
  return [=, granularity = Granularity::of(attributes),
          saturate = attributes.flag("saturate", true)](KernelCall& call) {
    const auto operand = [&](int i) { return rounds_operands ? convert(call.input(i), precision) : call.input(i); };
    quantize_into(operand(0), {operand(1), call.optional_input(2), granularity}, call.output(0), precision, saturate);
  };
}

Kernel make_dequantize(KernelSetup& setup) {
  require_real_inputs(setup);
  if (setup.has_input(2) && setup.type(2) != setup.type(0)) setup.refuse_type(2);
  setup.attributes().ignore({"output_dtype"});
  return [granularity = Granularity::of(setup.attributes())](KernelCall& call) {
    dequantize_into(call.input(0), {call.input(1), call.optional_input(2), granularity}, call.output(0));
  };
}

simd::Extremes extremes_with_zero(const Tensor& x) {
  simd::Extremes all{0, 0};
  std::mutex mutex;
  parallel_for("extremes", x.size(), 2 * kElementwiseGrain, [&](int64_t begin, int64_t end) {
    const simd::Extremes part = simd::extremes(x.data<float>() + begin, end - begin);
    const std::scoped_lock lock(mutex);
    all = {std::min(all.min, part.min), std::max(all.max, part.max)};
  });
  return all;
}

Kernel make_dynamic_quantize(KernelSetup& setup) {
  setup.require_type(0, {kFloat32});
  return [](KernelCall& call) {
    const auto [least, most] = extremes_with_zero(call.input(0));
    const float step = most == least ? 1 : (most - least) / 255;
    const Tensor scale = Tensor::from_doubles({{step}}, {});
    const Tensor zero_point =
        Tensor::from_doubles({{std::nearbyint(std::clamp(-least / step, 0.0F, 255.0F))}}, {}, kUint8);
    if (call.has_output(0)) quantize_into(call.input(0), {scale, &zero_point}, call.output(0));
    if (call.has_output(1)) convert(scale, call.output(1));
    if (call.has_output(2)) convert(zero_point, call.output(2));
  };
}

// The QLinear operators: each operand is followed by its scale and zero point.

Tensor real_operand(const KernelCall& call, int input) {
  Tensor real(kFloat32, call.input(input).shape());
  dequantize_into(call.input(input), {call, input + 1}, real);
  return real;
}

using RealFunction = std::function<void(const KernelCall&, Tensor& result)>;

Kernel requantizing(const KernelSetup& setup, std::initializer_list<int> operands, int output_scale,
                    RealFunction function) {
  for (const int input : operands) setup.require_type(input, {kUint8, kInt8});
  for (int i = 0; i < setup.input_count(); ++i) setup.require_type(i, {kUint8, kInt8, kFloat32, kBool});
  return [output_scale, function = std::move(function)](KernelCall& call) {
    Tensor result(kFloat32, call.output(0).shape());
    function(call, result);
    quantize_into(result, {call, output_scale}, call.output(0));
  };
}

Kernel make_qlinear_binary(const KernelSetup& setup, simd::Binary op) {
  return requantizing(setup, {0, 3}, 6, [op](const KernelCall& call, Tensor& result) {
    broadcast_binary(op, real_operand(call, 0), real_operand(call, 3), result);
  });
}

Kernel make_qlinear_unary(const KernelSetup& setup, simd::Activation function) {
  return requantizing(setup, {0}, 3, [function](const KernelCall& call, Tensor& result) {
    simd::unary(function, real_operand(call, 0).data<float>(), result.mutable_data<float>(), result.size());
  });
}

Kernel make_qlinear_softmax(KernelSetup& setup) {
  const bool flattens = setup.attributes().integer("opset") < 13;
  return requantizing(
      setup, {0}, 3,
      [flattens, listed = setup.attributes().integer("axis", -1)](const KernelCall& call, Tensor& result) {
        const int64_t axis = normalize_axis(listed, result.rank());
        const AxisSplit split(result.shape(), axis, flattens ? result.rank() : axis);
        Tensor rows = transposed(real_operand(call, 0).reshaped({split.outer, split.extent, split.inner}), {{0, 2, 1}});
        for (int64_t first = 0; first < rows.size(); first += split.extent) {
          simd::softmax(rows.data<float>() + first, rows.mutable_data<float>() + first, split.extent);
        }
        transpose_into(rows, {{0, 2, 1}}, result);
      });
}

Kernel make_qlinear_where(KernelSetup& setup) {
  setup.require_type(0, {kBool});
  return requantizing(setup, {1, 4}, 7, [](const KernelCall& call, Tensor& result) {
    broadcast_select(call.input(0), real_operand(call, 1), real_operand(call, 4), result);
  });
}

Kernel make_qlinear_concat(KernelSetup& setup) {
  return requantizing(setup, {2}, 0,
                      [axis = setup.attributes().integer("axis")](const KernelCall& call, Tensor& result) {
                        const AxisSplit split(result.shape(), normalize_axis(axis, result.rank()));
                        int64_t offset = 0;
                        for (int i = 2; i < call.input_count(); i += 3)
                          offset += insert_part(real_operand(call, i), split, offset, result);
                      });
}

Kernel make_qlinear_reduce_mean(KernelSetup& setup) {
  setup.attributes().ignore({"keepdims"});
  return requantizing(setup, {0}, 3,
                      [axes = setup.attributes().integers("axes")](const KernelCall& call, Tensor& result) {
                        reduce_mean(real_operand(call, 0), reduced_axes(axes, call.input(0).rank(), false), result);
                      });
}

// GatherBlockQuantized

// The codes that the bytes of a uint8 tensor hold.
Tensor codes_in(const Tensor& stored, int codes_per_element) {
  if (codes_per_element == 1) return stored;
  Shape shape = stored.shape();
  shape.back() *= codes_per_element;
  return {codes_per_element == 2 ? kUint4 : kUint2, std::move(shape), stored.bytes()};
}

// Gathers along an axis, then fits the other axes to `shape`: a size of one is stretched, and padding is cut off.
Tensor gathered_to_fit(const Tensor& data, int64_t axis, std::vector<int64_t> indices, const Shape& shape) {
  if (data.dim(axis) == 1) indices = {0};
  Shape own = data.shape();
  own[axis] = std::ssize(indices);
  Tensor gathered(data.type(), own);
  gather_slices(data, axis, indices, gathered);
  if (own == shape) return gathered;
  const auto covers = [](int64_t have, int64_t need) { return have == 1 || have >= need; };
  if (!std::ranges::equal(own, shape, covers)) fail("{} values do not cover {} blocks", text_of(own), text_of(shape));
  Tensor fitted(data.type(), shape);
  const Shape strides = dense_strides(own);
  StridedLoop loop;
  for (int64_t i = fitted.rank() - 1; i >= 0; --i)
    loop.add_outer_axis(shape[i], {loop.size(), own[i] == 1 ? 0 : strides[i]});
  Copier(gathered, fitted)(loop);
  return fitted;
}

// Unlike Gather, it gives zeros for an index that is out of range.
void clear_slices(Tensor& y, const AxisSplit& split, std::span<const int64_t> positions) {
  const int64_t bytes = byte_size(y.type(), split.inner);
  for (const int64_t position : positions) {
    for (int64_t outer = 0; outer < split.outer; ++outer)
      std::fill_n(y.mutable_data() + (outer * split.extent + position) * bytes, bytes, std::byte{});
  }
}

void gather_blocks(const BlockGather& gather, KernelCall& call) {
  if (call.output(0).size() == 0) return;
  const Tensor data = codes_in(call.input(0), gather.codes_per_element);
  const int64_t axis = normalize_axis(gather.gather_axis, data.rank());
  Granularity blocks{normalize_axis(gather.quantize_axis, data.rank()), gather.block};
  if (blocks.block == 0) blocks.block = data.dim(blocks.axis);
  std::vector<int64_t> indices = call.input(1).to_ints();
  const int64_t size = data.dim(axis);
  if (size == 0) return fill_zero(call.output(0));
  std::vector<int64_t> strays;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const bool inside = indices[i] >= -size && indices[i] < size;
    if (!inside) strays.push_back(i);
    indices[i] = inside ? checked_index(indices[i], size) : 0;
  }
  Shape shape = data.shape();
  shape[axis] = std::ssize(indices);
  const Tensor codes = gathered_to_fit(data, axis, indices, shape);

  if (axis == blocks.axis) {
    for (int64_t& index : indices) index /= blocks.block;
    blocks.block = 1;
  }
  shape[blocks.axis] = ceil_div(shape[blocks.axis], blocks.block);
  const int64_t middle = call.input(0).type() == kUint8 ? 1 << (8 / gather.codes_per_element - 1) : 0;
  const Tensor zero_points = call.has_input(3) ? codes_in(call.input(3), gather.codes_per_element)
                                               : Tensor::from_ints({{middle}}, Shape(data.rank(), 1));
  const Tensor gathered_zero_points = gathered_to_fit(zero_points, axis, indices, shape);
  dequantize_into(codes, {gathered_to_fit(call.input(2), axis, indices, shape), &gathered_zero_points, blocks},
                  call.output(0));
  clear_slices(call.output(0), {codes.shape(), axis}, strays);
}

Kernel make_block_gather(KernelSetup& setup) {
  setup.require_type(2, {kFloat32, kFloat16, kBfloat16});
  require_real_inputs(setup);
  if (setup.has_input(3) && setup.type(3) != setup.type(0)) setup.refuse_type(3);
  return [gather = BlockGather(setup.attributes(), setup.type(0))](KernelCall& call) { gather_blocks(gather, call); };
}

}  // namespace

void add_quantization_kernels(KernelTable& table) {
  for (const std::string_view domain : {kOnnx, kMicrosoft}) {
    table.add({domain, "QuantizeLinear", make_quantize});
    table.add({domain, "DequantizeLinear", make_dequantize});
  }
  table.add({kOnnx, "DynamicQuantizeLinear", make_dynamic_quantize});
  table.add(
      {kMicrosoft, "QLinearAdd", [](KernelSetup& setup) { return make_qlinear_binary(setup, simd::Binary::kAdd); }});
  table.add(
      {kMicrosoft, "QLinearMul", [](KernelSetup& setup) { return make_qlinear_binary(setup, simd::Binary::kMul); }});
  table.add({kMicrosoft, "QLinearSigmoid",
             [](KernelSetup& setup) { return make_qlinear_unary(setup, {simd::Unary::kSigmoid}); }});
  table.add({kMicrosoft, "QLinearLeakyRelu", [](KernelSetup& setup) {
               return make_qlinear_unary(setup, {simd::Unary::kLeakyRelu, setup.attributes().real("alpha", 0.01F)});
             }});
  table.add({kMicrosoft, "QLinearSoftmax", make_qlinear_softmax});
  table.add({kMicrosoft, "QLinearWhere", make_qlinear_where});
  table.add({kMicrosoft, "QLinearConcat", make_qlinear_concat});
  table.add({kMicrosoft, "QLinearReduceMean", make_qlinear_reduce_mean});
  table.add({kMicrosoft, "GatherBlockQuantized", make_block_gather});
}

}  // namespace onnxscope
