#pragma once

#include <cstdint>

namespace onnxscope {

// The instruction sets that multiply.
enum class InstructionSet : uint8_t {
  kSse2,
  kSsse3,
  kAvx,
  kAvx2,
  kFma,
  kAvxVnni,
  kAvx512,
  kAvx512Bw,
  kAvx512Vnni,
  kAvx512Bf16,
  kAvx512Fp16,
  kAvx10v2,
  kAmxInt8,
  kAmxBf16,
  kAmxFp16,

  kNeon,
  kNeonFp16,
  kNeonDot,
  kNeonI8mm,
  kNeonBf16,
  kSve,
  kSveI8mm,
  kSveBf16,
  kSme,
  kSmeFloat64,
};

// A bit for each set that the processor has, and whose registers the system saves.
uint64_t instruction_sets();

inline bool has_instructions(InstructionSet set) { return (instruction_sets() >> static_cast<int>(set) & 1) != 0; }

// AMX's instructions kill a process that has not asked for their registers. Returns whether the system agreed.
bool request_tile_registers();

}  // namespace onnxscope
