#include "onnxscope/kernels/simd/integer_gemm.h"

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/gemm_block.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/integer_gemm.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// Two neighbours along the summed axis, as int16, share a lane. From there on, all is as in the float product.
using Pair = int32_t;

HWY_INLINE Ints pairs_of(Ints first, Ints second) { return (first & splat_int(0xffff)) | hn::ShiftLeft<16>(second); }

// Signed bytes are read as unsigned ones that are 128 larger.
HWY_INLINE int32_t excess_of(const ByteMatrix& matrix) { return matrix.is_signed ? 128 : 0; }

HWY_INLINE Ints load_bytes(const uint8_t* from, int64_t count, int32_t excess) {
  const hn::Rebind<uint8_t, hn::ScalableTag<int32_t>> bytes;
  return hn::PromoteTo(kInts, load(bytes, from, count)) ^ splat_int(excess);
}

// Rows of a left operand, or columns of a right one, each to a row of pairs.
HWY_NOINLINE void widen_lines(const ByteMatrix& matrix, bool contiguous, int64_t first, int64_t lines, int64_t k,
                              Pair* pairs) {
  const hn::Rebind<int16_t, hn::ScalableTag<int32_t>> words;
  const int32_t excess = excess_of(matrix);
  for (int64_t line = first; line < first + lines; ++line, pairs += ceil_div(k, 2)) {
    auto* to = reinterpret_cast<int16_t*>(pairs);
    const int32_t zero = matrix.zero_points[line] + excess;
    if (contiguous) {
      for_vectors(k, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        hn::StoreU(
            hn::DemoteTo(words, load_bytes(matrix.data + line * matrix.stride + i, count, excess) - splat_int(zero)),
            words, to + i);
      });
    } else {
      for (int64_t i = 0; i < k; ++i)
        to[i] = static_cast<int16_t>((matrix.data[i * matrix.stride + line] ^ excess) - zero);
    }
    if (k % 2 != 0) to[k] = 0;
  }
}

// With an odd depth, the last row is read twice: the left operand's last pair ends in zero.
void pack_bytes(const ByteMatrix& b, Window window, Pair* panels) {
  const int64_t depth = ceil_div(window.rows, 2);
  if (b.transposed) {
    thread_local Scratch scratch;
    auto* lines = scratch.get<Pair>(window.columns * depth);
    widen_lines(b, true, window.column, window.columns, window.rows, lines);
    return simd::pack_matrix({reinterpret_cast<float*>(lines), depth, true}, {0, depth, 0, window.columns},
                             reinterpret_cast<float*>(panels));
  }
  const int32_t excess = excess_of(b);
  for (int64_t k = 0; k < depth; ++k) {
    const uint8_t* first = b.data + 2 * k * b.stride + window.column;
    const uint8_t* second = 2 * k + 1 < window.rows ? first + b.stride : first;
    for (int64_t j = 0; j < window.columns; j += 64)
      __builtin_prefetch(first + 8 * b.stride + j), __builtin_prefetch(second + 8 * b.stride + j);
    for_vectors(window.columns, [&](uint64_t j, int64_t count) ONNXSCOPE_LAMBDA {
      const Ints zero = load(kInts, b.zero_points + window.column + j, count) + splat_int(excess);
      hn::StoreU(pairs_of(load_bytes(first + j, count, excess) - zero, load_bytes(second + j, count, excess) - zero),
                 kInts, panels + (j / kPanelWidth * depth + k) * kPanelWidth + j % kPanelWidth);
    });
  }
}

void pack_whole_numbers(const Patches& patches, Window window, Pair* panels) {
  thread_local Scratch scratch;
  auto* rows = scratch.get<float>(window.rows * kPanelWidth);
  for (int64_t j = 0; j < window.columns; j += kPanelWidth) {
    simd::pack_patches(patches, {0, window.rows, window.column + j, std::min(kPanelWidth, window.columns - j)}, rows);
    for (int64_t k = 0; k < window.rows; k += 2, panels += kPanelWidth) {
      const float *first = rows + k * kPanelWidth, *second = k + 1 < window.rows ? first + kPanelWidth : first;
      for (int64_t i = 0; i < kPanelWidth; i += kLanes) {
        hn::StoreU(pairs_of(hn::ConvertTo(kInts, load(first + i)), hn::ConvertTo(kInts, load(second + i))), kInts,
                   panels + i);
      }
    }
  }
}

template <int kRows>
HWY_NOINLINE void multiply_pairs(const Pair* a, const Pair* panel, int64_t depth, int32_t* c, int64_t c_stride) {
  Ints sums[kRows * kPanelVectors];
  ONNXSCOPE_UNROLL
  for (Ints& sum : sums) sum = splat_int(0);
  for (int64_t k = 0; k < depth; ++k, panel += kPanelWidth) {
    ONNXSCOPE_UNROLL
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      sums[i] = add_pair_products(splat_int(a[i / kPanelVectors * depth + k]),
                                  hn::LoadU(kInts, panel + i % kPanelVectors * kLanes), sums[i]);
    }
  }
  ONNXSCOPE_UNROLL
  for (int i = 0; i < kRows * kPanelVectors; ++i)
    hn::StoreU(sums[i], kInts, c + i / kPanelVectors * c_stride + i % kPanelVectors * kLanes);
}

template <int kBits>
HWY_INLINE void dequantize_blocks(const uint8_t* x, const float* scales, const float* zero_points, int64_t block_size,
                                  float* y, int64_t blocks) {
  // A step unpacks whole vectors from whole bytes. Each lane takes the word that holds its element, and shifts it down.
  constexpr int64_t kStep = std::max<int64_t>(kLanes, 8 / kBits);
  for (int64_t block = 0; block < blocks; ++block) {
    const Floats scale = splat(scales[block]), zero_point = splat(zero_points[block]);
    for (int64_t i = 0; i < block_size; i += kStep, x += kStep * kBits / 8, y += kStep) {
      if constexpr (kBits == 8) {
        store((hn::ConvertTo(kFloats, load_bytes(x, kLanes, 0)) - zero_point) * scale, y);
      } else {
        uint32_t words[2] = {};
        std::memcpy(words, x, kStep * kBits / 8);
        for (int64_t lane = 0; lane < kStep; lane += kLanes) {
          const Ints place = hn::Mul(hn::Iota(kInts, lane), splat_int(kBits));
          const Ints word = hn::IfThenElse(place < splat_int(32), splat_int(words[0]), splat_int(words[1]));
          const Ints level = (word >> (place & splat_int(31))) & splat_int((1 << kBits) - 1);
          store((hn::ConvertTo(kFloats, level) - zero_point) * scale, y + lane);
        }
      }
    }
  }
}

}  // namespace

void multiply_share(const IntegerGemm& product, Window share, SumSink sink) {
  constexpr int64_t kRows = 4;  // a product needs a register before it is added
  thread_local Scratch left, right, results;
  const int64_t depth = ceil_div(product.k, 2), width = block_width(share.columns, depth);
  auto* a = left.get<Pair>(share.rows * depth);
  auto* panels = right.get<Pair>(depth * width);
  auto* sums = results.get<int32_t>(kRows * width);
  widen_lines(product.a, !product.a.transposed, share.row, share.rows, product.k, a);
  for (int64_t done = 0; done < share.columns; done += width) {
    const Window window{0, product.k, share.column + done, std::min(width, share.columns - done)};
    if (const auto* patches = std::get_if<Patches>(&product.b)) {
      pack_whole_numbers(*patches, window, panels);
    } else {
      pack_bytes(std::get<ByteMatrix>(product.b), window, panels);
    }
    for (int64_t row = 0, rows = 0; row < share.rows; row += rows) {
      rows = share.rows - row >= kRows ? kRows : 1;
      for (int64_t j = 0; j < window.columns; j += kPanelWidth) {
        (rows == 1 ? multiply_pairs<1> : multiply_pairs<kRows>)(a + row * depth, panels + j * depth, depth, sums + j,
                                                                width);
      }
      for (int64_t r = 0; r < rows; ++r) sink(share.row + row + r, window.column, sums + r * width, window.columns);
    }
  }
}

float* scale_sums(int32_t* sums, int32_t offset, float scale, int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats scaled = hn::ConvertTo(kFloats, load(kInts, sums + i, count) + splat_int(offset)) * splat(scale);
    store(hn::BitCast(kInts, scaled), kInts, sums + i, count);
  });
  return reinterpret_cast<float*>(sums);
}

void dequantize_packed(const uint8_t* x, int bits, const float* scales, const float* zero_points, int64_t block_size,
                       float* y, int64_t blocks) {
  if (bits == 2) dequantize_blocks<2>(x, scales, zero_points, block_size, y, blocks);
  if (bits == 4) dequantize_blocks<4>(x, scales, zero_points, block_size, y, blocks);
  if (bits == 8) dequantize_blocks<8>(x, scales, zero_points, block_size, y, blocks);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(multiply_share);
HWY_EXPORT(scale_sums);
HWY_EXPORT(dequantize_packed);

void integer_gemm(const IntegerGemm& product, SumSink sink) {
  const int64_t parts = parts_worth(product.m, product.n, product.k);
  parallel_for("integer gemm", parts, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      HWY_DYNAMIC_DISPATCH(multiply_share)(product, share_of(product.m, product.n, part, parts), sink);
    }
  });
}

float* scale_sums(int32_t* sums, int32_t offset, float scale, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(scale_sums)(sums, offset, scale, size);
}

void dequantize_packed(const uint8_t* x, int bits, const float* scales, const float* zero_points, int64_t block_size,
                       float* y, int64_t blocks) {
  HWY_DYNAMIC_DISPATCH(dequantize_packed)(x, bits, scales, zero_points, block_size, y, blocks);
}

}  // namespace onnxscope::simd
#endif
