#include "onnxscope/ops/packing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// One group of codes: where its digits lie among the codes, and its bits among the words.
struct CodeGroup {
  int64_t digit(int64_t index) const { return first_code + index * stride; }
  int64_t byte_of(int bit) const {
    const int64_t byte = (first_bit + bit) / 8;
    return (first_word + byte / word_bytes * stride) * word_bytes + byte % word_bytes;
  }
  int shift_of(int bit) const { return (first_bit + bit) % 8; }

  int64_t first_code, digits, first_word, first_bit, stride, word_bytes;
};

void for_each_code_group(const CodePacking& packing, const Tensor& codes, const Tensor& words,
                         FunctionRef<void(const CodeGroup&)> visit) {
  if (codes.size() == 0) return;
  const int64_t axis = normalize_axis(packing.axis, codes.rank());
  const AxisSplit split(codes.shape(), axis);
  for (int64_t row = 0; row < split.outer * split.inner; ++row) {
    const int64_t outer = row / split.inner;
    const int64_t inner = row % split.inner;
    for (int64_t first = 0, bit = 0; first < split.extent; first += packing.group, bit += packing.width) {
      visit({(outer * split.extent + first) * split.inner + inner, std::min(packing.group, split.extent - first),
             outer * words.dim(axis) * split.inner + inner, bit, split.inner, bit_width(words.type()) / 8});
    }
  }
}

Kernel make_pack(KernelSetup& setup) {
  setup.require_type(0, {DataType::kUint8});
  setup.attributes().ignore({"output_type"});
  return [packing = CodePacking(setup.attributes())](KernelCall& call) {
    fill_zero(call.output(0));
    auto* bytes = call.output(0).mutable_data<uint8_t>();
    for_each_code_group(packing, call.input(0), call.output(0),
                        [&, codes = call.input(0).data<uint8_t>()](const CodeGroup& group) {
                          uint64_t number = 0;
                          for (int64_t i = group.digits - 1; i >= 0; --i) {
                            const int code = codes[group.digit(i)];
                            require(code < packing.radix, "the code {} is not below {}", code, packing.radix);
                            number = number * packing.radix + code;
                          }
                          for (int bit = 0; bit < packing.width; ++bit)
                            bytes[group.byte_of(bit)] |= (number >> bit & 1) << group.shift_of(bit);
                        });
  };
}

Kernel make_unpack(KernelSetup& setup) {
  setup.require_type(0, {DataType::kUint8, DataType::kUint32});
  return [packing = CodePacking(setup.attributes())](KernelCall& call) {
    auto* codes = call.output(0).mutable_data<uint8_t>();
    for_each_code_group(packing, call.output(0), call.input(0),
                        [&, bytes = call.input(0).data<uint8_t>()](const CodeGroup& group) {
                          uint64_t number = 0;
                          for (int bit = 0; bit < packing.width; ++bit)
                            number |= (uint64_t{bytes[group.byte_of(bit)]} >> group.shift_of(bit) & 1) << bit;
                          for (int64_t i = 0; i < group.digits; ++i, number /= packing.radix)
                            codes[group.digit(i)] = number % packing.radix;
                        });
  };
}

// One block of a GGUF format. Offsets are in bytes.
struct GgufBlock {
  template <class T>
  T read(int offset) const {
    T value;
    std::memcpy(&value, bytes + offset, sizeof(T));
    return value;
  }
  float half(int offset) const { return float16_to_float(read<uint16_t>(offset)); }

  // Element i of an array of bit fields. Each run of `stride` bytes gives its lowest fields first, then the next.
  int field(int offset, int bits, int stride, int i) const {
    const int per_run = stride * 8 / bits;
    return bytes[offset + i / per_run * stride + i % stride] >> (i % per_run / stride * bits) & ((1 << bits) - 1);
  }

  const uint8_t* bytes;
};

constexpr std::array<float, 16> kNonLinearLevels{-127, -104, -83, -65, -49, -35, -22, -10,
                                                 1,    13,   25,  38,  53,  69,  89,  113};

float four_bit_float(int code) { return code == 8 ? 0 : decode_narrow_float(DataType::kFloat4E2M1, code); }
int five_bit_code(GgufBlock b, int offset, int i) {
  return b.field(offset + 4, 4, 16, i) | b.field(offset, 1, 1, i) << 4;
}

// Q4_K and Q5_K hold a 6-bit scale and a 6-bit minimum for each 32 elements.
float k_affine(GgufBlock b, int i, int code) {
  const auto six_bits = [&, part = i / 32](int which) {
    const int offset = 4 + 4 * which;
    return part < 4 ? b.bytes[offset + part] & 63
                    : b.field(12, 4, 4, 4 * which + part - 4) | b.bytes[offset + part - 4] >> 6 << 4;
  };
  return b.half(0) * six_bits(0) * code - b.half(2) * six_bits(1);
}

// Each byte is a fraction whose base-3 digits are five weights.
float ternary_fraction(GgufBlock b, int i) {
  constexpr std::array<int, 5> kPowers{1, 3, 9, 27, 81};
  const int offset = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int stride = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int within = i - 5 * offset;
  const int digit = (b.bytes[offset + within % stride] * kPowers[within / stride] & 255) * 3 >> 8;
  return b.half(52) * (digit - 1);
}

float nvfp4_element(GgufBlock b, int i) {
  const int code = b.bytes[i / 16];
  const int magnitude = code & 127;
  const float scale = magnitude < 127 ? decode_narrow_float(DataType::kFloat8E4M3FN, magnitude) : code == 127 ? 0 : 480;
  return scale * four_bit_float(b.field(4, 4, 8, i));
}

struct GgufDecoder {
  std::string_view name;
  float (*element)(GgufBlock b, int i);
};

// The formats that need no codebook.
constexpr GgufDecoder kGgufDecoders[] = {
    {"q1_0", [](GgufBlock b, int i) { return b.field(2, 1, 1, i) != 0 ? b.half(0) : -b.half(0); }},
    {"q2_0", [](GgufBlock b, int i) { return b.half(0) * (b.field(2, 2, 1, i) - 1); }},
    {"q4_0", [](GgufBlock b, int i) { return b.half(0) * (b.field(2, 4, 16, i) - 8); }},
    {"q4_1", [](GgufBlock b, int i) { return b.half(0) * b.field(4, 4, 16, i) + b.half(2); }},
    {"q5_0", [](GgufBlock b, int i) { return b.half(0) * (five_bit_code(b, 2, i) - 16); }},
    {"q5_1", [](GgufBlock b, int i) { return b.half(0) * five_bit_code(b, 4, i) + b.half(2); }},
    {"q8_0", [](GgufBlock b, int i) { return b.half(0) * b.read<int8_t>(2 + i); }},
    {"q8_1", [](GgufBlock b, int i) { return b.half(0) * b.read<int8_t>(4 + i); }},
    {"q2_k",
     [](GgufBlock b, int i) {
       return b.half(80) * (b.bytes[i / 16] & 15) * b.field(16, 2, 32, i) - b.half(82) * (b.bytes[i / 16] >> 4);
     }},
    {"q3_k",
     [](GgufBlock b, int i) {
       const int scale = b.field(96, 4, 8, i / 16) | b.field(104, 2, 4, i / 16) << 4;
       return b.half(108) * (scale - 32) * ((b.field(32, 2, 32, i) | b.field(0, 1, 32, i) << 2) - 4);
     }},
    {"q4_k", [](GgufBlock b, int i) { return k_affine(b, i, b.field(16, 4, 32, i)); }},
    {"q5_k", [](GgufBlock b, int i) { return k_affine(b, i, b.field(48, 4, 32, i) | b.field(16, 1, 32, i) << 4); }},
    {"q6_k",
     [](GgufBlock b, int i) {
       return b.half(208) * b.read<int8_t>(192 + i / 16) * ((b.field(0, 4, 64, i) | b.field(128, 2, 32, i) << 4) - 32);
     }},
    {"q8_k", [](GgufBlock b, int i) { return b.read<float>(0) * b.read<int8_t>(4 + i); }},
    {"iq4_nl", [](GgufBlock b, int i) { return b.half(0) * kNonLinearLevels[b.field(2, 4, 16, i)]; }},
    {"iq4_xs",
     [](GgufBlock b, int i) {
       const int scale = b.field(4, 4, 1, i / 32) | b.field(2, 2, 1, i / 32) << 4;
       return b.half(0) * (scale - 32) * kNonLinearLevels[b.field(8, 4, 16, i)];
     }},
    {"tq1_0", ternary_fraction},
    {"tq2_0", [](GgufBlock b, int i) { return b.half(64) * (b.field(0, 2, 32, i) - 1); }},
    {"mxfp4", [](GgufBlock b, int i) { return std::ldexp(four_bit_float(b.field(1, 4, 16, i)), b.bytes[0] - 127); }},
    {"nvfp4", nvfp4_element},
};

Kernel make_dequantize_packed(KernelSetup& setup) {
  setup.require_type(0, {DataType::kUint8});
  setup.attributes().ignore({"shape", "output_dtype"});
  const BlockFormat format = BlockFormat::of(setup.attributes());
  const auto* decoder = std::ranges::find(kGgufDecoders, format.name, &GgufDecoder::name);
  if (decoder == std::end(kGgufDecoders)) unsupported("no kernel has the codebook of the format '{}'", format.name);
  return [format, decoder](KernelCall& call) {
    Tensor& y = call.output(0);
    Tensor real = y.type() == DataType::kFloat32 ? y : Tensor(DataType::kFloat32, y.shape());
    parallel_for("dequantize", y.size(), kElementwiseGrain,
                 [&, bytes = call.input(0).data<uint8_t>()](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     real.mutable_data<float>()[i] =
                         decoder->element({bytes + i / format.elements * format.bytes}, i % format.elements);
                   }
                 });
    convert(real, y);
  };
}

}  // namespace

void add_packing_kernels(KernelTable& table) {
  table.add({kOnnx, "Pack", make_pack});
  table.add({kOnnx, "Unpack", make_unpack});
  table.add({kOnnx, "DequantizePacked", make_dequantize_packed});
}

}  // namespace onnxscope
