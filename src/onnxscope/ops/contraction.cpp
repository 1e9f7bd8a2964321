#include "onnxscope/ops/contraction.h"

#include "onnxscope/ops/input_checks.h"

namespace onnxscope {

Cost contraction_cost(const OpContext& context, const Dim& depth, std::initializer_list<int> addends, int64_t steps) {
  for (const int input : addends) steps += context.has_input(input) ? 1 : 0;
  if (context.attributes().has("activation")) ++steps;
  const Dim outputs = context.output_elements(0);
  return {.macs = outputs * depth, .other_flops = outputs * steps};
}

void require_per_channel(const OpContext& context, std::initializer_list<int> inputs, const Dim& channels) {
  for (const int input : inputs) {
    if (context.has_input(input) && context.has_shape(input) && surely_differ(context.elements(input), 1)) {
      require_elements(context, input, channels);
    }
  }
}

}  // namespace onnxscope
