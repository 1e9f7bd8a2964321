#ifdef __aarch64__

#include "onnxscope/kernels/simd/peak_table.h"

namespace onnxscope::simd {

// clang-format off
#define ONNXSCOPE_ARM_LOOP(BEFORE, ROUND, AFTER)                                                                  \
  [](int64_t rounds, const void* ones, void* sums) {                                                              \
    asm volatile(BEFORE "\n .p2align 6\n 1:\n" ROUND "\n subs %[rounds], %[rounds], #1\n b.ne 1b\n" AFTER         \
                 : [rounds] "+&r"(rounds)                                                                         \
                 : [ones] "r"(ones), [sums] "r"(sums)                                                             \
                 : "cc", "memory", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11",      \
                   "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v31",     \
                   "p0");                                                                                         \
  }

// Registers 0 to 23 hold the sums, and 31 the factors: Neoverse V1's bfmmla takes six cycles on each of four ports.
#define ONNXSCOPE_EACH_SUM(STEP) \
  "\n .irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23\n" STEP "\n .endr\n"

// An instruction is given as its word, with register 31 for both factors and 0 for the sum. Assemblers do not agree on
// how to allow an extension for a few lines.
#define ONNXSCOPE_NEON_LOOP(WORD)                                                                                 \
  ONNXSCOPE_ARM_LOOP(ONNXSCOPE_EACH_SUM("movi v\\i\\().16b, #0") "ldr q31, [%[ones]]",                            \
                     ONNXSCOPE_EACH_SUM(".inst " #WORD " + \\i"),                                                 \
                     ONNXSCOPE_EACH_SUM("str q\\i, [%[sums], #16*\\i]"))

#define ONNXSCOPE_SVE_LOOP(WORD)                                                                                  \
  ONNXSCOPE_ARM_LOOP(".arch_extension sve\n ptrue p0.b\n ldr z31, [%[ones]]"                                      \
                     ONNXSCOPE_EACH_SUM("movi v\\i\\().16b, #0"), /* which clears all of z */                     \
                     ONNXSCOPE_EACH_SUM(".inst " #WORD " + \\i"),                                                 \
                     ONNXSCOPE_EACH_SUM("str z\\i, [%[sums], #\\i, mul vl]"))
// clang-format on

std::span<const PeakRow> peak_rows() {
  using enum DataType;
  using enum InstructionSet;
  static constexpr PeakRow kRows[] = {
      {kFloat32, kNeon, "NEON fmla", kFloat32, ONNXSCOPE_NEON_LOOP(0x4e3fcfe0)},
      {kFloat32, kSve, "SVE fmla", kFloat32, ONNXSCOPE_SVE_LOOP(0x65bf03e0)},
      {kFloat32, kSme, "SME fmopa"},

      {kFloat64, kNeon, "NEON fmla", kFloat64, ONNXSCOPE_NEON_LOOP(0x4e7fcfe0)},
      {kFloat64, kSve, "SVE fmla", kFloat64, ONNXSCOPE_SVE_LOOP(0x65ff03e0)},
      {kFloat64, kSmeFloat64, "SME fmopa"},

      {kInt8, kNeon, "NEON smlal", kInt16, ONNXSCOPE_NEON_LOOP(0x0e3f83e0)},
      {kInt8, kNeonDot, "NEON sdot", kInt32, ONNXSCOPE_NEON_LOOP(0x4e9f97e0)},
      {kInt8, kNeonI8mm, "NEON smmla", kInt32, ONNXSCOPE_NEON_LOOP(0x4e9fa7e0)},
      {kInt8, kSve, "SVE sdot", kInt32, ONNXSCOPE_SVE_LOOP(0x449f03e0)},
      {kInt8, kSveI8mm, "SVE smmla", kInt32, ONNXSCOPE_SVE_LOOP(0x451f9be0)},
      {kInt8, kSme, "SME smopa"},

      {kBfloat16, kNeonBf16, "NEON bfdot", kFloat32, ONNXSCOPE_NEON_LOOP(0x6e5fffe0)},
      {kBfloat16, kNeonBf16, "NEON bfmmla", kFloat32, ONNXSCOPE_NEON_LOOP(0x6e5fefe0)},
      {kBfloat16, kSveBf16, "SVE bfmmla", kFloat32, ONNXSCOPE_SVE_LOOP(0x647fe7e0)},
      {kBfloat16, kSme, "SME bfmopa"},

      {kFloat16, kNeonFp16, "NEON fmla", kFloat16, ONNXSCOPE_NEON_LOOP(0x4e5f0fe0)},
      {kFloat16, kSve, "SVE fmla", kFloat16, ONNXSCOPE_SVE_LOOP(0x657f03e0)},
      {kFloat16, kSme, "SME fmopa"},
  };
  return kRows;
}

}  // namespace onnxscope::simd

#endif
