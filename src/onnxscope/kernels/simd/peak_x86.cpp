#ifdef __x86_64__

#include <array>

#include "onnxscope/kernels/simd/peak_table.h"

namespace onnxscope::simd {
namespace {

// clang-format off
#define ONNXSCOPE_X86_LOOP(BEFORE, ROUND, AFTER)                                                                  \
  [](int64_t rounds, const void* ones, void* sums) {                                                              \
    asm volatile(BEFORE "\n .p2align 6\n 1:\n" ROUND "\n dec %[rounds]\n jnz 1b\n" AFTER                          \
                 : [rounds] "+&r"(rounds)                                                                         \
                 : [ones] "r"(ones), [sums] "r"(sums), [tiles] "r"(&kTileShapes), [row] "r"(int64_t{64})          \
                 : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",        \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                 \
  }

// Registers 0 to 12 hold the sums, 13 a product, 14 ones of 16 bits where they are needed, and 15 the factors. The
// most that any processor keeps in flight is 12: Zen 4's vdpbf16ps takes six cycles on each of two ports.
#define ONNXSCOPE_EACH_SUM(STEP) "\n .irp i,0,1,2,3,4,5,6,7,8,9,10,11,12\n" STEP "\n .endr\n"

#define ONNXSCOPE_SSE_LOOP(SETUP, STEP)                                                                           \
  ONNXSCOPE_X86_LOOP(ONNXSCOPE_EACH_SUM("pxor %%xmm\\i, %%xmm\\i") "movups (%[ones]), %%xmm15\n" SETUP,           \
                     ONNXSCOPE_EACH_SUM("movaps %%xmm15, %%xmm13\n" STEP),                                        \
                     ONNXSCOPE_EACH_SUM("movups %%xmm\\i, 64*\\i(%[sums])"))

// V is "%%ymm" or "%%zmm".
#define ONNXSCOPE_AVX_LOOP(V, SETUP, STEP)                                                                        \
  ONNXSCOPE_X86_LOOP("vzeroall\n vmovups (%[ones]), " V "15\n" SETUP, ONNXSCOPE_EACH_SUM(STEP),                   \
                     ONNXSCOPE_EACH_SUM("vmovups " V "\\i, 64*\\i(%[sums])") "vzeroupper")

#define ONNXSCOPE_FUSED_LOOP(V, INSTRUCTION) ONNXSCOPE_AVX_LOOP(V, "", INSTRUCTION " " V "15, " V "15, " V "\\i")

#define ONNXSCOPE_UNFUSED_LOOP(SUFFIX)                                                                            \
  ONNXSCOPE_AVX_LOOP("%%ymm", "", "vmul" SUFFIX " %%ymm15, %%ymm15, %%ymm13\n"                                    \
                                  "vadd" SUFFIX " %%ymm13, %%ymm\\i, %%ymm\\i")

// What onnxruntime and OpenVINO do without VNNI: bytes to pairs in 16 bits, those to fours in 32, and the addition.
#define ONNXSCOPE_WIDENING_LOOP(V)                                                                                \
  ONNXSCOPE_AVX_LOOP(V, "vpsrlw $8, " V "15, " V "14",                                                            \
                     "vpmaddubsw " V "15, " V "15, " V "13\n"                                                     \
                     "vpmaddwd " V "14, " V "13, " V "13\n"                                                       \
                     "vpaddd " V "13, " V "\\i, " V "\\i")

// Tiles 0 to 5 hold the sums, and 6 and 7 the factors. A product takes 52 cycles, and one can start every 16.
#define ONNXSCOPE_EACH_TILE(STEP) "\n .irp i,0,1,2,3,4,5\n" STEP "\n .endr\n"

#define ONNXSCOPE_TILE_LOOP(STEP)                                                                                 \
  ONNXSCOPE_X86_LOOP("ldtilecfg (%[tiles])\n" /* which clears them */                                             \
                     "tileloadd (%[ones],%[row],1), %%tmm6\n tileloadd (%[ones],%[row],1), %%tmm7",               \
                     ONNXSCOPE_EACH_TILE(STEP),                                                                   \
                     ONNXSCOPE_EACH_TILE("tilestored %%tmm\\i, 1024*\\i(%[sums],%[row],1)") "tilerelease")
// clang-format on

// What ldtilecfg reads: eight tiles of the largest size.
struct alignas(64) TileShapes {
  uint8_t palette = 1, start_row = 0;
  std::array<uint8_t, 14> reserved{};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileShapes kTileShapes;
static_assert(sizeof kTileShapes == 64);

}  // namespace

std::span<const PeakRow> peak_rows() {
  using enum DataType;
  using enum InstructionSet;
  static constexpr PeakRow kRows[] = {
      {kFloat32, kSse2, "SSE mulps", kFloat32,
       ONNXSCOPE_SSE_LOOP("", "mulps %%xmm15, %%xmm13\n addps %%xmm13, %%xmm\\i")},
      {kFloat32, kAvx, "AVX vmulps", kFloat32, ONNXSCOPE_UNFUSED_LOOP("ps")},
      {kFloat32, kFma, "AVX2 vfmadd231ps", kFloat32, ONNXSCOPE_FUSED_LOOP("%%ymm", "vfmadd231ps")},
      {kFloat32, kAvx512, "AVX-512 vfmadd231ps", kFloat32, ONNXSCOPE_FUSED_LOOP("%%zmm", "vfmadd231ps")},

      {kFloat64, kSse2, "SSE2 mulpd", kFloat64,
       ONNXSCOPE_SSE_LOOP("", "mulpd %%xmm15, %%xmm13\n addpd %%xmm13, %%xmm\\i")},
      {kFloat64, kAvx, "AVX vmulpd", kFloat64, ONNXSCOPE_UNFUSED_LOOP("pd")},
      {kFloat64, kFma, "AVX2 vfmadd231pd", kFloat64, ONNXSCOPE_FUSED_LOOP("%%ymm", "vfmadd231pd")},
      {kFloat64, kAvx512, "AVX-512 vfmadd231pd", kFloat64, ONNXSCOPE_FUSED_LOOP("%%zmm", "vfmadd231pd")},

      {kInt8, kSsse3, "SSSE3 pmaddubsw", kInt32,
       ONNXSCOPE_SSE_LOOP("movaps %%xmm15, %%xmm14\n psrlw $8, %%xmm14",
                          "pmaddubsw %%xmm15, %%xmm13\n pmaddwd %%xmm14, %%xmm13\n paddd %%xmm13, %%xmm\\i")},
      {kInt8, kAvx2, "AVX2 vpmaddubsw", kInt32, ONNXSCOPE_WIDENING_LOOP("%%ymm")},
      {kInt8, kAvx512Bw, "AVX-512BW vpmaddubsw", kInt32, ONNXSCOPE_WIDENING_LOOP("%%zmm")},
      {kInt8, kAvxVnni, "AVX-VNNI vpdpbusd", kInt32, ONNXSCOPE_FUSED_LOOP("%%ymm", "%{vex%} vpdpbusd")},
      {kInt8, kAvx512Vnni, "AVX-512 VNNI vpdpbusd", kInt32, ONNXSCOPE_FUSED_LOOP("%%zmm", "vpdpbusd")},
      {kInt8, kAmxInt8, "AMX tdpbusd", kInt32, ONNXSCOPE_TILE_LOOP("tdpbusd %%tmm7, %%tmm6, %%tmm\\i")},

      {kBfloat16, kAvx512Bf16, "AVX-512 vdpbf16ps", kFloat32, ONNXSCOPE_FUSED_LOOP("%%zmm", "vdpbf16ps")},
      {kBfloat16, kAmxBf16, "AMX tdpbf16ps", kFloat32, ONNXSCOPE_TILE_LOOP("tdpbf16ps %%tmm7, %%tmm6, %%tmm\\i")},
      {kBfloat16, kAvx10v2, "AVX10.2 vfmadd231bf16"},

      {kFloat16, kAvx512Fp16, "AVX-512 vfmadd231ph", kFloat16, ONNXSCOPE_FUSED_LOOP("%%zmm", "vfmadd231ph")},
      // As bytes, since only the assemblers of 2023 and later know it.
      {kFloat16, kAmxFp16, "AMX tdpfp16ps", kFloat32, ONNXSCOPE_TILE_LOOP(".byte 0xc4, 0xe2, 0x43, 0x5c, 0xc6+8*\\i")},
      {kFloat16, kAvx10v2, "AVX10.2 vdpphps"},
  };
  return kRows;
}

}  // namespace onnxscope::simd

#endif
