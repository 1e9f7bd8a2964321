#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnxscope {

// As its maker calls it, or the architecture's name where the system does not say.
std::string processor_name();

// False in a virtual machine, and wherever the processor does not say.
bool is_bare_metal();

// The bytes of data that each level of cache holds for one core, the nearest first. Empty where the system does not
// say.
std::vector<int64_t> cache_sizes();

}  // namespace onnxscope
