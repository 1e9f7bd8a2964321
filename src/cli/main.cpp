#include <fmt/core.h>

#include "onnxscope/base/version.h"

int main() { fmt::print("onnxscope {}\n", onnxscope::kVersion); }
