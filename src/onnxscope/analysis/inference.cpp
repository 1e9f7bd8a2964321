#include "onnxscope/analysis/inference.h"

#include <algorithm>
#include <unordered_map>

#include "onnxscope/analysis/folding.h"
#include "onnxscope/analysis/open_sizes.h"
#include "onnxscope/analysis/tally.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/large_vector.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

using Reason = std::shared_ptr<const std::string>;

Reason reason_of(std::string text) { return std::make_shared<const std::string>(std::move(text)); }

std::string qualified_type(const Node& node) {
  return node.domain.empty() ? std::string(node.op_type) : fmt::format("{}.{}", node.domain, node.op_type);
}

Fact initializer_fact(const Value& value) {
  if (const SparseTensorProto* sparse = value.sparse_initializer) {
    Fact fact = Fact::tensor(data_type_from(sparse->values->data_type), to_dims(sparse->dims));
    return surely_at_least(limits::kFoldedElements, fact.elements()) && is_loaded(*sparse->values) &&
                   is_loaded(*sparse->indices)
               ? Fact::of(Tensor::from_proto(*sparse))
               : fact;
  }
  Fact fact = Fact::stored(*value.initializer);
  if (!fact.constant && surely_at_least(limits::kRank, fact.elements())) {
    fact.why_unknown = reason_of(fmt::format("'{}' is in a weights file that was not found", value.name));
  }
  return fact;
}

// A graph has few kinds of node, so most take the row of an earlier one.
std::vector<const Operator*> rows_of(const Graph& graph, const OperatorTable& operators) {
  std::vector<const Operator*> rows;
  rows.reserve(graph.nodes().size());
  std::unordered_map<std::string_view, const Node*> first_of_type;
  for (const Node& node : graph.nodes()) {
    const Node& first = *first_of_type.try_emplace(node.op_type, &node).first->second;
    const bool alike = &first != &node && first.domain == node.domain && first.opset == node.opset;
    rows.push_back(alike ? rows[first.id] : operators.find(node));
  }
  return rows;
}

class Walker final : public Surroundings {
 public:
  Walker(const Graph& graph, const InferenceOptions& options)
      : graph_(graph), options_(options), sizes_(graph, options, result_.open_sizes), folder_(graph, result_) {
    resize_large(result_.facts, graph.values().size());
    resize_large(result_.costs, graph.nodes().size());
    result_.executions.resize(graph.scopes().size());
    result_.executions[kMainScope] = 1;
    result_.rows = rows_of(graph, *options.operators);
  }

  Inference run(const std::map<ValueId, Fact>& inputs) && {
    for (const Scope& scope : graph_.scopes()) {
      for (const ValueId id : scope.initializers) {
        result_.facts[id] = initializer_fact(graph_.value(id));
        if (!result_.facts[id].constant && !inputs.contains(id)) folder_.defer_initializer(id);
      }
    }
    for (const auto& [id, fact] : inputs) result_.facts[id] = fact;
    infer_nodes(graph_.main());
    warn_of_unknown_operators();
    return std::move(result_);
  }

  Dim new_symbol(const Node& node, std::string_view role, const Dim& at_most) override {
    return sizes_.open(node, role, at_most);
  }

  std::vector<Fact> infer(ScopeId id, std::vector<Fact> inputs) override {
    const Scope& scope = graph_.scope(id);
    if (ruled_out(id)) fail("these inputs do not take this branch");
    require(inputs.size() == scope.inputs.size(), "its subgraph has {} inputs, but {} are expected",
            scope.inputs.size(), inputs.size());
    body_nodes_ += std::ssize(scope.nodes) + 1;
    if (body_nodes_ > limits::kRepeatedInferences + 4 * std::ssize(graph_.nodes())) {
      fail(ErrorKind::kLimit, "nested loops need more than {} steps of inference", limits::kRepeatedInferences);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      sizes_.complete(graph_.node(scope.owner), scope.inputs[i], kAbsent, inputs[i], inputs[i].why_unknown);
      result_.facts[scope.inputs[i]] = std::move(inputs[i]);
    }
    infer_nodes(scope);
    if (graph_.node(scope.owner).is("Loop") && !scope.outputs.empty()) folder_.demand(scope.outputs[0]);
    std::vector<Fact> outputs;
    outputs.reserve(scope.outputs.size());
    for (const ValueId output : scope.outputs) outputs.push_back(result_.facts[output]);
    return outputs;
  }

  void set_executions(ScopeId subgraph, const Dim& count) override {
    result_.executions[subgraph] = count;
    auto counted = counted_trips_.extract(subgraph);
    if (counted && counted.mapped().runs[subgraph] == count) adopt(subgraph, std::move(counted.mapped()));
  }

  // Following is a refinement, so it stops well short of the limit that is an error.
  bool trips_may_differ(ScopeId body, int64_t trips) const override {
    const int64_t steps_left = limits::kRepeatedInferences / 4 - body_nodes_;
    if (steps_left <= 0) return false;
    const Tally general = tally_of(graph_, result_, body);
    return trips * std::ssize(general.costs) < steps_left && !is_decided(general, graph_, result_, body);
  }

  bool count_trip(ScopeId body) override {
    const Tally trip = tally_of(graph_, result_, body);
    if (!is_decided(trip, graph_, result_, body)) return false;
    add_to(counted_trips_[body], trip);
    return true;
  }

  const Tensor* demand(ValueId value) override { return folder_.demand(value); }

  // Once for each kind: the first node is usually the cause of the rest.
  void warn(const Node& node, std::string_view kind, std::string_view message) override {
    if (std::ranges::count(result_.warnings, kind, &Warning::kind) > 0) return;
    result_.warnings.push_back({std::string(kind), fmt::format("{}: {}", describe(node), message)});
  }

 private:
  // A branch that the trips decide is no longer one that the data chooses.
  void adopt(ScopeId body, Tally trips) {
    for (const auto& [id, cost] : trips.costs) {
      for (const Attribute& attribute : graph_.node(id).attributes) {
        if (attribute.subgraph == kAbsent || !result_.executions[attribute.subgraph].is_unknown()) continue;
        result_.executions[attribute.subgraph] = trips.runs.contains(attribute.subgraph) ? 1 : 0;
      }
    }
    result_.followed[body] = std::move(trips);
  }

  bool ruled_out(ScopeId branch) const {
    return !options_.executions.empty() && options_.executions[branch] == 0 &&
           graph_.node(graph_.scope(branch).owner).is("If");
  }

  // A size that is open only because something upstream is unknown leaves the node uncounted, not the totals open.
  void require_no_guess(const Dim& figure) const {
    for (const std::string& symbol : figure.symbols()) {
      if (const auto reason = sizes_.why_guessed(symbol)) throw NotKnown(*reason);
    }
  }

  void infer_nodes(const Scope& scope) {
    std::vector<const Fact*> inputs;
    std::vector<Fact> outputs;
    for (const NodeId id : scope.nodes) {
      if (id % 1024 == 0) check_interrupt();
      const Node& node = graph_.node(id);
      inputs.clear();
      for (const ValueId input : node.inputs) inputs.push_back(input == kAbsent ? nullptr : &result_.facts[input]);
      outputs.resize(node.outputs.size());
      try {
        infer_node(node, inputs, outputs);
      } catch (Error& error) {
        error.at_node(describe(node));
        if (options_.objector != nullptr && *options_.objector == kAbsent) *options_.objector = id;
        throw;
      }
      if (options_.objector != nullptr) *options_.objector = kAbsent;  // an If gets past a branch's error
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (node.has_output(i)) result_.facts[node.outputs[i]] = std::move(outputs[i]);
      }
    }
  }

  void infer_node(const Node& node, std::span<const Fact* const> inputs, std::span<Fact> outputs) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph == kAbsent) continue;
      result_.executions[attribute.subgraph] = 0;
      result_.followed.erase(attribute.subgraph);
      counted_trips_.erase(attribute.subgraph);
    }
    folder_.forget(node);
    const Operator* row = result_.rows[node.id];
    OpContext context(node, inputs, outputs, this);
    Reason obstacle;
    if (row == nullptr) {
      std::ranges::fill(outputs, Fact{});
      obstacle = reason_of(fmt::format("the operator {} is unknown", qualified_type(node)));
    } else {
      obstacle = attempt(node, [&] { infer_outputs(*row, context); });
      if (obstacle) {
        context.withhold_shapes();
      } else {
        obstacle = attempt(node, [&] { folder_.fold(*row, context, inputs, outputs); });
      }
    }

    Reason doubt = obstacle;
    for (const Fact* input : inputs) {
      if (!doubt && input != nullptr) doubt = input->why_unknown;
    }
    sizes_.complete_outputs(node, outputs, doubt);
    if (row == nullptr) {
      result_.costs[node.id] = {.why_unknown = obstacle};
    } else if (Reason failure = attempt(node, [&] { record_cost(row->cost(context), context); })) {
      result_.costs[node.id] = {.why_unknown = obstacle ? obstacle : std::move(failure)};
    }
  }

  // Why the step could not be finished, if it could not.
  Reason attempt(const Node& node, FunctionRef<void()> step) {
    try {
      step();
      return nullptr;
    } catch (const NotKnown& obstacle) {
      return reason_of(obstacle.cause());
    } catch (const Error& error) {
      const bool tolerated = error.kind() == ErrorKind::kBadInput && !options_.strict;
      if (!tolerated && error.kind() != ErrorKind::kUnsupported) throw;
      if (tolerated) result_.contradicted.emplace(node.id, error.cause());
      return reason_of(fmt::format("{}: {}", describe(node), error.cause()));
    }
  }

  void record_cost(const Cost& cost, const OpContext& context) {
    const Node& node = context.node();
    if (cost.macs.is_unknown()) throw NotKnown(fmt::format("the sizes in {} are unknown", describe(node)));
    require_no_guess(cost.macs + cost.other_flops);
    Dim bytes = cost.bytes ? *cost.bytes : output_bytes(context);
    for (int i = 0; !cost.bytes && i < context.input_count(); ++i) {
      const bool repeated = i > 0 && node.inputs[i] == node.inputs[0];
      if (!repeated) bytes += input_bytes(context, i);
    }
    const bool as_input = cost.mac_type == DataType::kUndefined && context.has_input(0);
    result_.costs[node.id] = {cost.macs, 2 * cost.macs + cost.other_flops, std::move(bytes),
                              as_input ? context.type(0) : cost.mac_type};
    for (const auto& [input, elements] : cost.packed_weights) {
      if (node.has_input(input)) result_.packed_weights[node.inputs[input]] = elements;
    }
    if (cost.params) result_.attribute_params[node.id] = *cost.params;
  }

  void warn_of_unknown_operators() {
    std::map<std::string, int> counts;
    for (const Node& node : graph_.nodes()) {
      if (result_.rows[node.id] == nullptr) ++counts[qualified_type(node)];
    }
    for (const auto& [name, count] : counts) {
      result_.warnings.push_back(
          {"unknown-operator",
           fmt::format("the operator {} is unknown, so the totals leave out {} node{}. Register its "
                       "rules as a custom operator, from Python or C++, to count it",
                       name, count, count == 1 ? "" : "s")});
    }
  }

  const Graph& graph_;
  const InferenceOptions& options_;
  Inference result_;
  OpenSizes sizes_;
  Folder folder_;
  std::map<ScopeId, Tally> counted_trips_;  // of the bodies that are being followed
  int64_t body_nodes_ = 0;
};

}  // namespace

Inference infer(const Graph& graph, const std::map<ValueId, Fact>& inputs, const InferenceOptions& options) {
  return Walker(graph, options).run(inputs);
}

}  // namespace onnxscope
