#include "onnxscope/engines/openvino/step_matcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <tuple>

#include "onnxscope/analysis/twins.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/engines/openvino/imports.h"

namespace onnxscope {
namespace {

bool has_body(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& each) { return each.subgraph != kAbsent; });
}

double elements_of(const CompiledModel::Output& operand) {
  return operand.shape ? std::accumulate(operand.shape->begin(), operand.shape->end(), 1.0, std::multiplies()) : 0;
}

class StepMatcher {
 public:
  StepMatcher(const CompiledModel& model, const Analysis& analysis)
      : model_(model),
        analysis_(analysis),
        graph_(*analysis.graph),
        imports_(find_imports(model, analysis)),
        twins_(find_twins(analysis)),
        work_(model.steps.size()),
        is_guess_(model.steps.size()),
        is_found_(graph_.nodes().size()),
        workers_(graph_.nodes().size()),
        multipliers_(graph_.nodes().size()),
        twin_has_worker_(graph_.nodes().size()),
        last_walk_(graph_.nodes().size()) {}

  std::vector<MatchedKernel> match() && {
    for_each_computation(&StepMatcher::take_named_nodes);
    for_each_computation(&StepMatcher::take_products);
    place_unmarked_steps();
    for_each_computation(&StepMatcher::take_lost_nodes);
    for_each_computation(&StepMatcher::take_quantized_weights);
    for_each_computation(&StepMatcher::take_bodies);
    return kernels();
  }

 private:
  using Kind = CompiledModel::Kind;
  using Products = CompiledModel::Products;
  static constexpr int kNoStep = CompiledModel::kNone;

  void for_each_computation(void (StepMatcher::*pass)(int step)) {
    for (int step = 0; step < std::ssize(model_.steps); ++step) {
      if (model_.steps[step].kind == Kind::kComputation) (this->*pass)(step);
    }
  }

  Origin origin_of(NodeId node) const {
    Origin origin = Origin::kStored;
    for (const ValueId output : graph_.node(node).outputs) {
      if (output != kAbsent) origin = std::max(origin, analysis_.origins[output]);
    }
    return origin;
  }

  const NodeCost& cost_of(NodeId node) const { return analysis_.concrete.inference.costs[node]; }
  bool is_product(NodeId node) const {
    return has_body(graph_.node(node)) || (cost_of(node).macs != 0 && !cost_of(node).why_unknown);
  }
  bool has_worker(NodeId node) const { return !workers_[node].empty(); }

  // The elements that it reads and writes.
  double size_of(int step) const {
    double size = 0;
    for (const CompiledModel::Port input : model_.steps[step].inputs) size += elements_of(model_.output_at(input));
    for (const CompiledModel::Output& output : model_.steps[step].outputs) size += elements_of(output);
    return size;
  }

  void assign(int step, NodeId node) {
    if (!workers_[node].empty() && std::ranges::count(work_[step], node) > 0) return;
    work_[step].push_back(node);
    workers_[node].push_back(step);
    twin_has_worker_[twins_[node]] = true;
  }

  void assign_product(int step, NodeId node) {
    assign(step, node);
    if (!is_guess_[step]) is_found_[node] = true;
    if (std::ranges::count(multipliers_[node], step) == 0) multipliers_[node].push_back(step);
  }

  // The nodes before `ends` that can be reached through those that `may_pass`, nearest first. The walk stays among
  // nodes that depend as much on the inputs: what is computed from shapes or weights alone runs elsewhere, or never.
  std::vector<NodeId> nodes_before(std::span<const NodeId> ends, FunctionRef<bool(NodeId)> may_pass) {
    ++walk_;
    std::vector<NodeId> found(ends.begin(), ends.end());
    for (const NodeId end : ends) last_walk_[end] = walk_;
    for (size_t next = 0; next < found.size(); ++next) {
      const Node& node = graph_.node(found[next]);
      for (const ValueId input : node.inputs) {
        const NodeId producer = input == kAbsent ? kAbsent : graph_.value(input).producer;
        if (producer == kAbsent || last_walk_[producer] == walk_ || analysis_.origins[input] < origin_of(node.id))
          continue;
        last_walk_[producer] = walk_;
        if (analysis_.origins[input] > Origin::kConstant && may_pass(producer)) found.push_back(producer);
      }
    }
    found.erase(found.begin(), found.begin() + std::ssize(ends));
    return found;
  }

  std::vector<NodeId> lost_before(std::span<const NodeId> ends) {
    return nodes_before(ends, [&](NodeId node) { return !is_found_[node]; });
  }

  NodeId first_product(std::span<const NodeId> nodes) const {
    const auto found = std::ranges::find_if(nodes, [&](NodeId node) { return is_product(node); });
    return found == nodes.end() ? kAbsent : *found;
  }

  void take_named_nodes(int step) {
    for (const int origin : model_.steps[step].origins) {
      const NodeId node = imports_[origin].node;
      if (node == kAbsent || origin_of(node) == Origin::kStored) continue;
      assign(step, node);
      if (std::ranges::any_of(imports_[origin].values, [](ValueId value) { return value != kAbsent; }))
        is_found_[node] = true;
    }
  }

  // A single product comes first in its step. What is fused after it may be a part of the next one.
  void take_products(int step) {
    const std::vector<NodeId> named = work_[step];
    if (named.empty() || model_.steps[step].products == Products::kNone) return;
    if (model_.steps[step].products == Products::kOne) {
      NodeId product = is_product(named[0]) ? named[0] : first_product(lost_before({named.data(), 1}));
      if (product == kAbsent) product = first_product(named);
      if (product != kAbsent) assign_product(step, product);
      return;
    }
    for (const std::vector<NodeId>& nodes : {named, lost_before(named)}) {
      for (const NodeId node : nodes) {
        if (is_product(node)) assign_product(step, node);
      }
    }
  }

  // Backward, so that the step that reads a result is placed before the one that makes it.
  void place_unmarked_steps() {
    std::vector<int> readers(model_.steps.size(), kNoStep);  // the first that has nodes, past any conversions
    for (int step = static_cast<int>(model_.steps.size()) - 1; step >= 0; --step) {
      const CompiledModel::Step& placed = model_.steps[step];
      if (placed.kind == Kind::kOutput && !placed.origins.empty() && imports_[placed.origins[0]].node != kAbsent) {
        work_[step] = {imports_[placed.origins[0]].node};
        is_guess_[step] = true;
      }
      if (placed.kind == Kind::kComputation && work_[step].empty() && readers[step] != kNoStep)
        place_before(step, readers[step]);
      const int reader = work_[step].empty() ? readers[step] : step;
      for (const CompiledModel::Port input : placed.inputs) {
        if (reader != kNoStep) readers[input.source] = reader;
      }
    }
  }

  void place_before(int step, int reader) {
    is_guess_[step] = true;
    const NodeId readers_node = work_[reader].front();
    const bool multiplies = model_.steps[step].products != Products::kNone;
    if (is_guess_[reader] && !multiplies) return assign(step, readers_node);
    std::vector<NodeId> lost = lost_before(work_[reader]);
    if (!model_.steps[step].only_moves) std::erase_if(lost, [&](NodeId node) { return cost_of(node).flops == 0; });
    if (!multiplies) return assign(step, lost.empty() ? readers_node : lost.front());

    lost.insert(lost.begin(), readers_node);
    std::erase_if(lost, [&](NodeId node) { return !is_product(node) || !multipliers_[node].empty(); });
    if (lost.empty()) return is_product(readers_node) ? assign_product(step, readers_node) : assign(step, readers_node);
    if (model_.steps[step].products == Products::kOne) lost.resize(1);
    for (const NodeId node : lost) assign_product(step, node);
  }

  // The step that did the arithmetic before one that only moves elements. OpenVINO hoists it into the step whose result
  // is moved, which then ends without a mark. Otherwise it was dropped, as adding zeros is.
  int hoisted_into(int step) const {
    while (model_.steps[step].only_moves && !model_.steps[step].inputs.empty())
      step = model_.steps[step].inputs[0].source;
    const CompiledModel::Step& source = model_.steps[step];
    return source.kind == Kind::kComputation && !source.ends_with_last_origin ? step : kNoStep;
  }

  // OpenVINO runs one of a set of twins. A product that is still lost is here only if the step reads its weights, or if
  // it is so thin that it became elementwise.
  void take_lost_nodes(int step) {
    const double size = size_of(step);
    const auto is_needed = [&](NodeId node) {
      return !twin_has_worker_[twins_[node]] && !has_body(graph_.node(node)) &&
             (static_cast<double>(cost_of(node).macs.constant().value_or(0)) <= size || reads_weights_of(step, node));
    };
    for (const NodeId node : nodes_before(work_[step], is_needed)) {
      const int worker = model_.steps[step].only_moves && cost_of(node).flops != 0 ? hoisted_into(step) : step;
      if (worker != kNoStep) assign(worker, node);
    }
  }

  bool reads_weights_of(int step, NodeId product) const {
    const Node& node = graph_.node(product);
    if (!node.has_input(1) || analysis_.origins[node.inputs[1]] > Origin::kConstant) return false;
    const auto elements = static_cast<double>(analysis_.fact(node.inputs[1]).elements().constant().value_or(-1));
    return reads_constant(step, [&](const CompiledModel::Output& operand) { return elements_of(operand) == elements; });
  }

  // With the nodes that dequantise them, a kernel's weights have the size in which they are stored.
  void take_quantized_weights(int step) {
    if (!reads_constant(step, [](const CompiledModel::Output& operand) { return bit_width(operand.type) <= 8; }))
      return;
    for (const NodeId node : std::vector(work_[step])) {
      for (const ValueId input : graph_.node(node).inputs) {
        const NodeId producer = input == kAbsent ? kAbsent : graph_.value(input).producer;
        if (producer != kAbsent && !has_worker(producer) && graph_.node(producer).op_type == "DequantizeLinear" &&
            origin_of(producer) == Origin::kConstant) {
          assign(step, producer);
        }
      }
    }
  }

  bool reads_constant(int step, FunctionRef<bool(const CompiledModel::Output&)> fits) const {
    return std::ranges::any_of(model_.steps[step].inputs, [&](CompiledModel::Port input) {
      return model_.steps[input.source].kind == Kind::kConstant && fits(model_.output_at(input));
    });
  }

  // The profiler does not look inside an If or a Loop.
  void take_bodies(int step) {
    for (size_t next = 0; next < work_[step].size(); ++next) {
      const Node& owner = graph_.node(work_[step][next]);
      if (!has_body(owner) || owner_of(owner.id) != step) continue;
      for (const Attribute& attribute : owner.attributes) {
        if (attribute.subgraph == kAbsent || analysis_.concrete.runs[attribute.subgraph] == 0) continue;
        for (const NodeId node : graph_.scope(attribute.subgraph).nodes) {
          if (!has_worker(node) && origin_of(node) != Origin::kStored) assign(step, node);
        }
      }
    }
  }

  int owner_of(NodeId node) const {
    const std::vector<int>& candidates = multipliers_[node].empty() ? workers_[node] : multipliers_[node];
    if (candidates.size() == 1) return candidates[0];
    return *std::ranges::max_element(candidates, {}, [&](int step) { return size_of(step); });
  }

  // For each step, the first of its kernel.
  std::vector<int> leaders() const {
    std::vector<int> leaders(model_.steps.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](int step) {
      while (leaders[step] != step) step = leaders[step];
      return step;
    };
    for (const std::vector<int>& sharers : multipliers_) {
      for (const int step : sharers) {
        const int one = leader_of(step), other = leader_of(sharers[0]);
        leaders[std::max(one, other)] = std::min(one, other);
      }
    }
    for (int& leader : leaders) leader = leaders[leader];
    return leaders;
  }

  NodeId chief_among(std::span<const NodeId> nodes) const {
    return *std::ranges::max_element(nodes, {}, [&](NodeId node) {
      const bool is_outermost_owner = has_body(graph_.node(node)) && graph_.node(node).scope == kMainScope;
      const bool only_quantizes = graph_.node(node).op_type.ends_with("uantizeLinear");
      return std::tuple(is_outermost_owner, origin_of(node), cost_of(node).macs.constant().value_or(0), !only_quantizes,
                        cost_of(node).flops.constant().value_or(0));
    });
  }

  void describe(MatchedKernel& kernel) const {
    KernelMatch& match = kernel.match;
    const int first = kernel.steps[0];
    if (model_.steps[first].kind == Kind::kConversion) match.role = KernelRole::kLayout;
    if (work_[first].empty()) return;
    match.role = KernelRole::kCompute;
    match.basis = is_guess_[first] ? MatchBasis::kOrder : MatchBasis::kName;
    match.chief = chief_among(match.nodes.empty() ? work_[first] : match.nodes);
  }

  std::vector<MatchedKernel> kernels() const {
    const std::vector<int> leader = leaders();
    const std::vector<std::vector<ValueId>> values = values_of_steps(model_, imports_, analysis_);
    std::vector<MatchedKernel> kernels(model_.steps.size());
    for (int step = 0; step < std::ssize(model_.steps); ++step) {
      if (!model_.steps[step].runs()) continue;
      MatchedKernel& kernel = kernels[leader[step]];
      kernel.steps.push_back(step);
      for (size_t output = 0; output < values[step].size(); ++output) {
        if (values[step][output] == kAbsent) continue;
        kernel.match.aliases.push_back({fmt::format("{}:{}", model_.steps[step].name, output),
                                        std::string(graph_.value(values[step][output]).name)});
      }
    }
    for (const Node& node : graph_.nodes()) {
      if (has_worker(node.id)) kernels[leader[owner_of(node.id)]].match.nodes.push_back(node.id);
    }
    std::erase_if(kernels, [](const MatchedKernel& kernel) { return kernel.steps.empty(); });
    for (MatchedKernel& kernel : kernels) describe(kernel);
    return kernels;
  }

  const CompiledModel& model_;
  const Analysis& analysis_;
  const Graph& graph_;
  std::vector<Import> imports_;
  std::vector<NodeId> twins_;

  std::vector<std::vector<NodeId>> work_;  // of each step, the named nodes first
  std::vector<bool> is_guess_;             // it has no mark of its own

  std::vector<bool> is_found_;                 // a marked step makes the node's result, or does its MACs
  std::vector<std::vector<int>> workers_;      // on each node
  std::vector<std::vector<int>> multipliers_;  // those of them that do its MACs
  std::vector<bool> twin_has_worker_;          // under the first of the twins
  std::vector<int64_t> last_walk_;             // that met each node
  int64_t walk_ = 0;
};

}  // namespace

std::vector<MatchedKernel> match_steps(const CompiledModel& model, const Analysis& analysis) {
  return StepMatcher(model, analysis).match();
}

}  // namespace onnxscope
