#include "onnxscope/measure/kernel_work.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

class GroupWork {
 public:
  GroupWork(const Analysis& analysis, std::span<const NodeId> nodes)
      : analysis_(analysis), graph_(*analysis.graph), nodes_(nodes) {}

  KernelWork measure() {
    Dim macs, flops, unfused_bytes;
    const bool any_on_data = std::ranges::any_of(nodes_, [&](NodeId id) { return is_on_data(analysis_, id); });
    for (const NodeId id : nodes_) {
      const Node& node = graph_.node(id);
      // A kernel that holds a Loop together with its body does all of the trips.
      const bool in_held_body = holds(graph_.scope(node.scope).owner);
      const NodeCost cost = in_held_body ? analysis_.concrete.of(node) : analysis_.concrete.inference.costs[id];
      if (cost.why_unknown || was_never_inferred(node)) return {};
      macs += cost.macs;
      // What is fused in from weights or shapes alone is done once, or not at all.
      if (is_on_data(analysis_, id) || !any_on_data) flops += cost.flops;
      unfused_bytes += cost.bytes;
      add_boundary(node, cost.bytes);
    }
    const Dim bytes = nodes_.size() == 1 ? unfused_bytes : min(boundary_bytes_, unfused_bytes);
    return {macs.constant(), flops.constant(), bytes.constant(), weight_bytes_.constant()};
  }

 private:
  bool holds(NodeId id) const { return std::ranges::binary_search(nodes_, id); }

  // The engine took a branch that the analysis had ruled out.
  bool was_never_inferred(const Node& node) const {
    return analysis_.concrete.runs[node.scope] == 0 && node.has_output(0) && !analysis_.fact(node.outputs[0]).shape;
  }

  void add_boundary(const Node& node, const Dim& node_bytes) {
    if (node.has_output(0) && analysis_.origins[node.outputs[0]] == Origin::kShapes) return;
    for (const ValueId input : node.inputs) {
      if (input == kAbsent || !read_.insert(input).second) continue;
      if (analysis_.origins[input] != Origin::kStored && holds(graph_.value(input).producer)) continue;
      // A Gather reads only some of its table, and a view passes all of its input on.
      const Dim whole = analysis_.fact(input).bytes();
      const Dim bytes = node_bytes == 0 ? whole : min(whole, node_bytes);
      boundary_bytes_ += bytes;
      if (analysis_.origins[input] <= Origin::kConstant) weight_bytes_ += bytes;
    }
    for (const ValueId output : node.outputs) {
      if (output != kAbsent && analysis_.origins[output] != Origin::kStored && leaves_group(output)) {
        boundary_bytes_ += analysis_.fact(output).bytes();
      }
    }
  }

  bool leaves_group(ValueId value) const {
    return graph_.value(value).is_output ||
           !std::ranges::all_of(graph_.consumers(value), [&](NodeId id) { return holds(id); });
  }

  const Analysis& analysis_;
  const Graph& graph_;
  std::span<const NodeId> nodes_;
  std::unordered_set<ValueId> read_;
  Dim boundary_bytes_, weight_bytes_;
};

DataType type_of_operand(const Timeline::Operand& operand) {
  return data_type_named(operand.dtype).value_or(DataType::kUndefined);
}

Report::Count bytes_of_signature(const Timeline::Signature& signature) {
  const Report::Measure read = bytes_of_operands(signature.inputs), written = bytes_of_operands(signature.outputs);
  return read && written && *read + *written < 0x1p63 ? Report::Count(std::llround(*read + *written)) : std::nullopt;
}

// The number of products that each output element sums. Packed weights are not listed, so it comes from the first
// input where it can.
Report::Count contracted_size(std::string_view op_type, const Timeline::Signature& signature) {
  const std::vector<int64_t>& input = signature.inputs[0].shape;
  const std::vector<int64_t>& output = signature.outputs[0].shape;
  if (input.empty()) return std::nullopt;
  if (op_type.find("MatMul") != std::string_view::npos && !contains_any(op_type, {"Fused", "Transpose", "Grouped"})) {
    return input.back();
  }
  if ((op_type == "Gemm" || op_type == "FusedGemm" || op_type == "QGemm") && input.size() == 2 && output.size() == 2) {
    return input[0] == output[0] ? input[1] : input[0];
  }
  const bool convolution = op_type == "Conv" || op_type == "FusedConv";
  if (!convolution || signature.inputs.size() < 2 || signature.inputs[1].shape.size() != input.size())
    return std::nullopt;
  // Where the weights are packed, the second operand of that rank is a residual, with the output's shape.
  if (signature.inputs[1].shape == output) return std::nullopt;
  return checked_product(std::span(signature.inputs[1].shape).subspan(1));
}

}  // namespace

std::span<const NodeId> nodes_at_work(const Analysis& analysis, const Timeline::Kernel& kernel,
                                      const KernelMatch& match) {
  const auto cost_of = [&](NodeId id) -> const NodeCost& { return analysis.concrete.inference.costs[id]; };
  if (!std::ranges::all_of(match.nodes, [&](NodeId id) { return cost_of(id).macs == 0; })) return match.nodes;
  constexpr std::array<std::string_view, 5> kViews = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"};
  const bool is_view = std::ranges::count(kViews, kernel.op_type) > 0;
  const bool any_on_data = std::ranges::any_of(match.nodes, [&](NodeId id) { return is_on_data(analysis, id); });
  const auto is_itself = [&](NodeId id) {
    return is_view ? cost_of(id).bytes == 0 : !any_on_data && analysis.graph->node(id).op_type == kernel.op_type;
  };
  const auto itself = std::find_if(match.nodes.rbegin(), match.nodes.rend(), is_itself);
  return itself == match.nodes.rend() ? std::span(match.nodes) : std::span(&*itself, 1);
}

bool is_on_data(const Analysis& analysis, NodeId id) {
  const Node& node = analysis.graph->node(id);
  return !node.has_output(0) || analysis.origins[node.outputs[0]] == Origin::kData;
}

KernelWork work_of_nodes(const Analysis& analysis, std::span<const NodeId> nodes) {
  return GroupWork(analysis, nodes).measure();
}

void limit_bytes(KernelWork& work, const Timeline::Signature& operands) {
  const Report::Count most = bytes_of_signature(operands);
  if (!most) return;
  work.bytes = std::min(work.bytes, most);
  work.weight_bytes = std::min(work.weight_bytes, most);
}

KernelWork work_of_shapes(const Timeline::Kernel& kernel, const Timeline::Signature& signature) {
  if (signature.inputs.empty() || signature.outputs.empty()) return {};
  KernelWork work;
  try {
    if (const auto contracted = contracted_size(kernel.op_type, signature)) {
      work.macs = checked_mul(*contracted, checked_product(signature.outputs[0].shape));
      work.flops = checked_mul(*work.macs, 2);
    }
    const bool copies =
        kernel.conversion != Conversion::kNone || kernel.op_type == "Cast" || kernel.op_type == "Transpose";
    if (copies || (work.macs && signature.inputs.size() > 1 && signature.inputs[1].shape.size() > 1)) {
      work.bytes = bytes_of_signature(signature);
      work.demand = {.flops = static_cast<double>(work.flops.value_or(0)),
                     .data_read = bytes_of_operands(signature.inputs).value_or(0),
                     .written = bytes_of_operands(signature.outputs).value_or(0)};
    }
  } catch (const Error&) {
    return {};  // no tensor has these shapes
  }
  return work;
}

DataType arithmetic_type(const Timeline::Kernel& kernel, const Timeline::Signature* signature, const KernelMatch& match,
                         const Analysis* analysis) {
  if (match.arithmetic != DataType::kUndefined) return match.arithmetic;
  if (const std::optional<DataType> stated = data_type_named(kernel.dtype)) return *stated;
  const bool has_operand = signature != nullptr && !signature->inputs.empty();
  const DataType operand = has_operand ? type_of_operand(signature->inputs[0]) : DataType::kUndefined;
  if (analysis == nullptr || match.nodes.empty() || match.chief == kAbsent) return operand;

  const Node& chief = analysis->graph->node(match.chief);
  const DataType of_input = chief.has_input(0) ? analysis->fact(chief.inputs[0]).type : DataType::kUndefined;
  const DataType of_macs = analysis->concrete.inference.costs[chief.id].mac_type;
  if (of_macs != DataType::kUndefined && of_macs != of_input) return of_macs;  // the operator itself converts
  // Where the engine gave the node other numbers than the model does, it has fused or added the conversion.
  return is_floating(of_input) && (is_floating(operand) || (is_integer(operand) && bit_width(operand) == 8)) ? operand
                                                                                                             : of_input;
}

Report::Measure bytes_of_operands(std::span<const Timeline::Operand> operands) {
  double bytes = 0;
  for (const Timeline::Operand& operand : operands) {
    double bits = bit_width(type_of_operand(operand));
    if (bits == 0 || std::ranges::any_of(operand.shape, [](int64_t size) { return size < 0; })) return std::nullopt;
    for (const int64_t size : operand.shape) bits *= static_cast<double>(size);
    bytes += std::ceil(bits / 8);
  }
  return std::isfinite(bytes) ? Report::Measure(bytes) : std::nullopt;
}

}  // namespace onnxscope
