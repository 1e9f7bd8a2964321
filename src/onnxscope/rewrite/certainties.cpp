#include "onnxscope/rewrite/certainties.h"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "onnxscope/analysis/inference.h"
#include "onnxscope/analysis/open_sizes.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/ops/values.h"
#include "onnxscope/rewrite/disputed.h"

namespace onnxscope {
namespace {

// No symbol that inference makes begins with this.
constexpr char kInputMark = '@';

// From the input's position and the axis.
Dim axis_symbol(size_t input, size_t axis) {
  return Dim::symbol(fmt::format("{}{}", kInputMark, input * limits::kRank + axis));
}

// Engines check the sizes that a tensor declares, but not those of the items of a sequence.
Fact input_fact(const Value& input, size_t position) {
  if (input.declared == nullptr) return {};
  Fact fact = Fact::declared(*input.declared, [](std::string_view) { return Dim::unknown(); });
  if (fact.container) return without_sizes(fact);
  for (size_t axis = 0; fact.shape && axis < fact.shape->size(); ++axis) {
    if ((*fact.shape)[axis].is_unknown()) (*fact.shape)[axis] = axis_symbol(position, axis);
  }
  return fact;
}

// Outside an analysis, Reshape's rule allows for a computed size that turns out to be 0 or -1.
void certain_reshape_shape(OpContext& context) {
  if (context.input_count() != 2 || !context.has_input(0) || !context.has_input(1))
    return OperatorTable::standard().find(context.node())->shape(context);
  if (context.find_constant(1) == nullptr) context.demand_constant(1);
  const std::array inputs = {&context.input(0), &context.input(1)};
  OpContext at_run_time(context.node(), inputs, {&context.output(0), 1});
  OperatorTable::standard().find(context.node())->shape(at_run_time);
}

// Value rules compute in exact fractions. Floats agree with them only on those whose denominator is a power of two.
void certain_values(OpContext& context) {
  const auto is_exact = [](const Fact& fact) {
    if (fact.symbolic) return std::has_single_bit(static_cast<uint64_t>(fact.symbolic->denominator));
    for (int64_t i = 0; fact.constant && i < std::min(fact.constant->size(), limits::kFoldedElements); ++i) {
      if (!std::has_single_bit(static_cast<uint64_t>(element_at(fact, i).bottom))) return false;
    }
    return true;
  };
  OperatorTable::standard().find(context.node())->values(context);
  Fact& output = context.output(0);
  if (!is_floating(output.type) || !has_contents(output)) return;
  bool exact = is_exact(output);
  for (int i = 0; i < context.input_count(); ++i) exact = exact && is_exact(context.input(i));
  if (!exact) output = Fact::tensor(output.type, output.shape);
}

OperatorTable certain_operators() {
  OperatorTable table = OperatorTable::standard();
  for (const Operator* standard : OperatorTable::standard().rows()) {
    Operator row = *standard;
    const auto is = [&](std::string_view name) { return row.domain == kOnnx && row.name == name; };
    if (marks_quantization(row.name)) {
      row.random = true;  // so that nothing after it counts as a constant either
    } else if (is("Reshape")) {
      row.shape = certain_reshape_shape;
    } else if (is("Add") || is("Sub") || is("Mul") || is("Div") || is("Mod") || is("Pow") || is("Reciprocal")) {
      row.values = certain_values;
    } else {
      continue;
    }
    table.add(std::move(row));
  }
  return table;
}

std::map<ValueId, Fact> input_facts(const Graph& graph) {
  std::unordered_map<std::string_view, size_t> positions;
  for (const ValueInfoProto& info : graph.main().proto->input) positions.emplace(info.name, positions.size());
  std::map<ValueId, Fact> facts;
  for (const auto* inputs : {&graph.main().inputs, &graph.main().defaulted}) {
    for (const ValueId id : *inputs) facts[id] = input_fact(graph.value(id), positions.at(graph.value(id).name));
  }
  return facts;
}

// What inference leaves in a subgraph that it gave up on, or that never runs, may be true of one iteration only.
//
// A subgraph that its inputs contradict is harmless as long as it does not run, and as long as the engine cannot see
// the contradiction: one that does refuses the whole model. So nothing is learned of it, or of what it reads, and no
// edit makes their shapes plainer.
std::vector<bool> usable_facts(const Graph& graph, const Inference& inference) {
  std::vector<bool> usable_scopes(graph.scopes().size(), true), usable(graph.values().size());
  std::vector<ValueId> upstream;
  for (const auto& [id, cause] : inference.contradicted) {
    const ScopeId scope = graph.node(id).scope;
    if (scope == kMainScope || !usable_scopes[scope] || inference.executions[scope] == 0) continue;
    usable_scopes[scope] = false;
    const Node& owner = graph.node(graph.scope(scope).owner);
    upstream.insert(upstream.end(), owner.captured.begin(), owner.captured.end());
  }
  for (ScopeId scope = 1; scope < std::ssize(usable_scopes); ++scope) {
    const ScopeId outer = graph.node(graph.scope(scope).owner).scope;
    usable_scopes[scope] = usable_scopes[scope] && usable_scopes[outer] && inference.executions[scope] != 0;
  }
  for (ValueId id = 0; id < std::ssize(usable); ++id)
    usable[id] = usable_scopes[graph.value(id).scope] || graph.value(id).is_initializer();
  while (!upstream.empty()) {
    const ValueId id = upstream.back();
    upstream.pop_back();
    if (id == kAbsent || !usable[id] || graph.value(id).producer == kAbsent) continue;
    usable[id] = false;
    const Node& node = graph.node(graph.value(id).producer);
    upstream.insert(upstream.end(), node.inputs.begin(), node.inputs.end());
    upstream.insert(upstream.end(), node.captured.begin(), node.captured.end());
  }
  return usable;
}

// In the names that the inputs declare. Unknown where they lack one.
Dim in_declared_names(const Editor& editor, const Dim& size) {
  if (!follows_inputs(size)) return Dim::unknown();
  const std::vector<Port>& inputs = editor.scope(kMainScope).inputs;
  return size.substitute([&](std::string_view symbol) -> std::optional<Dim> {
    const int64_t number = *parse_number<int64_t>(symbol.substr(1));
    const auto& dims = inputs[number / limits::kRank].info->type->tensor_type->shape->dim;
    const std::string name = number % limits::kRank < dims.size() ? dims[number % limits::kRank].dim_param : "";
    return name.empty() || is_placeholder(name) ? Dim::unknown() : Dim::symbol(name);
  });
}

}  // namespace

bool marks_quantization(std::string_view op_type) {
  return op_type == "QuantizeLinear" || op_type == "DequantizeLinear";
}

// This graph has all functions inlined, so that shapes pass through calls. Its values are found by scope and name.
std::vector<Contradiction> learn_certainties(Editor& editor, std::shared_ptr<const ModelProto> model,
                                             std::span<const GraphProto* const> graphs) {
  static const OperatorTable kOperators = certain_operators();
  const bool is_at_hand = model == editor.original() && model->functions.empty();
  std::optional<Graph> made;
  const Graph& graph = is_at_hand ? editor.original_graph() : made.emplace(std::move(model));
  Inference inference =
      infer(graph, input_facts(graph), {.operators = &kOperators, .strict = false, .believes_declared_sizes = false});
  std::vector<Contradiction> contradictions = find_contradictions(graph, inference);
  forget_disputed(graph, inference.facts);
  const std::vector<bool> usable = usable_facts(graph, inference);
  const auto learn = [&](ValueId edited, ValueId id) {
    const Value& value = graph.value(id);
    Fact& fact = inference.facts[id];
    if (value.producer == kAbsent && !value.is_initializer()) fact.constant = nullptr;  // no edit removes an input
    editor.learn(edited, usable[id] ? std::move(fact) : Fact{});
  };
  if (is_at_hand) {
    for (ValueId id = 0; id < std::ssize(graph.values()); ++id) learn(id, id);
    return contradictions;
  }

  std::unordered_map<const GraphProto*, ScopeId> edited_scopes;
  for (ScopeId scope = 0; scope < std::ssize(graphs); ++scope) edited_scopes[graphs[scope]] = scope;
  const auto edited_scope = [&](ScopeId id) -> ScopeId {
    const Scope& scope = graph.scope(id);
    const auto found = edited_scopes.find(scope.proto);
    const bool is_in_function = scope.owner != kAbsent && !graph.node(scope.owner).function.empty();
    return found == edited_scopes.end() || is_in_function ? kAbsent : found->second;
  };
  std::vector<std::unordered_map<std::string_view, ValueId>> waiting(graphs.size());
  for (ValueId id = 0; id < editor.value_count(); ++id) {
    const EditedValue& value = editor.value(id);
    editor.learn(id, {});
    if (editor.is_visible(id, value.scope)) waiting[value.scope].emplace(value.name, id);
  }
  for (ValueId id = 0; id < std::ssize(graph.values()); ++id) {
    const ScopeId scope = edited_scope(graph.value(id).scope);
    if (scope == kAbsent) continue;
    // A scope's own value comes before any from a function that happens to get the same name.
    if (const auto found = waiting[scope].extract(graph.value(id).name)) learn(found.mapped(), id);
  }
  for (Contradiction& contradiction : contradictions) {
    if (contradiction.other_branch != kAbsent) contradiction.other_branch = edited_scope(contradiction.other_branch);
  }
  return contradictions;
}

std::vector<Fact> likely_facts(const Editor& editor) {
  return infer(editor.original_graph(), input_facts(editor.original_graph()), {.strict = false}).facts;
}

bool follows_inputs(const Dim& size) {
  const std::vector<std::string> symbols = size.symbols();
  return !symbols.empty() &&
         std::ranges::all_of(symbols, [](const std::string& name) { return name[0] == kInputMark; });
}

std::optional<std::string> declared_name_of(const Editor& editor, const Dim& size) {
  const Dim named = in_declared_names(editor, size);
  const std::vector<std::string> names = named.symbols();
  return names.size() == 1 && named == Dim::symbol(names[0]) ? std::optional(names[0]) : std::nullopt;
}

// One example refutes it. At this one, a size that was halved and doubled again, or capped, is still itself.
bool refutes_name(const Editor& editor, const Dim& size, const std::string& name) {
  constexpr int64_t kExample = 256;
  try {
    const Dim named = in_declared_names(editor, size);
    if (std::ranges::count(named.symbols(), name) == 0) return false;
    return surely_differ(named.substitute([](std::string_view) { return std::optional(Dim(kExample)); }), kExample);
  } catch (const Error&) {
    return false;  // it overflows there, or divides by zero
  }
}

}  // namespace onnxscope
