#include "onnxscope/commands/modules/modules.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/commands/modules/layer_classes.h"
#include "onnxscope/commands/modules/recorded_scopes.h"
#include "onnxscope/commands/modules/weight_owners.h"
#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

// Folding a normalisation into a convolution leaves the result with the former's record.
bool is_misfiled(const Node& node, const RecordedScopes& recorded) {
  if (!is_product(node) || recorded.operation.empty()) return false;
  return contains_any(recorded.levels.back().class_name, {"Norm"}) ||
         !contains_any(recorded.operation, {"conv", "linear", "mm", "matmul", "attention"});
}

// A convolution in onnxruntime's blocked layout is named after the output of the activation that was fused into it.
bool is_named_after_another(const Node& node) {
  return node.op_type == "Conv" && contains_any(node.name, {"_nchwc"}) && !contains_any(node.name, {"/Conv"});
}

class ModuleFinder {
 public:
  explicit ModuleFinder(const Analysis& analysis)
      : analysis_(analysis), graph_(*analysis.graph), owners_(analysis), modules_(graph_.nodes().size()) {}

  void fill(Report& report) && {
    for (const Node& node : graph_.nodes()) place_as_recorded(node);
    for (const Node& node : graph_.nodes()) place_by_tensors(node);
    if (std::ranges::none_of(modules_, [](const Place& place) { return place && !place->empty(); })) {
      return list_classes(report);
    }
    for (const Node& node : graph_.nodes()) place_with_bias(node);
    place_between_neighbours();
    infer_classes();
    for (const Node& node : graph_.nodes()) report.nodes[node.id].module = modules_[node.id].value_or("");
    list_classes(report);
  }

 private:
  using Place = std::optional<std::string_view>;

  std::string_view kept(std::string path) { return *paths_.insert(std::move(path)).first; }

  void place_as_recorded(const Node& node) {
    std::optional<RecordedScopes> recorded = recorded_scopes(node);
    if (!recorded) {
      modules_[node.id] = scope_in(node.name);
      if (modules_[node.id] && is_named_after_another(node)) move_out_of_sibling(node);
      return;
    }
    const std::string_view module = kept(std::move(recorded->module));
    modules_[node.id] = module;
    for (const auto [end, class_name] : recorded->levels) {
      if (!class_name.empty()) classes_.try_emplace(module.substr(0, end), class_name);
    }
    if (!is_misfiled(node, *recorded)) return;
    doubted_.insert(node.id);
    if (contains_any(recorded->operation, {"norm"})) move_out_of_sibling(node);
  }

  // As much as is known of it, unless its weights tell more.
  void move_out_of_sibling(const Node& node) {
    doubted_.insert(node.id);
    modules_[node.id] = parent_module(*modules_[node.id]);
  }

  void place_by_tensors(const Node& node) {
    Place& place = modules_[node.id];
    if (place && !doubted_.contains(node.id)) return;
    if (const std::string owner = owners_.of(node); !owner.empty()) {
      place = path_of(owner);
    } else if (!place && node.has_output(0)) {
      place = scope_in(graph_.value(node.outputs[0]).name);
    }
  }

  // Spelled like the recorded modules as far as those go, and from there as PyTorch has a list's items: "/layer.3".
  std::string_view path_of(std::string_view dotted) {
    if (!recorded_by_dotted_name_) index_recorded_modules();
    std::string path;
    bool takes_number = false;
    for (size_t begin = 0, level = 0; begin < dotted.size() && level < kMostModuleLevels; ++level) {
      const std::string_view word = dotted.substr(begin, dotted.find('.', begin) - begin);
      const bool is_number = word.find_first_not_of("0123456789") == std::string_view::npos;
      const auto recorded = recorded_by_dotted_name_->find(std::string(dotted.substr(0, begin + word.size())));
      if (recorded != recorded_by_dotted_name_->end()) {
        path = recorded->second;
      } else {
        path.append(is_number && takes_number ? "." : "/").append(word);
      }
      takes_number = !is_number && recorded == recorded_by_dotted_name_->end();
      begin += word.size() + 1;
    }
    return kept(std::move(path));
  }

  void index_recorded_modules() {
    recorded_by_dotted_name_.emplace();
    for (const std::string_view module : with_outer_modules()) {
      std::string_view& path = (*recorded_by_dotted_name_)[dotted_name(module)];
      path = std::max(path, module);  // whatever the order
    }
  }

  std::unordered_set<std::string_view> with_outer_modules() const {
    std::unordered_set<std::string_view> all;
    Place previous;
    for (const Place& place : modules_) {
      if (std::exchange(previous, place) == place) continue;
      std::string_view module = outer_module(place.value_or(""), kMostModuleLevels);
      while (!module.empty() && all.insert(module).second) module = parent_module(module);
    }
    return all;
  }

  // A quantiser puts a cast and a scaling between the two.
  void place_with_bias(const Node& product) {
    constexpr size_t kLongestChain = 6;
    if (modules_[product.id] || !is_product(product) || !takes_weight(analysis_, product, 2)) return;
    std::vector<NodeId> chain;
    for (const Node* node = &product; chain.size() < kLongestChain && node->has_output(0);) {
      chain.push_back(node->id);
      const std::span<const NodeId> users = graph_.consumers(node->outputs[0]);
      if (users.size() != 1 || is_product(graph_.node(users[0]))) return;
      node = &graph_.node(users[0]);
      if (!modules_[node->id]) continue;
      if (!contains_any(node->op_type, {"Add", "Gelu"}) || !takes_weight(analysis_, *node, 1)) return;
      for (const NodeId id : chain) modules_[id] = modules_[node->id];
      return;
    }
  }

  void place_between_neighbours() {
    if (std::ranges::all_of(modules_, [](const Place& place) { return place.has_value(); })) return;
    std::vector<NodeId> order;
    for (const Scope& scope : graph_.scopes()) order.insert(order.end(), scope.nodes.begin(), scope.nodes.end());
    // For each node, the positions in `order` of the nearest placed ones that it depends on, and that depend on it.
    const auto count = static_cast<int32_t>(order.size());
    std::vector<int32_t> earlier(modules_.size(), -1), later(modules_.size(), count);
    for (int32_t position = 0; position < count; ++position) {
      const Node& node = graph_.node(order[position]);
      if (modules_[node.id]) earlier[node.id] = later[node.id] = position;
      for (const ValueId input : node.inputs) {
        const NodeId producer = input == kAbsent ? kAbsent : graph_.value(input).producer;
        if (producer != kAbsent && !is_constant(input))
          earlier[node.id] = std::max(earlier[node.id], earlier[producer]);
      }
    }
    for (const NodeId id : std::views::reverse(order)) {
      if (modules_[id]) continue;
      for (const ValueId output : graph_.node(id).outputs) {
        if (output == kAbsent) continue;
        for (const NodeId user : graph_.consumers(output)) later[id] = std::min(later[id], later[user]);
      }
    }
    for (const NodeId id : order) {
      const Node& node = graph_.node(id);
      if (modules_[id]) continue;
      if (later[id] < count && node.has_output(0) && is_constant(node.outputs[0])) {
        modules_[id] = modules_[order[later[id]]];
      } else if (later[id] < count && earlier[id] >= 0) {
        modules_[id] = common_module(*modules_[order[earlier[id]]], *modules_[order[later[id]]]);
      } else if (node.scope != kMainScope) {
        modules_[id] = modules_[graph_.scope(node.scope).owner];
      }
    }
  }

  bool is_constant(ValueId value) const { return analysis_.origins[value] <= Origin::kConstant; }

  // Where none is recorded, a module of PyTorch's that is a single layer goes by the class that computes that layer.
  void infer_classes() {
    struct Contents {
      int64_t nodes = 0, layers = 0;
      const Node* last = nullptr;
      std::string class_name;
    };
    std::unordered_map<std::string_view, Contents> unclassed;
    for (const Node& node : graph_.nodes()) {
      const std::string_view module = modules_[node.id].value_or("");
      if (!module.starts_with('/') || classes_.contains(module)) continue;
      Contents& contents = unclassed[module];
      ++contents.nodes;
      contents.last = &node;
      std::string class_name = class_with_weights(analysis_, node);
      contents.layers += !class_name.empty() || is_product(node) ? 1 : 0;
      if (!class_name.empty()) contents.class_name = std::move(class_name);
    }
    if (unclassed.empty()) return;
    for (const std::string_view module : with_outer_modules()) unclassed.erase(parent_module(module));
    for (auto& [module, contents] : unclassed) {
      if (contents.nodes == 1 && contents.layers == 0)
        contents.class_name = class_without_weights(analysis_, *contents.last);
      if (contents.layers <= 1 && !contents.class_name.empty()) classes_.emplace(module, contents.class_name);
    }
  }

  void list_classes(Report& report) const {
    for (const auto& [module, class_name] : classes_) report.modules.push_back({std::string(module), class_name});
    std::ranges::sort(report.modules, {}, &Report::Module::name);
  }

  const Analysis& analysis_;
  const Graph& graph_;
  WeightOwners owners_;
  std::vector<Place> modules_;  // by node
  std::unordered_set<NodeId> doubted_;
  std::unordered_set<std::string> paths_;  // holds those that are no part of a name in the model
  std::unordered_map<std::string_view, std::string> classes_;
  std::optional<std::unordered_map<std::string, std::string_view>> recorded_by_dotted_name_;
};

}  // namespace

void add_modules(Report& report, const Analysis& analysis) { ModuleFinder(analysis).fill(report); }

}  // namespace onnxscope
