#include "onnxscope/ops/packing.h"

#include <bit>

#include "onnxscope/base/checked.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

// clang-format off
constexpr BlockFormat kBlockFormats[] = {
    {"q1_0", 128, 18}, {"q2_0", 64, 18}, {"q4_0", 32, 18}, {"q4_1", 32, 20}, {"q5_0", 32, 22}, {"q5_1", 32, 24},
    {"q8_0", 32, 34}, {"q8_1", 32, 36},
    {"q2_k", 256, 84}, {"q3_k", 256, 110}, {"q4_k", 256, 144}, {"q5_k", 256, 176}, {"q6_k", 256, 210}, {"q8_k", 256, 292},
    {"iq1_s", 256, 50}, {"iq1_m", 256, 56}, {"iq2_xxs", 256, 66}, {"iq2_xs", 256, 74}, {"iq2_s", 256, 82},
    {"iq3_xxs", 256, 98}, {"iq3_s", 256, 110}, {"iq4_nl", 32, 18}, {"iq4_xs", 256, 136},
    {"tq1_0", 256, 54}, {"tq2_0", 256, 66}, {"mxfp4", 32, 17}, {"nvfp4", 64, 36},
};
// clang-format on

void pack_shape(OpContext& context) {
  const DataType word = context.attributes().type("output_type", DataType::kUint8);
  context.set_type(0, word);
  const CodePacking packing(context.attributes());
  Dims shape = context.shape(0);
  Dim& extent = shape[normalize_axis(packing.axis, std::ssize(shape))];
  extent = packing.words_for(extent, word);
  context.set_shape(0, std::move(shape));
}

void unpack_shape(OpContext& context) {
  context.set_type(0, DataType::kUint8);
  const CodePacking packing(context.attributes());
  Dims shape = context.shape(0);
  Dim& extent = shape[normalize_axis(packing.axis, std::ssize(shape))];
  const Dim count = context.scalar(1);
  agree(extent, packing.words_for(count, context.type(0)), "the words given and those that the count needs");
  extent = count;
  context.set_shape(0, std::move(shape));
}

void dequantize_packed_shape(OpContext& context) {
  context.set_type(0, context.attributes().type("output_dtype", DataType::kFloat32));
  const Shape& shape = context.attributes().integers("shape");
  context.set_shape(0, to_dims(shape));
  const BlockFormat& format = BlockFormat::of(context.attributes());
  require(!shape.empty() && shape.back() % format.elements == 0, "the last size must be a multiple of {}",
          format.elements);
  if (!context.has_shape(0)) return;
  agree(context.shape(0, 1)[0], Dim(checked_product(shape) / format.elements) * format.bytes,
        "the bytes given and those that the shape needs");
}

CostRule unpacking_cost(int steps) {
  return [steps](const OpContext& context) {
    const Dim weights = context.output_elements(0);
    return Cost{.other_flops = weights * steps, .packed_weights = {{0, weights}}};
  };
}

}  // namespace

CodePacking::CodePacking(const Attributes& attributes) : axis(attributes.integer("axis", -1)) {
  if (attributes.has("bits")) {
    const int64_t bits = attributes.integer("bits");
    require(bits >= 1 && bits <= 8, "bits must lie between 1 and 8, not {}", bits);
    require(!attributes.has("radix") && !attributes.has("group_size"), "bits excludes radix and group_size");
    radix = int64_t{1} << bits;
  } else {
    radix = attributes.integer("radix");
    group = attributes.integer("group_size");
    require(radix >= 2 && radix <= 256 && group > 0, "a radix of {} in groups of {} cannot be packed", radix, group);
  }
  int64_t combinations = 1;
  for (int64_t i = 0; i < group; ++i) combinations = checked_mul(combinations, radix);
  width = static_cast<int>(std::bit_width(static_cast<uint64_t>(combinations - 1)));
}

Dim CodePacking::words_for(const Dim& codes, DataType word) const {
  if (word == DataType::kUndefined) return Dim::unknown();
  require(word == DataType::kUint8 || word == DataType::kUint32, "words are uint8 or uint32, not {}", name_of(word));
  const Dim groups = ceil_div(codes, group);
  const int word_bits = bit_width(word);
  if (!groups.is_constant()) return ceil_div(groups * width, word_bits);
  // The number of bits may overflow where that of words does not.
  return floor_div(groups, word_bits) * width + ceil_div(floor_mod(groups, word_bits) * width, word_bits);
}

const BlockFormat& BlockFormat::of(const Attributes& attributes) {
  constexpr std::string_view kPrefix = "gguf:";
  const std::string_view name = attributes.text("format");
  for (const BlockFormat& format : kBlockFormats) {
    if (name.starts_with(kPrefix) && name.substr(kPrefix.size()) == format.name) return format;
  }
  unsupported("the format '{}' is not known", name);
}

void add_packing_operators(OperatorTable& table) {
  table.add({kOnnx, "Pack", 29, 1, 1, pack_shape, moves_data});
  table.add({kOnnx, "Unpack", 29, 2, 1, unpack_shape, unpacking_cost(0), inputs_at(1)});
  table.add({kOnnx, "DequantizePacked", 29, 1, 1, dequantize_packed_shape, unpacking_cost(2)});
}

}  // namespace onnxscope
