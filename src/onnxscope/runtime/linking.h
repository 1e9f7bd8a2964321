#pragma once

#include "onnxscope/runtime/program.h"
#include "onnxscope/runtime/refusals.h"

namespace onnxscope {

// Makes each step's kernel, which packs its weights, and keeps only the constants that runs will still read.
void make_kernels(Program& program, Refusals& refusals);

// Numbers the steps, and finds where each value is last read, and which are only measured.
void find_lifetimes(Program& program);

}  // namespace onnxscope
