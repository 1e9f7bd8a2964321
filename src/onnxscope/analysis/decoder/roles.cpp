#include "onnxscope/analysis/decoder/roles.h"

#include <algorithm>

#include "onnxscope/analysis/decoder/pairing.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/contrib_attention.h"

namespace onnxscope {
namespace {

using enum InputRole;

// Visits each use of the value, and of its casts and reshapings, also inside branches.
void for_each_use(const Graph& graph, ValueId value, FunctionRef<void(const Node&, size_t input)> visit) {
  std::vector<ValueId> forms{value};
  for (const Scope& scope : graph.scopes()) {
    for (const NodeId id : scope.nodes) {
      const Node& node = graph.node(id);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (std::ranges::count(forms, node.inputs[i]) == 0) continue;
        visit(node, i);
        const bool keeps_values = node.is("Cast") || node.is("Identity") || node.is("Reshape") || node.is("Squeeze") ||
                                  node.is("Unsqueeze") || node.is("Flatten");
        constexpr size_t kMostForms = 32;
        if (i == 0 && keeps_values && node.has_output(0) && forms.size() < kMostForms) forms.push_back(node.outputs[0]);
      }
    }
  }
}

std::optional<int64_t> rows_of_table(const Graph& graph, ValueId table) {
  for (int steps = 0; table != kAbsent && steps < 4; ++steps) {
    const Value& value = graph.value(table);
    if (value.initializer != nullptr)
      return value.initializer->dims.size() >= 2 ? std::optional(value.initializer->dims[0]) : std::nullopt;
    if (value.producer == kAbsent) break;
    const Node& node = graph.node(value.producer);
    if (!node.has_input(0) || !(node.is("Identity") || node.is("Cast") || node.is("DequantizeLinear"))) break;
    table = node.inputs[0];
  }
  return std::nullopt;
}

InputRole role_of_use(const Node& node, size_t input) {
  const std::string_view type = node.op_type;
  if (type == "If") return kUsesCache;
  if (type == "TensorScatter" && input == 2) return kPastLength;
  if (type == "GroupQueryAttention" && input == GroupQueryInputs::kLastPositions) return kLastPosition;
  if (type == "GroupQueryAttention" && input == GroupQueryInputs::kTotalLength) return kTotalLength;
  if (type == "GroupQueryAttention" && input == GroupQueryInputs::kPositions) return kPositions;
  if (type == "EmbedLayerNormalization" && input == 8) return kPositions;
  if (type == "RotaryEmbedding" && input > 0) return kPositions;
  if (node.is("Attention") && input == 6) return kTotalLength;
  const std::optional<int> past = first_past_input(node);
  return past && !node.domain.empty() && input == *past + 2 ? kPastLength : kOther;
}

InputRole role_by_name(const Decoder::Input& input) {
  const std::string name = lowercase(input.name);
  if (is_named_for_encoder(name)) return kOther;
  if (contains_any(name, {"mask"})) return kMask;
  if (contains_any(name, {"use_cache"})) return kUsesCache;
  if (!is_integer(input.type)) return kOther;
  if (contains_any(name, {"position", "input_pos"})) return kPositions;
  if (contains_any(name, {"past", "cache"}) && contains_any(name, {"len"})) return kPastLength;
  if (contains_any(name, {"total"}) && contains_any(name, {"len"})) return kTotalLength;
  return name.ends_with("input_ids") || name == "tokens" ? kTokens : kOther;
}

class RoleAssigner {
 public:
  RoleAssigner(std::span<Decoder::Input> inputs, const Graph& graph, std::span<const Decoder::Cache> caches)
      : inputs_(inputs), graph_(graph), caches_(caches) {}

  void assign(const DecoderHints& hints) {
    for (Decoder::Input& input : inputs_) {
      const auto hint = hints.roles.find(input.name);
      input.role = hint != hints.roles.end() ? hint->second : role_by_use(input);
      if (input.role == kOther) input.role = role_by_name(input);
    }
    if (find(kTokens) == nullptr && find(kEmbeddings) == nullptr) choose_tokens();
    if (find(kTokens) == nullptr && find(kEmbeddings) == nullptr) choose_embeddings();
    if (const Decoder::Input* sequence = find(kTokens) != nullptr ? find(kTokens) : find(kEmbeddings))
      assign_by_shape(*sequence);
  }

 private:
  const Decoder::Input* find(InputRole role) const {
    const auto found = std::ranges::find(inputs_, role, &Decoder::Input::role);
    return found != inputs_.end() ? &*found : nullptr;
  }

  InputRole role_by_use(const Decoder::Input& input) const {
    InputRole role = kOther;
    if (is_floating(input.type)) return role;
    for_each_use(graph_, input.value, [&](const Node& node, size_t place) {
      if (role == kOther) role = role_of_use(node, place);
    });
    return role;
  }

  bool is_width_of_an_output(int64_t size) const {
    return std::ranges::any_of(graph_.main().outputs, [&](ValueId output) {
      const Dims shape = declared_shape(graph_, output).value_or(Dims());
      return !shape.empty() && shape.back() == size;
    });
  }

  // Their table has a row for each of the logits, or is at least the largest.
  void choose_tokens() {
    Decoder::Input* best = nullptr;
    std::pair best_table(false, int64_t{0});
    for (Decoder::Input& input : inputs_) {
      const bool may_be = input.role == kOther && is_integer(input.type) && !input.shape.empty();
      const int64_t rows = may_be ? rows_looked_up(graph_, input.value).value_or(0) : 0;
      const std::pair table(rows > 0 && is_width_of_an_output(rows), rows);
      if (table > best_table) best = &input;
      best_table = std::max(best_table, table);
    }
    if (best != nullptr) best->role = kTokens;
  }

  // A streaming model of sound has frames and states too, but neither that name nor keys and values.
  void choose_embeddings() {
    const bool attends = std::ranges::any_of(caches_, &Decoder::Cache::has_positions);
    for (Decoder::Input& input : inputs_) {
      if (input.role != kOther || !is_floating(input.type) || input.shape.size() != 3) continue;
      if (is_named_for_encoder(input.name) || !(attends || contains_any(lowercase(input.name), {"embed"}))) continue;
      input.role = kEmbeddings;
      return;
    }
  }

  bool is_size_of_encoder(const Dim& size) const {
    const auto has_it = [&](const Decoder::Input& input) { return std::ranges::count(input.shape, size) > 0; };
    const auto is_encoders_cache = [&](const Decoder::Cache& cache) {
      return cache.kind == CacheKind::kEncoder && has_it(cache.past);
    };
    const auto is_encoders_output = [&](const Decoder::Input& input) {
      return input.role == kOther && is_floating(input.type) && input.shape.size() == 3 && has_it(input);
    };
    return std::ranges::any_of(caches_, is_encoders_cache) || std::ranges::any_of(inputs_, is_encoders_output);
  }

  // Of the matrices that are left, positions are as long as the tokens, and a mask has a length of its own.
  void assign_by_shape(const Decoder::Input& sequence) {
    if (sequence.shape.size() < 2) return;
    for (Decoder::Input& input : inputs_) {
      if (input.role != kOther || input.shape.size() != 2 || is_named_for_encoder(input.name)) continue;
      if (contains_any(lowercase(input.name), {"type", "segment"})) continue;
      const Dim& length = input.shape[1];
      const bool is_positions = length == sequence.shape[1] || rows_looked_up(graph_, input.value);
      if (is_positions && is_integer(input.type) && find(kPositions) == nullptr) {
        input.role = kPositions;
      } else if (!length.is_constant() && !is_size_of_encoder(length) && find(kMask) == nullptr) {
        input.role = kMask;
      }
    }
  }

  std::span<Decoder::Input> inputs_;
  const Graph& graph_;
  std::span<const Decoder::Cache> caches_;
};

}  // namespace

void assign_roles(std::span<Decoder::Input> inputs, const Graph& graph, const DecoderHints& hints,
                  std::span<const Decoder::Cache> caches) {
  RoleAssigner(inputs, graph, caches).assign(hints);
}

std::optional<int64_t> rows_looked_up(const Graph& graph, ValueId input) {
  std::optional<int64_t> most;
  for_each_use(graph, input, [&](const Node& node, size_t place) {
    const bool gathers = place == 1 && (node.is("Gather") || node.op_type == "GatherBlockQuantized");
    const bool embeds = place == 0 && node.op_type == "EmbedLayerNormalization" && node.has_input(2);
    if (gathers || embeds) most = std::max(most, rows_of_table(graph, node.inputs[gathers ? 0 : 2]));
  });
  return most;
}

bool is_named_for_encoder(std::string_view name) { return contains_any(lowercase(name), {"encoder", "cross"}); }

}  // namespace onnxscope
