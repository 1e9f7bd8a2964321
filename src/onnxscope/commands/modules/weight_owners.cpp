#include "onnxscope/commands/modules/weight_owners.h"

#include <algorithm>
#include <array>

#include "onnxscope/commands/modules/recorded_scopes.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

bool is_weight(const Analysis& analysis, ValueId value) {
  return value != kAbsent && analysis.origins[value] <= Origin::kConstant;
}

// An If or a Loop only hands it to the nodes inside.
bool is_first_user(const Graph& graph, NodeId node, ValueId value) {
  const std::span<const NodeId> users = graph.consumers(value);
  const auto first = std::ranges::find_if(users, [&](NodeId user) { return graph.node(user).captured.empty(); });
  return first != users.end() && *first == node;
}

// Tools append to these: "weight_quantized", "w_0".
bool is_parameter_word(std::string_view word) {
  constexpr std::array<std::string_view, 8> kWords = {"weight", "bias", "w", "b", "running", "gamma", "beta", "in"};
  return std::ranges::count(kWords, word.substr(0, word.find_first_of("_:"))) > 0;
}

// torch.export spells "layers.0.q_proj.weight" as "p_layers_0_q_proj_weight". Only the dots at numbers can be restored.
std::string owner_in_placeholder(std::string_view name) {
  const size_t end = std::min(name.rfind("_weight"), name.rfind("_bias"));
  if (!name.starts_with("p_") || end == std::string_view::npos || end < 2) return "";
  std::string owner(name.substr(2, end - 2));
  for (size_t gap = owner.find('_'); gap != std::string::npos; gap = owner.find('_', gap + 1)) {
    const size_t after = std::min(owner.find_first_not_of("0123456789", gap + 1), owner.size());
    if (after == gap + 1 || (after < owner.size() && owner[after] != '_')) continue;
    owner[gap] = '.';
    if (after < owner.size()) owner[after] = '.';
  }
  return owner;
}

std::string owner_in(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return owner_in_placeholder(name);
  const bool is_parameter = is_parameter_word(name.substr(dot + 1)) && name.find('/') == std::string_view::npos;
  return std::string(is_parameter ? name.substr(0, dot) : "");
}

}  // namespace

// PyTorch's exporter calls a weight that it has transposed "val_27", and notes "['blocks.0.fc.weight']" beside it.
WeightOwners::WeightOwners(const Analysis& analysis) : analysis_(analysis) {
  for (const ValueInfoProto& value : analysis.graph->model().graph->value_info) {
    for (const StringStringEntryProto& entry : value.metadata_props) {
      if (entry.key != "pkg.onnxscript.optimizer.folded_from") continue;
      if (const auto sources = items_of_python_list(entry.value); sources.size() == 1)
        former_names_.emplace(value.name, sources[0]);
    }
  }
}

// The note outlasts a quantiser, which appends to the name: "val_27_quantized".
std::string_view WeightOwners::former_name(std::string_view name) const {
  for (const std::string_view stem : {name, name.substr(0, name.rfind('_'))}) {
    if (const auto found = former_names_.find(stem); found != former_names_.end()) return found->second;
  }
  return name;
}

// Looks behind what dequantises, casts or transposes it. Exporters keep one of several equal weights, under the name of
// the first, so a shared one speaks only for its first user.
std::string WeightOwners::of_input(NodeId user, ValueId value) const {
  constexpr int kMostSteps = 4;
  const Graph& graph = *analysis_.graph;
  for (int step = 0; step < kMostSteps && is_weight(analysis_, value) && is_first_user(graph, user, value); ++step) {
    if (std::string owner = owner_in(former_name(graph.value(value).name)); !owner.empty()) return owner;
    user = graph.value(value).producer;
    if (user == kAbsent || graph.node(user).inputs.empty()) break;
    value = graph.node(user).inputs[0];
  }
  return "";
}

std::string WeightOwners::of(const Node& node) const {
  std::string common;
  for (const ValueId input : node.inputs) {
    std::string owner = of_input(node.id, input);
    std::ranges::replace(owner, '.', '/');
    const std::string_view both = common.empty() ? std::string_view(owner) : common_module(common, owner);
    if (!both.empty()) common = std::string(both);
  }
  std::ranges::replace(common, '/', '.');
  return common;
}

bool takes_weight(const Analysis& analysis, const Node& node, size_t least_rank) {
  return std::ranges::any_of(node.inputs, [&](ValueId input) {
    return is_weight(analysis, input) && analysis.fact(input).shape && analysis.fact(input).shape->size() >= least_rank;
  });
}

}  // namespace onnxscope
