#include "onnxscope/base/os/instructions.h"

#include <vector>

#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace onnxscope {
namespace {

// Bits are given by number, as older system headers lack the names.
struct InstructionFlag {
  InstructionSet set;
  uint64_t word;
  int bit;
  bool usable = true;
};

#ifdef __x86_64__

struct CpuidLeaf {
  explicit CpuidLeaf(unsigned leaf, unsigned subleaf = 0) { __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx); }

  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;  // which stay zero for a leaf that the processor lacks
};

bool system_saves(unsigned register_files) {
  constexpr unsigned kHasXgetbv = 1U << 27;
  if ((CpuidLeaf(1).ecx & kHasXgetbv) == 0) return false;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return (saved & register_files) == register_files;
}

std::vector<InstructionFlag> instruction_flags() {
  using enum InstructionSet;
  const CpuidLeaf basic(1), extended(7), further(7, 1);
  const bool ymm = system_saves(0x6), zmm = system_saves(0xe6), tiles = system_saves(0x60000);
  const unsigned avx10_version = CpuidLeaf(0x24).ebx & 0xff;
  return {{kSse2, basic.edx, 26},
          {kSsse3, basic.ecx, 9},
          {kAvx, basic.ecx, 28, ymm},
          {kFma, basic.ecx, 12, ymm},
          {kAvx2, extended.ebx, 5, ymm},
          {kAvxVnni, further.eax, 4, ymm},
          {kAvx512, extended.ebx, 16, zmm},
          {kAvx512Bw, extended.ebx, 30, zmm},
          {kAvx512Vnni, extended.ecx, 11, zmm},
          {kAvx512Bf16, further.eax, 5, zmm},
          {kAvx512Fp16, extended.edx, 23, zmm},
          {kAvx10v2, further.edx, 19, zmm && avx10_version >= 2},
          {kAmxInt8, extended.edx, 25, tiles},
          {kAmxBf16, extended.edx, 22, tiles},
          {kAmxFp16, further.eax, 21, tiles}};
}

#elif defined(__aarch64__) && defined(__linux__)

std::vector<InstructionFlag> instruction_flags() {
  using enum InstructionSet;
  const uint64_t first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  return {{kNeon, first, 1},       {kNeonFp16, first, 10},   {kNeonDot, first, 20}, {kNeonI8mm, second, 13},
          {kNeonBf16, second, 14}, {kSve, first, 22},        {kSveI8mm, second, 9}, {kSveBf16, second, 12},
          {kSme, second, 23},      {kSmeFloat64, second, 25}};
}

#else

std::vector<InstructionFlag> instruction_flags() { return {}; }

#endif

}  // namespace

uint64_t instruction_sets() {
  static const uint64_t sets = [] {  // in a virtual machine, each question traps
    uint64_t found = 0;
    for (const InstructionFlag& flag : instruction_flags()) {
      if (flag.usable) found |= (flag.word >> flag.bit & 1) << static_cast<int>(flag.set);
    }
    return found;
  }();
  return sets;
}

bool request_tile_registers() {
#if defined(__x86_64__) && defined(__linux__)
  constexpr int kRequestPermission = 0x1023, kTileData = 18;  // ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace onnxscope
