#include "onnxscope/measure/layers/probes.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "onnxscope/measure/common_inputs.h"

namespace onnxscope {
namespace {

bool is_data_tensor(const Analysis& analysis, ValueId value) {
  const Fact& fact = analysis.fact(value);
  return analysis.origins[value] == Origin::kData && !fact.container && fact.type != DataType::kUndefined;
}

// With the pair that `value` passes through, if it goes nowhere else.
Probe probe_at(const Analysis& analysis, ValueId value) {
  const Graph& graph = *analysis.graph;
  const auto converts = [&](NodeId id, std::string_view op_type, ValueId input) {
    const Node& node = graph.node(id);
    const auto is_fixed = [&](ValueId other) {
      return other == kAbsent || analysis.origins[other] <= Origin::kConstant;
    };
    return node.op_type == op_type && node.has_output(0) && node.has_input(0) && node.inputs[0] == input &&
           std::ranges::all_of(std::span(node.inputs).subspan(1), is_fixed);
  };
  const std::span<const NodeId> readers = graph.consumers(value);
  if (graph.value(value).is_output || readers.size() != 1 || !converts(readers[0], "QuantizeLinear", value))
    return {value};
  const ValueId quantized = graph.node(readers[0]).outputs[0];
  for (const NodeId reader : graph.consumers(quantized)) {
    if (converts(reader, "DequantizeLinear", quantized)) return {value, readers[0], reader};
  }
  return {value};
}

// The tensors that hold what a probe reads: the last ones as they are, and the others rounded or as integers.
std::vector<ValueId> forms_of(const Probe& probe, const Graph& graph) {
  std::vector<ValueId> forms{probe.value};
  if (probe.quantizer == kAbsent) return forms;
  const ValueId quantized = forms.emplace_back(graph.node(probe.quantizer).outputs[0]);
  for (const NodeId reader : graph.consumers(quantized)) {
    const Node& node = graph.node(reader);
    if (node.op_type == "DequantizeLinear" && node.has_output(0)) forms.push_back(node.outputs[0]);
  }
  return forms;
}

struct NamedProbe {
  Probe probe;
  std::vector<std::string_view> names;
};

std::vector<NamedProbe> probes_of(const Analysis& analysis, FunctionRef<bool(ValueId)> may_read) {
  const Graph& graph = *analysis.graph;
  std::vector<NamedProbe> probes;
  std::vector<bool> covered(graph.values().size());
  for (const NodeId id : graph.main().nodes) {
    for (const ValueId value : graph.node(id).outputs) {
      if (value == kAbsent || covered[value] || !is_data_tensor(analysis, value)) continue;
      NamedProbe named{probe_at(analysis, value)};
      bool is_readable = false;
      for (const ValueId form : forms_of(named.probe, graph)) {
        covered[form] = true;
        is_readable |= graph.value(form).is_output || may_read(form);
        if (analysis.fact(form).type == analysis.fact(value).type) named.names.push_back(graph.value(form).name);
      }
      if (is_readable) probes.push_back(std::move(named));
    }
  }
  return probes;
}

bool are_comparable(const Fact& a, const Fact& b) {
  if (a.type != b.type && !(is_floating(a.type) && is_floating(b.type))) return false;
  const auto may_agree = [](const Dim& x, const Dim& y) { return !x.is_constant() || !y.is_constant() || x == y; };
  return !a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, may_agree);
}

}  // namespace

std::vector<bool> kernel_ends(const Graph& graph, std::span<const Report::Kernel> kernels) {
  std::vector<bool> ends(graph.values().size());
  for (const Report::Kernel& kernel : kernels) {
    const auto is_inside = [&](NodeId id) { return std::ranges::binary_search(kernel.nodes, id); };
    for (const int64_t id : kernel.nodes) {
      for (const ValueId value : graph.nodes()[id].outputs) {
        if (value != kAbsent && !graph.consumers(value).empty())
          ends[value] = std::ranges::none_of(graph.consumers(value), is_inside);
      }
    }
  }
  return ends;
}

std::vector<ProbePair> pair_probes(const Analysis& reference, const Analysis& candidate,
                                   FunctionRef<bool(Side, ValueId)> may_read) {
  const std::vector<NamedProbe> offered =
      probes_of(candidate, [&](ValueId value) { return may_read(kCandidate, value); });
  std::unordered_map<std::string_view, const NamedProbe*> by_name;
  for (const NamedProbe& named : offered) {
    for (const std::string_view name : named.names) by_name[name] = &named;
  }
  const std::vector<std::string> outputs = names_of(*reference.graph, reference.graph->main().outputs);
  const std::vector<std::string> counterparts =
      counterparts_among(names_of(*candidate.graph, candidate.graph->main().outputs), outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto found = by_name.find(counterparts[i]); found != by_name.end()) by_name[outputs[i]] = found->second;
  }

  std::vector<ProbePair> pairs;
  std::unordered_set<const NamedProbe*> taken;
  for (const NamedProbe& own : probes_of(reference, [&](ValueId value) { return may_read(kReference, value); })) {
    for (const std::string_view name : own.names) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) continue;
      const Probe& other = found->second->probe;
      if (!are_comparable(reference.fact(own.probe.value), candidate.fact(other.value)) ||
          !taken.insert(found->second).second)
        continue;
      pairs.push_back({own.probe, other});
      break;
    }
  }
  return pairs;
}

Reacher::Reacher(const Graph& graph) : graph_(graph), ranks_(graph.nodes().size()) {
  for (int64_t rank = 0; const NodeId id : graph.main().nodes) ranks_[id] = rank++;
}

Reach Reacher::reach(std::span<const Probe> targets, FunctionRef<bool(ValueId)> is_fed) const {
  Reach found;
  std::unordered_set<NodeId> nodes;
  std::unordered_set<ValueId> values;
  const auto take_producer = [&](ValueId value) {
    const NodeId producer = graph_.value(value).producer;
    if (nodes.insert(producer).second) found.nodes.push_back(producer);
  };
  const auto need = [&](std::span<const ValueId> inputs) {
    for (const ValueId value : inputs) {
      if (value == kAbsent || !values.insert(value).second) continue;
      if (graph_.value(value).producer == kAbsent) {
        found.sources.push_back(value);
      } else {
        is_fed(value) ? found.fed.push_back(value) : take_producer(value);
      }
    }
  };
  for (const Probe& target : targets) {
    take_producer(target.value);
    if (target.quantizer == kAbsent) continue;
    for (const NodeId id : {target.quantizer, target.dequantizer}) need(std::span(graph_.node(id).inputs).subspan(1));
  }
  for (size_t next = 0; next < found.nodes.size(); ++next) {
    const Node& node = graph_.node(found.nodes[next]);
    need(node.inputs);
    need(node.captured);
  }
  std::ranges::sort(found.nodes, {}, [&](NodeId id) { return ranks_[id]; });
  return found;
}

}  // namespace onnxscope
