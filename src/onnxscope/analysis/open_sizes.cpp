#include "onnxscope/analysis/open_sizes.h"

#include <algorithm>

#include "onnxscope/base/limits.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

std::string made_name(const Node& node, std::string_view role) {
  return identifier_from(fmt::format("{}_{}_{}", lowercase(node.op_type), node.id, role));
}

bool has_gaps(const Fact& fact) {
  if (fact.container) return false;
  return fact.type == DataType::kUndefined || !fact.shape || std::ranges::any_of(*fact.shape, &Dim::is_unknown);
}

}  // namespace

bool is_placeholder(std::string_view name) {
  return name == "None" || name == "?" || name == "-1" || name == "unknown" || name.starts_with("unk__");
}

Fact without_sizes(const Fact& fact) {
  if (!fact.container) return Fact::tensor(fact.type);
  return Fact::of(fact.kind, {.element = without_sizes(fact.container->element), .key_type = fact.container->key_type});
}

OpenSizes::OpenSizes(const Graph& graph, const InferenceOptions& options,
                     std::map<std::string, OpenSize, std::less<>>& sizes)
    : graph_(graph), names_(options.names), believes_declared_sizes_(options.believes_declared_sizes), sizes_(sizes) {
  for (const ValueInfoProto& input : graph.main().proto->input) {
    for (const auto& dim : input.type->tensor_type->shape->dim) reserved_.insert(dim.dim_param);
  }
}

Dim OpenSizes::open(const Node& node, std::string_view role, const Dim& at_most) {
  last_opener_ = node.id;
  const std::string reason = fmt::format("it depends on the data that reaches {}", describe(node));
  return named(made_name(node, role), node, at_most, reason);
}

Dim OpenSizes::named(const std::string& name, const Node& node, const Dim& at_most, std::string reason) {
  const int64_t most = std::clamp<int64_t>(at_most.upper_bound().value_or(Dim::kUnbounded), 0, Dim::kUnbounded);
  const auto bound = names_.find(name);
  Dim size = bound != names_.end() ? bound->second : most == 0 ? Dim(0) : Dim::symbol(name, 0, most);
  sizes_.insert_or_assign(name, OpenSize{node.id, size, std::move(reason)});
  return size;
}

Dim OpenSizes::guessed(const std::string& name, const Node& node, const std::shared_ptr<const std::string>& doubt) {
  return named(name, node, Dim::unknown(), *(guesses_[name] = doubt));
}

std::shared_ptr<const std::string> OpenSizes::why_guessed(const std::string& symbol) const {
  const auto found = guesses_.find(symbol);
  return found != guesses_.end() ? found->second : nullptr;
}

void OpenSizes::complete(const Node& node, ValueId value, int output, Fact& fact,
                         const std::shared_ptr<const std::string>& doubt) {
  const bool lost_contents =
      doubt && !fact.constant && !fact.symbolic && surely_at_least(limits::kRank, fact.elements());
  if (!has_gaps(fact) && !lost_contents) return;
  if (const TypeProto* type = graph_.value(value).declared; type != nullptr && has_gaps(fact)) {
    Fact declared = Fact::declared(*type, [&](std::string_view name) {
      const auto value_of = [&](std::string_view part) -> std::optional<Dim> {
        if (const auto bound = names_.find(part); bound != names_.end()) return bound->second;
        const auto open = sizes_.find(part);
        return open != sizes_.end() ? std::optional(open->second.size) : std::nullopt;
      };
      if (!doubt || !believes_declared_sizes_ || is_placeholder(name)) return Dim::unknown();
      if (const std::optional<Dim> known = value_of(name) ? value_of(name) : parse_dim(name, value_of)) return *known;
      return guessed(std::string(name), node, doubt);
    });
    if (!believes_declared_sizes_) declared = without_sizes(declared);
    if (declared.container && !fact.shape) fact = declared;
    if (fact.type == DataType::kUndefined) fact.type = declared.type;
    if (!fact.shape && declared.shape) fact.shape.emplace(declared.shape->size(), Dim::unknown());
    for (size_t i = 0;
         doubt && declared.shape && fact.shape->size() == declared.shape->size() && i < fact.shape->size(); ++i) {
      if ((*fact.shape)[i].is_unknown()) (*fact.shape)[i] = (*declared.shape)[i];
    }
  }
  if (doubt && (lost_contents || has_gaps(fact))) fact.why_unknown = doubt;
  for (size_t i = 0; fact.shape && i < fact.shape->size(); ++i) {
    if (!(*fact.shape)[i].is_unknown()) continue;
    const std::string role = output == kAbsent ? fmt::format("{}_dim{}", graph_.value(value).name, i)
                             : output == 0     ? fmt::format("dim{}", i)
                                               : fmt::format("output{}_dim{}", output, i);
    (*fact.shape)[i] = doubt ? guessed(made_name(node, role), node, doubt) : open(node, role, Dim::unknown());
  }
}

void OpenSizes::complete_outputs(const Node& node, std::span<Fact> outputs,
                                 const std::shared_ptr<const std::string>& doubt) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.has_output(i)) complete(node, node.outputs[i], static_cast<int>(i), outputs[i], doubt);
  }
  // A trip count keeps its made name: the body's costs already use it.
  const bool owns_subgraph =
      std::ranges::any_of(node.attributes, [](const Attribute& a) { return a.subgraph != kAbsent; });
  if (last_opener_ == node.id && !owns_subgraph && believes_declared_sizes_) adopt_declared_names(node, outputs);
}

void OpenSizes::adopt_declared_names(const Node& node, std::span<Fact> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TypeProto* type = node.has_output(i) ? graph_.value(node.outputs[i]).declared : nullptr;
    if (type == nullptr || !outputs[i].shape || type->tensor_type->shape->dim.size() != outputs[i].shape->size())
      continue;
    for (size_t axis = 0; axis < outputs[i].shape->size(); ++axis) {
      const std::string& name = type->tensor_type->shape->dim[axis].dim_param;
      const Dim symbol = (*outputs[i].shape)[axis];
      const auto made = sizes_.find(symbol.text());
      if (made == sizes_.end() || made->second.node != node.id || name != identifier_from(name) ||
          is_placeholder(name)) {
        continue;
      }
      const auto taken = sizes_.find(name);
      if (name == made->first || reserved_.contains(name) || (taken != sizes_.end() && taken->second.node != node.id))
        continue;
      const Dim renamed = named(name, node, symbol, made->second.reason);
      sizes_.erase(made);
      for (Fact& output : outputs) {
        if (output.shape) std::ranges::replace(*output.shape, symbol, renamed);
      }
    }
  }
}

}  // namespace onnxscope
