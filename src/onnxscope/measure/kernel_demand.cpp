#include "onnxscope/measure/kernel_demand.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "onnxscope/machine/least_work.h"

namespace onnxscope {
namespace {

class GroupDemand {
 public:
  GroupDemand(const Analysis& analysis, std::span<const NodeId> nodes, const std::vector<bool>& is_in_kernel,
              DataType type)
      : analysis_(analysis), graph_(*analysis.graph), nodes_(nodes), is_in_kernel_(is_in_kernel), type_(type) {
    // What is fused in from weights or shapes alone is done once, or not at all.
    const auto on_data = [&](NodeId id) { return is_on_data(analysis, id); };
    const bool any_on_data = std::ranges::any_of(nodes, on_data);
    for (const NodeId id : nodes) {
      if ((on_data(id) || !any_on_data) && surely_runs(graph_.node(id))) at_work_.push_back(id);
    }
  }

  KernelDemand find() {
    for (const NodeId id : at_work_) add_arithmetic(graph_.node(id));
    for (const NodeId id : at_work_) add_inputs(graph_.node(id));
    for (const NodeId id : at_work_) add_outputs(graph_.node(id));
    KernelDemand demand{.flops = has_macs_ ? 2 * macs_ : other_flops_, .written = std::min(written_, moved_by_nodes_)};
    for (const auto& [value, bytes] : read_) {
      const bool is_weight = analysis_.origins[value] <= Origin::kConstant;
      (is_weight ? demand.weights_read : demand.data_read) += bytes;
      if (is_weight && is_streamed(value)) demand.streamed += bytes;
    }
    demand.data_read = std::min(demand.data_read, read_by_nodes_);
    return demand;
  }

 private:
  const NodeCost& cost_of(const Node& node) const { return analysis_.concrete.inference.costs[node.id]; }
  double bytes_of(ValueId value) const { return known_amount(analysis_.fact(value).bytes()); }
  bool holds(NodeId id) const { return std::ranges::binary_search(nodes_, id); }

  // A kernel may hold a Loop or an If together with its body.
  bool is_in_held_body(const Node& node) const { return holds(graph_.scope(node.scope).owner); }

  bool surely_runs(const Node& node) const {
    if (!is_in_held_body(node)) return true;
    const Node& owner = graph_.node(graph_.scope(node.scope).owner);
    return analysis_.concrete.runs[node.scope] != 0 && !branches_on_data(analysis_, owner) && surely_runs(owner);
  }

  bool stays_inside(ValueId value) const {
    return !graph_.value(value).is_output &&
           std::ranges::all_of(graph_.consumers(value), [&](NodeId id) { return holds(id); });
  }

  // Beside MACs, the rest may be folded into the weights, or run on other ports. Without any, steps may be merged.
  void add_arithmetic(const Node& node) {
    const double macs = known_amount(is_in_held_body(node) ? analysis_.concrete.of(node).macs : cost_of(node).macs);
    has_macs_ |= macs > 0;
    if (macs > 0) macs_ += macs * share_of_needed_macs(analysis_, node);
    other_flops_ = std::max(other_flops_, needed_other_flops(analysis_, node));
    moved_by_nodes_ += known_amount(cost_of(node).bytes);
  }

  void add_inputs(const Node& node) {
    const bool is_view = cost_of(node).bytes == 0;  // which leaves the reading to the nodes after it
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.has_input(i)) continue;
      const ValueId input = node.inputs[i];
      const bool is_weight = analysis_.origins[input] <= Origin::kConstant;
      const double needed = needed_input_bytes(analysis_, node, i);
      if (!is_weight) read_by_nodes_ += needed;
      if (std::ranges::binary_search(at_work_, graph_.value(input).producer)) continue;
      const double bytes = is_weight ? needed * share_as_kept(input) : is_view ? bytes_of(input) : needed;
      const bool is_first_use = !read_.contains(input);
      read_[input] = std::max(read_[input], bytes);
      if (is_first_use && !is_weight && (is_view || may_be_overwritten(analysis_, node, i)))
        spare_sizes_.insert(bytes_of(input));
    }
  }

  void add_outputs(const Node& node) {
    for (const ValueId output : node.outputs) {
      if (output == kAbsent || stays_inside(output)) continue;
      if (const auto spare = spare_sizes_.find(bytes_of(output)); spare != spare_sizes_.end()) {
        spare_sizes_.erase(spare);
      } else {
        written_ += bytes_of(output);
      }
    }
  }

  // An engine that computes in a narrower type has narrowed the weights too.
  double share_as_kept(ValueId weight) const {
    const int bits = bit_width(analysis_.fact(weight).type);
    const bool is_narrowed = has_macs_ && bit_width(type_) > 0 && bit_width(type_) < bits;
    return std::min(share_of_smallest_form(analysis_, weight), is_narrowed ? 1.0 * bit_width(type_) / bits : 1.0);
  }

  // No other kernel makes it or reads it, and so none can have left it in a cache.
  bool is_streamed(ValueId weight) const {
    const auto is_anothers = [&](NodeId id) { return id != kAbsent && is_in_kernel_[id] && !holds(id); };
    const std::vector<ValueId> forms = forms_of_constant(analysis_, weight);
    return analysis_.origins[forms.back()] == Origin::kStored && std::ranges::all_of(forms, [&](ValueId form) {
             const bool is_made_by_another =
                 analysis_.origins[form] != Origin::kStored && is_anothers(graph_.value(form).producer);
             return graph_.value(form).scope == kMainScope && !is_made_by_another &&
                    (graph_.consumers(form).size() == 1 || stays_inside(form));
           });
  }

  const Analysis& analysis_;
  const Graph& graph_;
  std::span<const NodeId> nodes_;
  const std::vector<bool>& is_in_kernel_;
  DataType type_;
  std::vector<NodeId> at_work_;  // ascending
  bool has_macs_ = false;
  double macs_ = 0, other_flops_ = 0, written_ = 0;
  double read_by_nodes_ = 0, moved_by_nodes_ = 0;  // if each ran alone
  std::map<ValueId, double> read_;
  std::multiset<double> spare_sizes_;  // of the inputs that an output could take the place of
};

void limit_to_operands(double& bytes, std::span<const Timeline::Operand> operands) {
  if (const Report::Measure listed = bytes_of_operands(operands); listed && !operands.empty())
    bytes = std::min(bytes, *listed);
}

}  // namespace

DemandFinder::DemandFinder(const Analysis& analysis, const Attribution& attribution)
    : analysis_(analysis), is_in_kernel_(analysis.graph->nodes().size()) {
  for (const KernelMatch& match : attribution.kernels) {
    for (const NodeId id : match.nodes) is_in_kernel_[id] = true;
  }
}

KernelDemand DemandFinder::of(std::span<const NodeId> nodes, DataType type, const Timeline::Signature* operands) const {
  KernelDemand demand = GroupDemand(analysis_, nodes, is_in_kernel_, type).find();
  if (operands != nullptr) {
    limit_to_operands(demand.data_read, operands->inputs);
    limit_to_operands(demand.written, operands->outputs);
  }
  return demand;
}

}  // namespace onnxscope
