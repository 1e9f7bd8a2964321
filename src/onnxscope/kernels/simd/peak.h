#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "onnxscope/format/data_type.h"

namespace onnxscope::simd {

// Multiplies as fast as one core can with one instruction, for the caller to time.
struct PeakLoop {
  DataType type;
  std::string_view instruction;                // "AVX-512 VNNI vpdpbusd"
  std::function<int64_t(int64_t rounds)> run;  // returns its multiply-adds. A round takes from 6 to 100 cycles
  std::string_view why_not;                    // where there is nothing to run
};

// Every way that this processor has to multiply, by type. The newest is not always the fastest.
std::vector<PeakLoop> peak_loops();

}  // namespace onnxscope::simd
