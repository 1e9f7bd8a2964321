#include "onnxscope/runtime/rehearsal.h"

#include <unordered_map>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"

namespace onnxscope {
namespace {

class Rehearsal : public Surroundings {
 public:
  explicit Rehearsal(const Executor& executor) : executor_(executor), program_(executor.program()) {}

  Dim new_symbol(const Node& /*node*/, std::string_view /*role*/, const Dim& /*at_most*/) override {
    return Dim::unknown();
  }

  void set_executions(ScopeId /*subgraph*/, const Dim& /*count*/) override {}

  // Only shapes are wanted: nothing is counted, and nothing dear is computed.
  bool trips_may_differ(ScopeId /*body*/, int64_t /*trips*/) const override { return false; }
  bool count_trip(ScopeId /*body*/) override { return false; }
  const Tensor* demand(ValueId value) override { return fact_of(value).constant.get(); }
  void warn(const Node& /*node*/, std::string_view /*kind*/, std::string_view /*message*/) override {}

  std::vector<Fact> infer(ScopeId subgraph, std::vector<Fact> inputs) override {
    check_interrupt();
    const Scope& scope = program_.graph->scope(subgraph);
    require(inputs.size() == scope.inputs.size(), "a subgraph has {} inputs, not {}", scope.inputs.size(),
            inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) facts_[scope.inputs[i]] = std::move(inputs[i]);
    for (const Step& step : program_.blocks[subgraph].steps) infer_step(step);
    std::vector<Fact> results;
    results.reserve(scope.outputs.size());
    for (const ValueId output : scope.outputs) results.push_back(fact_of(output));
    return results;
  }

 private:
  const Fact& fact_of(ValueId value) {
    const auto [entry, is_new] = facts_.try_emplace(value, program_.facts[value]);
    const Datum& datum = executor_.read(value);
    const bool has_contents = datum.kind == Datum::Kind::kTensor || !datum.sequence.empty();
    if (is_new && has_contents && !program_.is_constant(value)) entry->second = Fact::of(datum);
    return entry->second;
  }

  void infer_step(const Step& step) {
    const Node& node = *step.node;
    std::vector<const Fact*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(input == kAbsent ? nullptr : &fact_of(input));
    std::vector<Fact> outputs(node.outputs.size());
    try {
      OpContext context(node, inputs, outputs, this);
      if (++steps_ <= limits::kRepeatedInferences) {
        infer_outputs(*step.op, context);
        if (step.op->values != nullptr) step.op->values(context);
      }
    } catch (const Error& error) {
      // A step that could not run on these values is no fault in a subgraph that does not run.
      if (error.kind() == ErrorKind::kInterrupted) throw;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      const bool learned = outputs[i].shape || outputs[i].container;
      facts_[node.outputs[i]] = learned ? outputs[i] : program_.facts[node.outputs[i]];
    }
  }

  const Executor& executor_;
  const Program& program_;
  std::unordered_map<ValueId, Fact> facts_;
  int64_t steps_ = 0;
};

}  // namespace

std::vector<Fact> rehearse(const Executor& executor, ScopeId subgraph, std::vector<Fact> arguments) {
  return Rehearsal(executor).infer(subgraph, std::move(arguments));
}

}  // namespace onnxscope
