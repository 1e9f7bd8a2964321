#include "onnxscope/engines/onnxruntime/matching/anchors.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "onnxscope/engines/onnxruntime/matching/fusions.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

std::vector<NodeId> find_optimized_nodes(const Timeline& timeline, const Graph& optimized) {
  // By holder, operator and name. The saved order is that of execution, which tells unnamed nodes apart.
  std::map<std::tuple<NodeId, std::string_view, std::string_view>, std::deque<NodeId>> waiting;
  for (const Node& node : optimized.nodes()) {
    waiting[{optimized.scope(node.scope).owner, node.op_type, node.name}].push_back(node.id);
  }
  std::vector<NodeId> nodes;
  for (const Timeline::Kernel& kernel : timeline.kernels) {
    const NodeId holder = kernel.owner == Timeline::kNone ? kAbsent : nodes[kernel.owner];
    NodeId& node = nodes.emplace_back(kAbsent);
    if (kernel.owner != Timeline::kNone && holder == kAbsent) continue;
    auto found = waiting.find({holder, kernel.op_type, kernel.name});
    if (found == waiting.end() && is_unnamed(kernel)) {
      found = waiting.find({holder, kernel.op_type, ""});
    }
    if (found == waiting.end() || found->second.empty()) continue;
    std::deque<NodeId>& alike = found->second;
    const bool in_both_branches = optimized.node(alike.front()).scope != optimized.node(alike.back()).scope;
    if (in_both_branches) continue;
    node = alike.front();
    alike.pop_front();
  }
  return nodes;
}

// A ReorderOutput may do the work of a Transpose as well.
bool transposes(const Node& conversion) {
  return std::ranges::any_of(conversion.attributes, [](const Attribute& attribute) {
    return attribute.name == "channels_last" && attribute.proto->i != 0;
  });
}

}  // namespace

Anchors::Anchors(const Timeline& timeline, const Graph* optimized)
    : timeline_(timeline), optimized_(nullptr), nodes_(timeline.kernels.size(), kAbsent) {
  if (optimized == nullptr) return;
  std::vector<NodeId> nodes = find_optimized_nodes(timeline, *optimized);
  kernels_.assign(optimized->nodes().size(), Timeline::kNone);
  for (KernelId id = 0; id < std::ssize(nodes); ++id) {
    if (nodes[id] != kAbsent) {
      kernels_[nodes[id]] = id;
    } else if (timeline.kernels[id].owner == Timeline::kNone) {
      return;
    }
  }
  optimized_ = optimized;
  nodes_ = std::move(nodes);
  originals_.assign(optimized->values().size(), kAbsent);
}

std::vector<Anchors::Output> Anchors::outputs(KernelId kernel) const {
  std::vector<Output> outputs;
  if (nodes_[kernel] == kAbsent) return outputs;
  for (const ValueId value : optimized_->node(nodes_[kernel]).outputs) {
    Output& output = outputs.emplace_back();
    if (value == kAbsent) continue;
    output.name = optimized_->value(value).name;
    for (const NodeId id : optimized_->consumers(value)) {
      const Node& reader = optimized_->node(id);
      const bool converts = kernels_[id] != Timeline::kNone && is_conversion(timeline_.kernels[kernels_[id]]);
      if (converts && reader.has_output(0) && !transposes(reader)) {
        output.converted_name = optimized_->value(reader.outputs[0]).name;
      }
    }
  }
  return outputs;
}

std::vector<Anchors::KernelId> Anchors::readers(KernelId kernel) const {
  std::vector<KernelId> readers;
  if (nodes_[kernel] == kAbsent) return readers;
  for (const ValueId value : optimized_->node(nodes_[kernel]).outputs) {
    if (value == kAbsent) continue;
    for (const NodeId id : optimized_->consumers(value)) {
      if (kernels_[id] != Timeline::kNone) readers.push_back(kernels_[id]);
    }
  }
  return readers;
}

void Anchors::note_original(KernelId kernel, size_t output, ValueId original) {
  originals_[optimized_->node(nodes_[kernel]).outputs[output]] = original;
}

ValueId Anchors::original_of_input(KernelId kernel) const {
  const Node& node = optimized_->node(nodes_[kernel]);
  return node.has_input(0) ? originals_[node.inputs[0]] : kAbsent;
}

}  // namespace onnxscope
