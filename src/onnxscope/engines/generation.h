#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/engines/engine.h"

namespace onnxscope {

struct GenerationSetup {
  const Decoder& decoder;
  StepSizes sizes;             // the batch, the capacity and the encoder's length
  NamedValues encoder_caches;  // those that no step makes
};

// A decoder's loop, in which the caches stay with the engine from one step to the next.
class Generation {
 public:
  struct Steps {
    std::vector<double> times_us;  // from handing the inputs over to knowing the next token
    std::vector<int64_t> chosen;   // the likeliest next token of the first sequence
    bool copied_cache = false;     // the last step made the present anew, rather than in the past's memory
  };

  virtual ~Generation() = default;

  // Starts new sequences.
  virtual void clear() = 0;
  // Cuts the caches short, or makes them longer by repeating what they hold. They must not be empty.
  virtual void resize(int64_t length) = 0;
  // A step's inputs are its own and the common ones. Where neither has the tokens, they are those that were just
  // chosen.
  virtual Steps run(const NamedValues& common, std::span<const NamedValues> steps) = 0;
  // What the profiler sees of the steps that `work` runs, of which `analysis` describes the first. The caches
  // must then be cleared or resized.
  virtual TracedRuns trace(FunctionRef<void()> work, const Analysis& analysis) = 0;
};

}  // namespace onnxscope
