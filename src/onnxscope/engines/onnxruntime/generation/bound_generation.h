#pragma once

#include <functional>
#include <memory>

#include "onnxscope/engines/driver/driver.h"
#include "onnxscope/engines/generation.h"

namespace onnxscope {

// What a generation needs of the session that it runs in.
struct GenerationHost {
  Driver& driver;
  const Graph& graph;
  std::function<void()> open;  // unless it is
  std::function<TracedRuns(FunctionRef<void()> work, const Analysis&)> profile;
};

// The C++ end of generation.py.
std::unique_ptr<Generation> bound_generation(GenerationHost host, const GenerationSetup& setup);

}  // namespace onnxscope
