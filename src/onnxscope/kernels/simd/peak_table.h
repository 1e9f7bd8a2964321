#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "onnxscope/base/os/instructions.h"
#include "onnxscope/format/data_type.h"

// The loops are in assembly, so that no compiler, at any level of optimisation, folds, hoists or spills them. Each
// clears its sums, adds products of ones to every sum in each round, and stores the sums. After one round they
// therefore add up to the multiply-adds of a round, and no count is written down that could be wrong. A loop has at
// least as many sums as the instruction's latency times the number of ports that take it, on any processor.
namespace onnxscope::simd {

inline constexpr int64_t kPeakFactorBytes = 1024;  // one of AMX's tiles
inline constexpr int64_t kPeakSumBytes = 6144;     // six of them, or 24 of SVE's widest vectors

struct PeakRow {
  DataType type;
  InstructionSet needs;
  std::string_view instruction;
  DataType sum_type = DataType::kUndefined;
  void (*run)(int64_t rounds, const void* ones, void* sums) = nullptr;  // null for an instruction that has no loop
};

// For the architecture that this is compiled for, whether or not the processor has them.
std::span<const PeakRow> peak_rows();

}  // namespace onnxscope::simd
