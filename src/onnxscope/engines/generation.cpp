#include "onnxscope/engines/generation.h"

namespace onnxscope {

std::unique_ptr<Generation> Session::start_generation(const GenerationSetup& /*setup*/) {
  unsupported("onnxscope has no loop that keeps a decoder's cache in {}: use --engine onnxruntime or builtin",
              description().name);
}

}  // namespace onnxscope
