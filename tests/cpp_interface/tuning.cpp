// Uses the names that came with `tune` and `compare --layers`. Like first_release.cpp, it must never change.

#include <onnxscope/onnxscope.h>

using namespace onnxscope;

int main() {
  const auto model = std::make_shared<ModelProto>();
  parse_text(R"(<ir_version: 10, opset_import: ["" : 21]> g (float[2] x) => (float[2] y) { y = Relu(x) })", *model);
  const auto graph = std::make_shared<const Graph>(model);
  const TuneOptions options{.engines = {"builtin"}, .threads = {1}, .budget_s = 5};
  const Report tuned = tune(graph, {}, options);
  const bool searched = tuned.tuning->best == 0 && tuned.tuning->end == SearchEnd::kFinished &&
                        tuned.candidates[0].outcome == TrialOutcome::kOriginal;
  const Report compared = compare({{graph}, {graph}}, {.engines = {"builtin"}, .budget_s = 0.01, .layers = true});
  const bool agree = !compared.layers->first_parting && compared.tensors.at(0).anomaly != Anomaly::kNan;
  return searched && agree ? 0 : 1;
}
