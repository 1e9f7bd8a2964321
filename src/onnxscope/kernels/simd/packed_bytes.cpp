#include "onnxscope/kernels/simd/packed_bytes.h"

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm_block.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/packed_bytes.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

class PanelPacker {
 public:
  PanelPacker(PackedBytes& packed, int64_t column)
      : packed_(packed),
        column_(column),
        columns_(std::min(kPanelWidth, packed.columns - column)),
        width_(round_up(columns_, kLanes)),
        rows_(packed.segments * packed.quads_in_segment()),
        panel_(packed.panel_at(column)) {}

  void gather_from_rows(ByteMatrix matrix) {
    for (int64_t row = 0; row < rows_; ++row) {
      const auto [segment, first] = place_of(row);
      const uint8_t* from = matrix.data + (segment * packed_.segment_length + first) * matrix.stride + column_;
      const int bytes = static_cast<int>(std::min<int64_t>(4, packed_.segment_length - first));
      for_vectors(columns_, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        Ints quads = splat_int(0);
        for (int byte = 0; byte < bytes; ++byte)
          quads |= hn::ShiftLeftSame(load_bytes(from + byte * matrix.stride + i, count) ^ splat_int(packed_.excess),
                                     8 * byte);
        store_ints(quads, panel_ + row * width_ + i);
      });
    }
  }

  void gather_from_columns(ByteMatrix matrix) {
    thread_local Scratch scratch;
    const int64_t length = packed_.segment_length, padded = 4 * packed_.quads_in_segment();
    auto* lines = scratch.get<uint8_t>(width_ * rows_ * 4);
    std::fill_n(lines, width_ * rows_ * 4, 0);
    for (int64_t i = 0; i < columns_ * packed_.segments; ++i) {
      const uint8_t* from =
          matrix.data + (column_ + i / packed_.segments) * matrix.stride + i % packed_.segments * length;
      simd::copy_bytes(from, packed_.excess != 0, lines + i * padded, length);
    }
    simd::transpose32(lines, rows_, width_, rows_, panel_, width_);
  }

  void sum_columns() {
    for (int64_t i = 0; i < width_; i += kLanes) {
      Ints sums = splat_int(0);
      for (int64_t row = 0; row < rows_; ++row)
        sums = add_quad_products<false>(splat_int(0x01010101), quads_at(row, i), sums);
      store_ints(sums, packed_.column_sums.data() + column_ + i);
    }
  }

  void spill() {
    for (int64_t i = 0; i < width_; i += kLanes) {
      PackedBytes::Spills& spills = packed_.spills[(column_ + i) / kLanes];
      for (int64_t row = 0; row < rows_; ++row) {
        const Ints quads = quads_at(row, i), seconds = quads & overflowing_seconds(quads);
        if (hn::AllTrue(kInts, seconds == splat_int(0))) continue;
        store_ints(quads ^ seconds, panel_ + row * width_ + i);
        spills.places.push_back(place_of(row));
        spills.quads.resize(spills.quads.size() + kLanes);
        store_ints(seconds, &spills.quads.back() + 1 - kLanes);
      }
    }
  }

 private:
  PackedBytes::Spills::Place place_of(int64_t row) const {
    return {static_cast<int32_t>(row / packed_.quads_in_segment()),
            static_cast<int32_t>(row % packed_.quads_in_segment() * 4)};
  }

  HWY_INLINE Ints quads_at(int64_t row, int64_t column) const { return load_ints(panel_ + row * width_ + column); }

  // All ones in the second byte of each pair that must be parted.
  HWY_INLINE static Ints overflowing_seconds(Ints quads) {
    Ints mask = splat_int(0);
    for (const int bit : {0, 16}) {
      const Ints sum = add_quad_products<false>(splat_int(0x0101 << bit), quads, splat_int(0));
      mask |= hn::IfThenElseZero(hn::Abs(sum) > splat_int(128), hn::ShiftLeftSame(splat_int(0xff00), bit));
    }
    return mask;
  }

  PackedBytes& packed_;
  int64_t column_, columns_, width_, rows_;
  Quad* panel_;
};

}  // namespace

bool has_byte_dot() { return has_dot_instruction(); }

void pack_panel(ByteMatrix matrix, PackedBytes& packed, int64_t column) {
  PanelPacker packer(packed, column);
  matrix.transposed ? packer.gather_from_columns(matrix) : packer.gather_from_rows(matrix);
  packer.sum_columns();
  if (kIsX86 && !packed.by_instruction) packer.spill();
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(has_byte_dot);
HWY_EXPORT(pack_panel);

bool has_byte_dot() { return HWY_DYNAMIC_DISPATCH(has_byte_dot)(); }

PackedBytes::PackedBytes(ByteMatrix matrix, int64_t segment_count, int64_t segment_bytes, int64_t column_count,
                         bool by_dot_instruction)
    : segments(segment_count),
      segment_length(segment_bytes),
      columns(column_count),
      excess(matrix.is_signed ? 0 : 128),
      by_instruction(by_dot_instruction),
      quads(checked_mul(round_up(columns, lanes()), 4 * segments * quads_in_segment())),
      column_sums(round_up(columns, lanes())),
      spills(ceil_div(columns, lanes())) {
  constexpr int64_t kBytesPerThread = 64 * 1024;
  require(depth() <= INT32_MAX, "a product of bytes cannot sum {} terms", depth());
  const int64_t width = panel_width();
  parallel_for("pack bytes", ceil_div(columns, width), ceil_div(kBytesPerThread, depth() * width + 1),
               [&](int64_t begin, int64_t end) {
                 for (int64_t panel = begin; panel < end; ++panel)
                   HWY_DYNAMIC_DISPATCH(pack_panel)(matrix, *this, panel * width);
               });
}

}  // namespace onnxscope::simd
#endif
