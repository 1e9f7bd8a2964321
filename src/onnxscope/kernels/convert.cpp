#include "onnxscope/kernels/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "onnxscope/base/numbers.h"
#include "onnxscope/kernels/attention/cache_view.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/packed_bits.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

using enum DataType;

constexpr int64_t kConversionGrain = 16384;  // a multiple of 8, so that threads share no byte of packed elements
constexpr int64_t kConversionBlock = 256;

// Elements [first, first + count) of a tensor.
struct ElementRange {
  int64_t first, count;
};

template <class Stored, class Wide, class Widen = std::identity>
void widen(const Tensor& from, ElementRange range, Wide* wide, Widen function = {}) {
  const Stored* stored = from.data<Stored>() + range.first;
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here, and keeps its sign
  for (int64_t i = 0; i < range.count; ++i) wide[i] = static_cast<Wide>(function(stored[i]));
}

template <class Stored, class Wide, class Narrow = std::identity>
void narrow(const Wide* wide, ElementRange range, Tensor& to, Narrow function = {}) {
  Stored* stored = to.mutable_data<Stored>() + range.first;
  for (int64_t i = 0; i < range.count; ++i) stored[i] = static_cast<Stored>(function(wide[i]));
}

void load_integers(const Tensor& from, ElementRange range, int64_t* wide) {
  switch (from.type()) {
    case kBool: return widen<uint8_t>(from, range, wide, [](uint8_t x) { return x != 0; });
    case kUint8: return widen<uint8_t>(from, range, wide);
    case kInt8: return widen<uint8_t>(from, range, wide, [](uint8_t x) { return (x ^ 128) - 128; });
    case kUint16: return widen<uint16_t>(from, range, wide);
    case kInt16: return widen<int16_t>(from, range, wide);
    case kUint32: return widen<uint32_t>(from, range, wide);
    case kInt32: return widen<int32_t>(from, range, wide);
    case kUint64:
    case kInt64: return widen<int64_t>(from, range, wide);
    default: break;
  }
  const int width = bit_width(from.type());
  const int64_t sign = is_signed(from.type()) ? 1 << (width - 1) : 0;
  for (int64_t i = 0; i < range.count; ++i) wide[i] = (packed_code(from.data(), width, range.first + i) ^ sign) - sign;
}

void load_reals(const Tensor& from, ElementRange range, double* wide) {
  switch (from.type()) {
    case kFloat32: return widen<float>(from, range, wide);
    case kFloat64: return widen<double>(from, range, wide);
    case kUint64: return widen<uint64_t>(from, range, wide);
    case kFloat16: return widen<uint16_t>(from, range, wide, [](uint16_t x) { return float16_to_float(x); });
    case kBfloat16: return widen<uint16_t>(from, range, wide, [](uint16_t x) { return bfloat16_to_float(x); });
    default: break;
  }
  const int width = bit_width(from.type());
  for (int64_t i = 0; i < range.count; ++i) {
    wide[i] = decode_narrow_float(from.type(), packed_code(from.data(), width, range.first + i));
  }
}

// Wraps around, as a C cast does. The integers of one width differ only in how they are read.
void store_integers(const int64_t* wide, ElementRange range, Tensor& to) {
  if (to.type() == kBool) return narrow<bool>(wide, range, to);
  if (to.type() == kFloat32) return narrow<float>(wide, range, to);
  const int width = bit_width(to.type());
  if (width == 64) return narrow<uint64_t>(wide, range, to);
  if (width == 32) return narrow<uint32_t>(wide, range, to);
  if (width == 16) return narrow<uint16_t>(wide, range, to);
  if (width == 8) return narrow<uint8_t>(wide, range, to);
  for (int64_t i = 0; i < range.count; ++i) {
    set_packed_code(to.mutable_data(), width, range.first + i, to.size(), wide[i]);
  }
}

int64_t truncated(double value, bool is_unsigned) {
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  if (std::isnan(value)) return 0;
  if (value < 0) return INT64_MIN;
  if (!is_unsigned) return INT64_MAX;
  return static_cast<int64_t>(value < 0x1p64 ? static_cast<uint64_t>(value) : UINT64_MAX);
}

// ONNX leaves the result undefined, and its reference gives zero.
void zero_those_out_of_range(std::span<int64_t> integers, DataType type) {
  const auto [least, most] = integer_range(type);
  for (int64_t& integer : integers) {
    if (integer < least || integer > most) integer = 0;
  }
}

void store_reals(const double* wide, ElementRange range, Tensor& to, Narrowing narrowing) {
  const DataType type = to.type();
  if (type == kFloat32) return narrow<float>(wide, range, to);
  if (type == kFloat64) return narrow<double>(wide, range, to);
  if (type == kBool) return narrow<bool>(wide, range, to);
  if (is_integer(type)) {
    std::array<int64_t, kConversionBlock> integers;
    for (int64_t i = 0; i < range.count; ++i) integers[i] = truncated(wide[i], type == kUint64);
    if (bit_width(type) < 8) zero_those_out_of_range(std::span(integers).first(range.count), type);
    return store_integers(integers.data(), range, to);
  }
  const int width = bit_width(type);
  if (width == 16) return narrow<uint16_t>(wide, range, to, [type](double x) { return encode_narrow_float(type, x); });
  for (int64_t i = 0; i < range.count; ++i) {
    const unsigned code = type == kFloat8E8M0 ? encode_float8_e8m0(wide[i], narrowing.rounding, narrowing.saturate)
                                              : encode_narrow_float(type, wide[i], narrowing.saturate);
    set_packed_code(to.mutable_data(), width, range.first + i, to.size(), code);
  }
}

// Every pair of types meets in int64 or in double.
void convert_block(const Tensor& from, ElementRange range, Tensor& to, Narrowing narrowing) {
  std::array<double, kConversionBlock> reals;
  if (is_floating(from.type()) || (from.type() == kUint64 && is_floating(to.type()))) {
    load_reals(from, range, reals.data());
  } else {
    std::array<int64_t, kConversionBlock> integers;
    load_integers(from, range, integers.data());
    if (!is_floating(to.type()) || to.type() == kFloat32) return store_integers(integers.data(), range, to);
    std::copy_n(integers.begin(), range.count, reals.begin());
  }
  store_reals(reals.data(), range, to, narrowing);
}

void convert_range(const Tensor& from, ElementRange range, Tensor& to, Narrowing narrowing) {
  const auto is = [&](DataType a, DataType b) { return from.type() == a && to.type() == b; };
  const auto [first, count] = range;
  if (is(kFloat16, kFloat32)) {
    simd::float16_to_float(from.data<uint16_t>() + first, to.mutable_data<float>() + first, count);
  } else if (is(kBfloat16, kFloat32)) {
    simd::bfloat16_to_float(from.data<uint16_t>() + first, to.mutable_data<float>() + first, count);
  } else if (is(kFloat32, kFloat16)) {
    simd::float_to_float16(from.data<float>() + first, to.mutable_data<uint16_t>() + first, count);
  } else if (is(kFloat32, kBfloat16)) {
    narrow<uint16_t>(from.data<float>() + first, range, to, [](float x) { return float_to_bfloat16(x); });
  } else if (is(kInt32, kFloat32)) {
    narrow<float>(from.data<int32_t>() + first, range, to);
  } else if (is(kFloat32, kInt32)) {
    narrow<int32_t>(from.data<float>() + first, range, to, [](float x) { return truncated(x, false); });
  } else if (is(kUint8, kFloat32)) {
    simd::dequantize(from.data<uint8_t>() + first, 1, 0, to.mutable_data<float>() + first, count);
  } else {
    for (int64_t done = 0; done < count; done += kConversionBlock) {
      convert_block(from, {first + done, std::min(kConversionBlock, count - done)}, to, narrowing);
    }
  }
}

std::string element_text(const Tensor& tensor, int64_t index) {
  if (tensor.type() == kUint64) return std::to_string(tensor.data<uint64_t>()[index]);
  if (!is_floating(tensor.type())) return std::to_string(tensor.int_at(index));
  const double value = tensor.double_at(index);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  return tensor.type() == kFloat64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
}

void parse_element(std::string_view text, int64_t index, Tensor& to, Narrowing narrowing) {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  if (const auto large = parse_number<uint64_t>(digits); large && to.type() == kUint64) {
    to.mutable_data<uint64_t>()[index] = *large;
  } else if (const auto integer = parse_number<int64_t>(digits); integer && is_integer(to.type())) {
    store_integers(&*integer, {index, 1}, to);
  } else {
    const std::optional<double> real = parse_number<double>(digits);
    require(real.has_value(), "'{}' is not a number", text);
    store_reals(&*real, {index, 1}, to, narrowing);
  }
}

// The operands of one call, with converted tensors standing in for some.
template <class Pointer>
struct StandIns {
  explicit StandIns(int count) : converted(count), pointers(count) {}

  std::vector<Datum> converted;
  std::vector<Pointer> pointers;
};

struct ConvertingKernel {
  void operator()(KernelCall& call) const {
    StandIns<const Datum*> inputs(call.input_count());
    for (int i = 0; i < call.input_count(); ++i) {
      if (!call.has_input(i)) continue;
      if (constants[i].kind == Datum::Kind::kTensor) {
        inputs.pointers[i] = &constants[i];
      } else if (is_converted[i] && CacheView::in(call.input(i)) == nullptr) {
        inputs.pointers[i] = &(inputs.converted[i] = convert(call.input(i), compute_type(call.input(i).type())));
      } else {
        inputs.pointers[i] = &call.input_datum(i);
      }
    }
    StandIns<Datum*> outputs(call.output_count());
    for (int i = 0; i < call.output_count(); ++i) {
      if (!call.has_output(i)) continue;
      const Tensor& output = call.output(i);
      const DataType type = CacheView::in(output) != nullptr ? output.type() : compute_type(output.type());
      outputs.pointers[i] = &(outputs.converted[i] = type == output.type() ? output : Tensor(type, output.shape()));
    }
    KernelCall converted_call(inputs.pointers, outputs.pointers);
    kernel(converted_call);
    call.executed_macs = converted_call.executed_macs;
    for (int i = 0; i < call.output_count(); ++i) {
      if (call.has_output(i) && CacheView::in(call.output(i)) == nullptr)
        convert(outputs.converted[i].tensor, call.output(i));
    }
  }

  ComputeType compute_type;
  Kernel kernel;
  std::vector<bool> is_converted;
  std::vector<Datum> constants;
};

}  // namespace

void convert(const Tensor& from, Tensor& to, Narrowing narrowing) {
  require(from.size() == to.size(), "{} elements cannot become {}", from.size(), to.size());
  if (from.type() == to.type()) {
    if (from.data() == to.data()) return;
    if (from.type() == kString) {
      std::copy_n(from.data<std::string>(), from.size(), to.mutable_data<std::string>());
    } else {
      std::copy_n(from.data(), byte_size(from.type(), from.size()), to.mutable_data());
    }
    return;
  }
  if (is_complex(from.type()) || is_complex(to.type())) {
    unsupported("{} cannot be converted to {}", name_of(from.type()), name_of(to.type()));
  }
  const Tensor source = from.aligned();
  if (from.type() == kString) {
    for (int64_t i = 0; i < from.size(); ++i) parse_element(from.data<std::string>()[i], i, to, narrowing);
  } else if (to.type() == kString) {
    for (int64_t i = 0; i < from.size(); ++i) to.mutable_data<std::string>()[i] = element_text(source, i);
  } else {
    parallel_for("convert", from.size(), kConversionGrain, [&](int64_t begin, int64_t end) {
      convert_range(source, {begin, end - begin}, to, narrowing);
    });
  }
}

Tensor convert(const Tensor& from, DataType type) {
  if (from.type() == type) return from.aligned();
  Tensor to(type, from.shape());
  convert(from, to);
  return to;
}

Kernel computing_in(ComputeType compute_type, const KernelSetup& setup, Kernel kernel) {
  const int count = setup.input_count();
  ConvertingKernel wrapper{compute_type, {}, std::vector<bool>(count), std::vector<Datum>(count)};
  bool needed = false;
  for (int i = 0; i < count; ++i) {
    if (!setup.has_input(i) || compute_type(setup.type(i)) == setup.type(i)) continue;
    needed = true;
    if (setup.is_packed(i)) continue;
    wrapper.is_converted[i] = true;
    if (const Tensor* constant = setup.constant(i))
      wrapper.constants[i] = convert(*constant, compute_type(setup.type(i)));
  }
  if (!needed) return kernel;
  wrapper.kernel = std::move(kernel);
  return wrapper;
}

Kernel in_float32(const KernelSetup& setup, Kernel kernel) {
  const ComputeType widened = [](DataType type) { return type == kFloat16 || type == kBfloat16 ? kFloat32 : type; };
  return computing_in(widened, setup, std::move(kernel));
}

}  // namespace onnxscope
