#include "onnxscope/ops/control_flow.h"
#include <algorithm>

#include "onnxscope/base/limits.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

// These nodes cost nothing themselves: their subgraphs' nodes do, as often as they run.
namespace onnxscope {
namespace {

std::vector<Fact> infer_body(const OpContext& context, std::string_view attribute, std::vector<Fact> inputs,
                             int64_t outputs) {
  std::vector<Fact> results = context.surroundings().infer(subgraph_of(context.node(), attribute), std::move(inputs));
  require(results.size() == outputs, "its {} has {} outputs, but {} are expected", attribute, results.size(), outputs);
  return results;
}

void set_executions(const OpContext& context, std::string_view attribute, const Dim& count) {
  context.surroundings().set_executions(subgraph_of(context.node(), attribute), count);
}

bool trips_may_differ(const OpContext& context, int64_t trips) {
  return context.surroundings().trips_may_differ(subgraph_of(context.node(), "body"), trips);
}

bool count_trip(const OpContext& context) {
  return context.surroundings().count_trip(subgraph_of(context.node(), "body"));
}

void forget_default_types(OpContext& context) {
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, {});
}

void if_shape(OpContext& context) {
  forget_default_types(context);
  const Dim condition = context.scalar(0);
  std::optional<std::vector<Fact>> merged;
  std::exception_ptr contradiction;
  for (const bool is_then : {true, false}) {
    const std::string_view branch = is_then ? "then_branch" : "else_branch";
    if (condition.is_constant() && (condition != 0) != is_then) continue;
    try {
      std::vector<Fact> results = infer_body(context, branch, {}, context.output_count());
      for (size_t i = 0; merged && i < results.size(); ++i) results[i] = either(results[i], (*merged)[i]);
      merged = std::move(results);
      set_executions(context, branch, condition.is_constant() ? 1 : Dim::unknown());
    } catch (const Error& error) {
      // A branch that these shapes contradict is one that they do not take.
      if (error.kind() != ErrorKind::kBadInput) throw;
      set_executions(context, branch, 0);
      if (!contradiction) contradiction = std::current_exception();
    }
  }
  if (!merged) std::rethrow_exception(contradiction);
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, (*merged)[i]);
}

bool same_knowledge(const std::optional<Dims>& a, const std::optional<Dims>& b) {
  const auto same = [](const Dim& x, const Dim& y) { return x == y || (x.is_unknown() && y.is_unknown()); };
  return a.has_value() == b.has_value() && (!a || std::ranges::equal(*a, *b, same));
}

bool same_knowledge(const Fact& a, const Fact& b) {
  if (a.kind != b.kind || !same_knowledge(a.shape, b.shape) || !a.constant != !b.constant) return false;
  if (!a.container || !b.container) return same_knowledge(a.values(), b.values());
  return same_knowledge(Dims{a.container->length}, Dims{b.container->length}) &&
         a.container->items.size() == b.container->items.size() &&
         same_knowledge(a.container->element, b.container->element);
}

// Infers a body until what is known of the values that it carries holds for every iteration. `carried` of them start at
// `first_input` among its inputs and at `first_output` among its outputs. Leaves those facts in `inputs`.
std::vector<Fact> infer_iterations(const OpContext& context, std::vector<Fact>& inputs, int first_input,
                                   int first_output, int carried, int64_t outputs) {
  for (int round = 0;; ++round) {
    std::vector<Fact> results = infer_body(context, "body", inputs, outputs);
    bool settled = true;
    for (int i = 0; i < carried; ++i) {
      Fact& input = inputs[first_input + i];
      Fact common = either(input, results[first_output + i]);
      settled = settled && same_knowledge(common, input);
      input = std::move(common);
    }
    if (settled) return results;
    if (round == limits::kLoopRounds)
      throw NotKnown(fmt::format("the shapes in {} never settle", describe(context.node())));
  }
}

Fact stacked(const Fact& item, int64_t axis, const Dim& count) {
  Fact stack{.type = item.type, .shape = item.shape, .why_unknown = item.why_unknown};
  if (stack.shape) stack.shape->insert(stack.shape->begin() + normalize_axis(axis, std::ssize(*item.shape) + 1), count);
  return stack;
}

struct FollowedLoop {
  int64_t trips;
  std::vector<Fact> results;  // of the last iteration
};

// Exporters declare a loop's counter and condition as scalars, or as lists of one.
Shape control_shape(const OpContext& context, size_t input) {
  const AttributeProto* body = context.attributes().find("body");
  const bool listed = body != nullptr && input < body->g->input.size() &&
                      body->g->input[input].type->tensor_type->shape->dim.size() == 1;
  return listed ? Shape{1} : Shape{};
}

// What following a loop is meant to find: its trip count and outputs, or the cost of each trip.
struct Aims {
  bool shapes, costs;
};

// Goes through a loop one iteration at a time, for what its counter and its small values decide.
std::optional<FollowedLoop> follow_iterations(const OpContext& context, std::vector<Fact> inputs, bool goes_on,
                                              int64_t at_most, Aims aims) {
  if (goes_on && at_most > limits::kFollowedIterations) return std::nullopt;
  for (int64_t trips = 1; trips <= std::min(at_most, limits::kFollowedIterations); ++trips) {
    inputs[0] = Fact::of(Tensor::from_ints({{trips - 1}}, control_shape(context, 0)));
    std::vector<Fact> results = infer_body(context, "body", inputs, context.output_count() + 1);
    aims.costs = aims.costs && count_trip(context);
    if ((!aims.shapes && !aims.costs) || (!goes_on && !results[0].constant)) break;
    if (trips == at_most || (!goes_on && results[0].constant->int_at(0) == 0)) return {{trips, std::move(results)}};
    std::copy_n(results.begin() + 1, inputs.size() - 2, inputs.begin() + 2);
  }
  return std::nullopt;
}

bool has_open_size(const Fact& fact) { return !fact.elements().is_constant(); }

void loop_shape(OpContext& context) {
  forget_default_types(context);
  const int carried = context.input_count() - 2;
  require(context.output_count() >= carried, "it carries {} values, but has {} outputs", carried,
          context.output_count());
  const int64_t body_outputs = context.output_count() + 1;
  const Dim limit = context.has_input(0) ? max(context.scalar(0), 0) : Dim::unknown();
  const Dim starts = context.has_input(1) ? context.scalar(1) : 1;

  // The condition is true in every iteration that runs.
  std::vector<Fact> first{Fact::tensor(DataType::kInt64, to_dims(control_shape(context, 0))),
                          Fact::of(Tensor::from_ints({{1}}, control_shape(context, 1), DataType::kBool))};
  for (int i = 0; i < carried; ++i) first.push_back(context.input(i + 2));
  std::vector<Fact> inputs = first;
  std::vector<Fact> results = infer_iterations(context, inputs, 2, 1, carried, body_outputs);

  // As in onnxruntime, the body's condition ends the loop even where the node has none.
  const bool goes_on = results[0].constant && results[0].constant->int_at(0) != 0;
  Dim trips = starts == 0 ? 0 : goes_on ? starts * limit : Dim::unknown();
  const bool sizes_open_inside =
      std::ranges::any_of(results, has_open_size) &&
      std::ranges::none_of(first, [](const Fact& fact) { return fact.shape && has_open_size(fact); });
  const bool can_follow = starts == 1 && (limit.is_constant() || !context.has_input(0));
  const int64_t at_most = limit.constant().value_or(INT64_MAX);
  const Aims aims{.shapes = trips.is_unknown() || sizes_open_inside,
                  .costs = can_follow && trips_may_differ(context, std::min(at_most, limits::kFollowedIterations))};
  if (can_follow && (aims.shapes || aims.costs)) {
    auto followed = follow_iterations(context, first, goes_on, at_most, aims);
    infer_body(context, "body", inputs, body_outputs);  // the body's own facts must hold for every iteration
    if (followed) {
      trips = followed->trips;
      results = std::move(followed->results);
      std::copy_n(results.begin() + 1, carried, inputs.begin() + 2);
    }
  }
  if (trips.is_unknown()) trips = context.data_dependent("trips", limit);
  set_executions(context, "body", trips);

  for (int i = 0; i < context.output_count(); ++i) {
    context.set_output(i, i >= carried ? stacked(results[i + 1], 0, trips) : trips == 0 ? first[i + 2] : inputs[i + 2]);
  }
}

// `item` with the contents that it has at one index of the scanned input, where those could decide a size.
Fact item_at(Fact item, const Fact& scanned, int64_t axis, int64_t index) {
  if (!has_contents(scanned) || is_floating(item.type) || !surely_at_least(limits::kRank, item.elements())) return item;
  Dims values;
  for_each_position(*to_constants(*item.shape), [&](Shape position) {
    position.insert(position.begin() + normalize_axis(axis, std::ssize(*scanned.shape)), index);
    values.push_back(element_at(scanned, position).top);
  });
  item.set_values(std::move(values));
  return item;
}

// `general` are the body's inputs, as they are in every iteration.
void count_scan_trips(const OpContext& context, const ScanLayout& layout, const std::vector<Fact>& general,
                      int64_t length) {
  std::vector<Fact> inputs = general;
  for (int i = 0; i < layout.states; ++i) inputs[i] = context.input(i);
  for (int64_t trip = 0; trip < length; ++trip) {
    for (int i = layout.states; i < context.input_count(); ++i) {
      const int64_t index = layout.input_directions[i - layout.states] != 0 ? length - 1 - trip : trip;
      inputs[i] = item_at(general[i], context.input(i), layout.input_axes[i - layout.states], index);
    }
    const std::vector<Fact> results = infer_body(context, "body", inputs, context.output_count());
    if (!count_trip(context)) break;
    std::copy_n(results.begin(), layout.states, inputs.begin());
  }
  infer_body(context, "body", general, context.output_count());
}

// The first opset's Scan has a batch axis in front of everything, and the sequences' lengths as its first input.
void scan_shape(OpContext& context) {
  forget_default_types(context);
  const ScanLayout layout = scan_layout(context.node(), context.attributes());
  const int first = layout.batched ? 1 : 0;
  Dim batch = layout.batched ? Dim::unknown() : 1;
  Dim length = Dim::unknown();
  std::vector<Fact> inputs;
  for (int i = first; i < context.input_count(); ++i) {
    Fact& input = inputs.emplace_back(Fact::tensor(context.type(i)));
    input.why_unknown = context.input(i).why_unknown;
    if (!context.has_shape(i)) continue;
    Dims shape = context.shape_of_rank_at_least(i, first);
    if (layout.batched) {
      batch = agree(batch, shape.front(), "the batch sizes");
      shape.erase(shape.begin());
    }
    if (const int scanned = i - first - layout.states; scanned >= 0) {
      const int64_t axis = normalize_axis(layout.input_axes[scanned], std::ssize(shape));
      length = agree(length, shape[axis], "the lengths of the scanned inputs");
      shape.erase(shape.begin() + axis);
    }
    input.shape = std::move(shape);
  }
  const std::vector<Fact> results = infer_iterations(context, inputs, 0, 0, layout.states, context.output_count());
  const int64_t trips = length.constant().value_or(INT64_MAX);
  if (!layout.batched && trips <= limits::kFollowedIterations && trips_may_differ(context, trips)) {
    count_scan_trips(context, layout, inputs, trips);
  }
  if (length.is_unknown()) length = context.data_dependent("trips");
  set_executions(context, "body", batch * length);
  for (int i = 0; i < context.output_count(); ++i) {
    const Fact output =
        i < layout.states ? inputs[i] : stacked(results[i], layout.output_axes[i - layout.states], length);
    context.set_output(i, layout.batched ? stacked(output, 0, batch) : output);
  }
}

void sequence_map_shape(OpContext& context) {
  forget_default_types(context);
  const std::shared_ptr<const Container> leader = context.input(0).container;
  if (!leader) throw NotKnown(fmt::format("{} needs a sequence of a known type", describe(context.node())));
  const auto infer_item = [&](std::optional<size_t> index) {
    std::vector<Fact> inputs;
    for (int i = 0; i < context.input_count(); ++i) {
      const Fact& input = context.input(i);
      const Container* list = input.container.get();
      inputs.push_back(!list ? input : index && *index < list->items.size() ? list->items[*index] : list->element);
    }
    return infer_body(context, "body", std::move(inputs), context.output_count());
  };
  std::vector<Container> outputs(context.output_count());
  for (size_t item = 0; item < leader->items.size(); ++item) {
    const std::vector<Fact> results = infer_item(item);
    count_trip(context);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].items.push_back(results[i]);
  }
  const std::vector<Fact> elements = infer_item(std::nullopt);
  const Dim length = leader->length.is_unknown() ? context.data_dependent("length") : leader->length;
  set_executions(context, "body", length);
  for (int i = 0; i < context.output_count(); ++i) {
    context.set_output(i, Fact::of(Fact::Kind::kSequence, {elements[i], length, std::move(outputs[i].items)}));
  }
}

std::vector<int64_t> per_scanned(const Attributes& attributes, std::string_view name, int64_t count) {
  std::vector<int64_t> values = attributes.integers(name);
  if (values.empty()) values.resize(count);
  require(values.size() == count, "'{}' has {} entries, but {} are expected", name, values.size(), count);
  return values;
}

}  // namespace

ScopeId subgraph_of(const Node& node, std::string_view attribute) {
  const ScopeId scope = node.subgraph(attribute);
  require(scope != kAbsent, "the graph attribute '{}' is missing", attribute);
  return scope;
}

ScanLayout scan_layout(const Node& node, const Attributes& attributes) {
  const bool batched = node.opset == kUnstatedOpset ? !node.has_input(0) : node.opset < 9;
  const int64_t given = std::ssize(node.inputs) - (batched ? 1 : 0);
  const int64_t scanned = attributes.integer("num_scan_inputs");
  require(scanned >= 1 && scanned <= given, "num_scan_inputs is {}, but it has {} inputs", scanned, given);
  const int64_t stacks = std::ssize(node.outputs) - (given - scanned);
  require(stacks >= 0, "it has {} states, but {} outputs", given - scanned, node.outputs.size());
  return {batched,
          static_cast<int>(given - scanned),
          per_scanned(attributes, "scan_input_axes", scanned),
          per_scanned(attributes, batched ? "directions" : "scan_input_directions", scanned),
          per_scanned(attributes, "scan_output_axes", stacks),
          per_scanned(attributes, "scan_output_directions", stacks)};
}

void add_control_flow_operators(OperatorTable& table) {
  const Arity some{1, Arity::kAny};
  table.add({kOnnx, "If", 1, 1, some, if_shape, costs_nothing, inputs_at(0)});
  table.add({kOnnx, "Loop", 1, {2, Arity::kAny}, some, loop_shape, costs_nothing, inputs_at(0, 1)});
  table.add({kOnnx, "Scan", 8, some, some, scan_shape, costs_nothing});
  table.add({kOnnx, "SequenceMap", 17, some, some, sequence_map_shape, costs_nothing});
}

}  // namespace onnxscope
