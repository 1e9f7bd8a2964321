#include "onnxscope/runtime/feeding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "onnxscope/runtime/executor.h"

namespace onnxscope {
namespace {

void check_input_shape(const Program& program, ValueId input, const Tensor& tensor) {
  const std::optional<Dims>& wanted = program.facts[input].shape;
  const auto agrees = [](const Dim& dim, int64_t size) { return dim.constant().value_or(size) == size; };
  if (!wanted || std::ranges::equal(*wanted, tensor.shape(), agrees)) return;
  const Value& value = program.graph->value(input);
  const Fact declared = Fact::declared(*value.declared, [](std::string_view name) { return Dim::symbol(name); });
  fail("'{}' must have the shape {}, but it has {}", value.name, text_of(*declared.shape), text_of(tensor.shape()));
}

void feed_input(Executor& executor, ValueId input, const Datum& datum) {
  check_input(executor.program(), input, datum);
  if (datum.tensor.is_aligned() && std::ranges::all_of(datum.sequence, &Tensor::is_aligned))
    return executor.write(input, datum);
  Datum copy = datum;
  copy.tensor = copy.tensor.aligned();
  for (Tensor& item : copy.sequence) item = item.aligned();
  executor.write(input, copy);
}

void check_input_names(const Program& program, const NamedValues& inputs) {
  const std::vector<std::string_view> names = names_of(*program.graph, program.inputs);
  const std::set<std::string_view> known(names.begin(), names.end());
  const std::vector<std::string_view> stored = names_of(*program.graph, program.graph->main().defaulted);
  for (const auto& [name, datum] : inputs) {
    if (known.contains(name)) continue;
    require(std::ranges::count(stored, name) == 0,
            "'{}' is an initializer: to replace it, make the session with override_initializers", name);
    fail("the model has no input '{}': its inputs are {}", name, fmt::format("{}", fmt::join(names, ", ")));
  }
}

}  // namespace

std::vector<std::string_view> names_of(const Graph& graph, std::span<const ValueId> values) {
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const ValueId value : values) names.push_back(graph.value(value).name);
  return names;
}

void check_input(const Program& program, ValueId input, const Datum& datum) {
  check_type(program, input, datum);
  if (datum.kind == Datum::Kind::kTensor) check_input_shape(program, input, datum.tensor);
}

void feed_inputs(Executor& executor, const NamedValues& inputs) {
  const Program& program = executor.program();
  const size_t required = program.inputs.size() - program.defaults.size();
  size_t used = 0;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const ValueId input = program.inputs[i];
    const std::string_view name = program.graph->value(input).name;
    if (const auto given = inputs.find(name); given != inputs.end()) {
      feed_input(executor, input, given->second);
      ++used;
    } else if (i >= required || program.facts[input].kind == Fact::Kind::kOptional) {
      feed_input(executor, input, i >= required ? program.defaults[i - required] : Datum());
    } else {
      check_input_names(program, inputs);
      fail("the input '{}' is missing", name);
    }
  }
  if (used != inputs.size()) check_input_names(program, inputs);
}

}  // namespace onnxscope
