#include "onnxscope/analysis/folding.h"

#include <algorithm>

#include "onnxscope/base/limits.h"
#include "onnxscope/kernels/kernel.h"

namespace onnxscope {
namespace {

bool is_small_result(const Fact& fact) {
  return fact.kind == Fact::Kind::kTensor && fact.shape && surely_at_least(limits::kFoldedElements, fact.elements());
}

bool fold_with_kernel(const Operator& row, const Node& node, std::span<const Fact* const> inputs,
                      std::span<Fact> outputs) {
  const auto is_given = [](const Fact* input) {
    return input == nullptr || (input->constant && input->constant->size() <= limits::kFoldedInputElements);
  };
  if (row.random || !std::ranges::all_of(inputs, is_given)) return false;
  const KernelRow* kernel = KernelTable::standard().find(row);
  if (kernel == nullptr) return false;

  // A size that depends on the data is found by running the kernel, provided that it cannot be large.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.has_output(i) || is_small_result(outputs[i])) continue;
    const std::optional<int64_t> most = outputs[i].elements().upper_bound();
    if (outputs[i].container || outputs[i].elements().is_constant() || !most || *most > limits::kFoldedInputElements) {
      return false;
    }
  }
  const std::vector<Datum> results = evaluate(*kernel, node, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.has_output(i)) outputs[i] = Fact::of(results[i]);
  }
  return true;
}

// Contents are a bonus: where they cannot be had, the shapes still stand.
bool succeeds(FunctionRef<bool()> step) {
  try {
    return step();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return false;
  }
}

}  // namespace

void fold(const Operator& row, OpContext& context, std::span<const Fact* const> inputs, std::span<Fact> outputs) {
  if (outputs.empty() || outputs[0].constant) return;
  if (succeeds([&] { return fold_with_kernel(row, context.node(), inputs, outputs); })) return;
  if (row.values == nullptr || !(outputs[0].container || is_small_result(outputs[0]))) return;
  succeeds([&] {
    row.values(context);
    return true;
  });
}

}  // namespace onnxscope
