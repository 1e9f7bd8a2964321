#include "onnxscope/analysis/memory.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

class Lifetimes {
 public:
  Lifetimes(const Graph& graph, const Inference& inference, const std::vector<Origin>& origins)
      : graph_(graph),
        inference_(inference),
        origins_(origins),
        step_of_(graph.nodes().size()),
        outlives_scope_(graph.values().size()) {
    for (const Scope& scope : graph.scopes()) {
      for (const ValueId output : scope.outputs) {
        if (&graph.scope(graph.value(output).scope) == &scope) outlives_scope_[output] = true;
      }
      for (size_t step = 0; step < scope.nodes.size(); ++step) step_of_[scope.nodes[step]] = static_cast<int>(step);
    }
  }

  ActivationMemory measure() && {
    memory_.live_bytes.resize(graph_.nodes().size());
    walk(kMainScope, 0);
    for (NodeId at = memory_.peak_node; at != kAbsent; at = graph_.scope(graph_.node(at).scope).owner) {
      for_each_span(graph_.node(at).scope, [&](ValueId value, int first, int last, int64_t bytes) {
        if (bytes > 0 && first <= step_of_[at] && step_of_[at] <= last) memory_.alive_at_peak.push_back(value);
      });
    }
    std::ranges::stable_sort(memory_.alive_at_peak, std::greater(),
                             [&](ValueId value) { return inference_.facts[value].bytes().constant(); });
    return std::move(memory_);
  }

 private:
  void walk(ScopeId id, int64_t outside) {
    const Scope& scope = graph_.scope(id);
    std::vector<int64_t> change(scope.nodes.size() + 2);
    for_each_span(id, [&](ValueId /*value*/, int first, int last, int64_t bytes) {
      change[first] = checked_add(change[first], bytes);
      change[last + 1] = checked_add(change[last + 1], -bytes);
    });
    int64_t live = outside;
    for (size_t step = 0; step < scope.nodes.size(); ++step) {
      const Node& node = graph_.node(scope.nodes[step]);
      memory_.live_bytes[node.id] = live = checked_add(live, change[step]);
      if (live > memory_.peak_bytes) {
        memory_.peak_bytes = live;
        memory_.peak_node = node.id;
      }
      for (const Attribute& attribute : node.attributes) {
        if (attribute.subgraph != kAbsent && inference_.executions[attribute.subgraph] != 0)
          walk(attribute.subgraph, live);
      }
    }
  }

  void for_each_span(ScopeId id, FunctionRef<void(ValueId value, int first, int last, int64_t bytes)> visit) {
    const Scope& scope = graph_.scope(id);
    const auto span_of = [&](ValueId value, int first) {
      if (value == kAbsent || origins_[value] <= Origin::kConstant) return;
      int last = first;
      for (const NodeId reader : graph_.consumers(value)) {
        if (graph_.node(reader).scope == id) last = std::max(last, step_of_[reader]);
      }
      if (outlives_scope_[value]) last = static_cast<int>(scope.nodes.size());
      const std::optional<int64_t> bytes = inference_.facts[value].bytes().constant();
      memory_.complete = memory_.complete && bytes;
      visit(value, first, last, bytes.value_or(0));
    };
    for (const ValueId input : scope.inputs) span_of(input, 0);
    for (const NodeId node : scope.nodes) {
      for (const ValueId output : graph_.node(node).outputs) span_of(output, step_of_[node]);
    }
  }

  const Graph& graph_;
  const Inference& inference_;
  const std::vector<Origin>& origins_;
  std::vector<int> step_of_;
  std::vector<bool> outlives_scope_;
  ActivationMemory memory_;
};

ValueId before_copies(const Graph& graph, ValueId value) {
  constexpr int kMostCopies = 16;
  for (int step = 0; step < kMostCopies && graph.value(value).producer != kAbsent; ++step) {
    const Node& node = graph.node(graph.value(value).producer);
    if (!(node.is("Identity") || node.is("Cast")) || !node.has_input(0)) break;
    value = node.inputs[0];
  }
  return value;
}

bool extends_an_input(const Graph& graph, const Node& node) {
  if (!(node.is("Concat") || node.op_type.find("Scatter") != std::string_view::npos) || !node.has_input(0))
    return false;
  const Value& extended = graph.value(before_copies(graph, node.inputs[0]));
  return extended.producer == kAbsent && !extended.is_initializer();
}

}  // namespace

ActivationMemory measure_activations(const Graph& graph, const Inference& inference,
                                     const std::vector<Origin>& origins) {
  return Lifetimes(graph, inference, origins).measure();
}

std::vector<ValueId> find_kv_cache(const Graph& graph, const Inference& inference) {
  const auto attends = [](const Node& node) { return node.is("Softmax") || node.op_type.ends_with("Attention"); };
  std::vector<ValueId> cache;
  if (std::ranges::none_of(graph.nodes(), attends)) return cache;
  for (const ValueId output : graph.main().outputs) {
    const ValueId source = before_copies(graph, output);
    const std::optional<Dims>& shape = inference.facts[output].shape;
    if (graph.value(source).producer == kAbsent || (shape && shape->size() < 3)) continue;
    const Node& node = graph.node(graph.value(source).producer);
    const auto is_at = [&](size_t place) { return node.has_output(place) && node.outputs[place] == source; };
    const bool is_present = node.op_type.ends_with("Attention") && (is_at(1) || is_at(2));
    if (is_present || extends_an_input(graph, node) || contains_any(graph.value(output).name, {"present"})) {
      cache.push_back(output);
    }
  }
  return cache;
}

}  // namespace onnxscope
