#include "onnxscope/analysis/decoder/signature.h"

#include <algorithm>

#include "onnxscope/analysis/decoder/pairing.h"
#include "onnxscope/analysis/decoder/roles.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

template <class... Args>
[[noreturn]] void refuse_as_decoder(fmt::format_string<const Args&...> reason, const Args&... arguments) {
  fail("this is no decoder with a cache: {}. `onnxscope profile` times any model",
       fmt::vformat(format_text(reason), fmt::make_format_args(arguments...)));
}

class DecoderFinder {
 public:
  DecoderFinder(const Graph& graph, const DecoderHints& hints, const OperatorTable& operators)
      : graph_(graph), hints_(hints), operators_(operators), declared_(declared_inputs(graph)) {}

  Decoder find() && {
    for (const ValueId id : graph_.main().inputs) decoder_.inputs.push_back(declared_input(id));
    take_caches();
    take_sequence();
    take_logits();
    for (Decoder::Cache& cache : decoder_.caches) restate_shape(cache);
    for (Decoder::Input& input : decoder_.inputs) restate_shape(input);
    infer_open_sizes();
    return std::move(decoder_);
  }

 private:
  Decoder::Input declared_input(ValueId id) const {
    const Fact& fact = declared_.symbolic.at(id);
    const std::string name(graph_.value(id).name);
    if (fact.container || bit_width(fact.type) < 8) refuse_as_decoder("its input '{}' is {}", name, type_text(fact));
    if (!fact.shape) refuse_as_decoder("it does not say what shape its input '{}' has", name);
    return {id, name, fact.type, *fact.shape};
  }

  void take_caches() {
    std::vector<ValueId> candidates;
    for (const Decoder::Input& input : decoder_.inputs) {
      if (input.shape.size() >= (is_floating(input.type) ? 2 : 3)) candidates.push_back(input.value);
    }
    const std::vector<CachePair> pairs = pair_caches(graph_, declared_, candidates);
    if (pairs.empty()) refuse_as_decoder("none of its outputs is a later state of one of its inputs");
    for (const Decoder::Input& input : std::exchange(decoder_.inputs, {})) {
      const auto pair = std::ranges::find(pairs, input.value, &CachePair::past);
      if (pair != pairs.end()) {
        decoder_.caches.push_back(cache_of(input, *pair));
      } else if (input.shape.size() == 4 && is_named_for_encoder(input.name) && !contains_any(input.name, {"mask"})) {
        decoder_.caches.push_back({.past = input, .kind = CacheKind::kEncoder});
      } else {
        decoder_.inputs.push_back(input);
      }
    }
  }

  Decoder::Cache cache_of(const Decoder::Input& past, const CachePair& pair) const {
    Decoder::Cache cache{.past = past, .present = pair.present, .update = pair.update};
    const Node* update = pair.update != kAbsent ? &graph_.node(pair.update) : nullptr;
    const int64_t rank = std::ssize(past.shape), open_axis = open_length_axis(past.shape);
    if (update == nullptr) {
      const bool stays = is_named_for_encoder(past.name) || (pair.is_unchanged && open_axis != kAbsent);
      cache.axis = stays ? kAbsent : open_axis;
      cache.kind = stays ? CacheKind::kEncoder : cache.has_positions() ? CacheKind::kGrowing : CacheKind::kRecurrent;
      return cache;
    }
    const Attributes attributes(*update);
    const int64_t stated = attributes.integer("axis", -2), axis = stated < 0 ? stated + rank : stated;
    const bool is_inside = axis >= 0 && axis < rank, is_open = is_inside && !past.shape[axis].is_constant();
    if (update->is("Concat")) {
      cache.axis = is_open && axis > 0 ? axis : open_axis;
      cache.kind = cache.has_positions() ? CacheKind::kGrowing : CacheKind::kRecurrent;
    } else if (is_inside && !contains_any(update->op_type, {"Linear", "Conv"})) {
      const std::optional<int> first = first_past_input(*update);
      const bool is_grouped = update->op_type == "GroupQueryAttention";
      const bool is_told_length = first && !is_grouped && !update->domain.empty() && update->has_input(*first + 2);
      cache.wraps = attributes.flag("sliding_window_cache") || attributes.text("mode", "") == "circular";
      cache.kind = first && is_open && !is_told_length && !cache.wraps ? CacheKind::kGrowing : CacheKind::kBuffer;
      cache.axis = axis;
      cache.is_shareable = (is_grouped || is_told_length || update->is("TensorScatter")) &&
                           graph_.consumers(past.value).size() == 1 && graph_.consumers(past.value)[0] == update->id &&
                           graph_.value(pair.present).producer == update->id &&
                           (cache.kind == CacheKind::kBuffer || graph_.consumers(pair.present).empty());
    }
    return cache;
  }

  // The open axis that is named like a length, or else the last one after the batch.
  static int64_t open_length_axis(const Dims& shape) {
    int64_t last = kAbsent, open = 0;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis].is_constant()) continue;
      const std::string name = lowercase(shape[axis].text());
      const bool is_generated = contains_any(name, {"_dim"});
      if (!is_generated && !contains_any(name, {"batch"}) && contains_any(name, {"seq", "len", "past"})) return axis;
      if (open++ > 0 || axis > 1) last = axis;
    }
    return last;
  }

  void take_sequence() {
    std::vector<Decoder::Input>& inputs = decoder_.inputs;
    assign_roles(inputs, graph_, hints_, decoder_.caches);
    const auto first = std::ranges::min_element(inputs, {}, &Decoder::Input::role);
    if (first == inputs.end() || first->role > InputRole::kEmbeddings || first->shape.empty())
      refuse_as_decoder("none of its inputs holds tokens or their embeddings");
    std::rotate(inputs.begin(), first, first + 1);
    for (Decoder::Input& input : std::span(inputs).subspan(1)) {
      if (input.role <= InputRole::kEmbeddings) input.role = InputRole::kOther;
    }
    const Decoder::Input& sequence = decoder_.sequence();
    const Dim& tokens = sequence.shape[decoder_.tokens_axis()];
    if (tokens.is_constant() && tokens != 1)
      refuse_as_decoder("'{}' takes exactly {} tokens, and a step has one", sequence.name, tokens);
    if (!tokens.is_constant()) decoder_.tokens_name = tokens.text();
    if (!decoder_.fixed_batch()) decoder_.batch_name = sequence.shape[0].text();
    if (sequence.role == InputRole::kTokens) decoder_.vocabulary = rows_looked_up(graph_, sequence.value);
  }

  void take_logits() {
    std::vector<ValueId> outputs = graph_.main().outputs;
    std::erase_if(outputs,
                  [&](ValueId id) { return std::ranges::count(decoder_.caches, id, &Decoder::Cache::present); });
    if (outputs.empty()) refuse_as_decoder("it has no output but its caches");
    const auto likeness = [&](ValueId id) {
      const Value& output = graph_.value(id);
      const Dims shape = declared_shape(graph_, id).value_or(Dims());
      return std::tuple(output.name == hints_.logits, contains_any(lowercase(output.name), {"logits"}),
                        shape.empty() ? std::nullopt : shape.back().constant());
    };
    decoder_.logits = std::ranges::max(outputs, {}, likeness);
  }

  Dim encoder_length(const Dim& declared) {
    if (std::ranges::count(decoder_.encoder_names, declared.text()) == 0)
      decoder_.encoder_names.push_back(declared.text());
    return symbols_.encoder;
  }

  // Of an open axis.
  Dim size_of(const Decoder::Input& input, int64_t axis) {
    const int64_t from_end = std::ssize(input.shape) - 1 - axis;
    const std::string name = input.shape[axis].text();
    switch (input.role) {
      case InputRole::kTokens: return from_end == 0 ? symbols_.tokens : symbols_.batch;
      case InputRole::kPositions: return from_end == 0 ? symbols_.tokens : from_end == 1 ? symbols_.batch : 1;
      case InputRole::kMask:
        if (from_end == 0) return name == capacity_name_ ? symbols_.capacity : symbols_.past + symbols_.tokens;
        return axis == 0 ? symbols_.batch : from_end == 1 ? symbols_.tokens : 1;
      case InputRole::kEmbeddings:
      case InputRole::kOther:
        if (axis == 0 || name == decoder_.batch_name) return symbols_.batch;
        return name == decoder_.tokens_name ? symbols_.tokens : encoder_length(input.shape[axis]);
      default: return axis == 0 ? symbols_.batch : 1;
    }
  }

  void restate_shape(Decoder::Input& input) {
    for (int64_t axis = 0; axis < std::ssize(input.shape); ++axis) {
      if (!input.shape[axis].is_constant()) input.shape[axis] = size_of(input, axis);
    }
  }

  void restate_shape(Decoder::Cache& cache) {
    Dims& shape = cache.past.shape;
    const int64_t encoder_axis = cache.kind == CacheKind::kEncoder ? open_length_axis(shape) : kAbsent;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis].is_constant()) continue;
      const std::string name = shape[axis].text();
      if (axis == cache.axis && cache.kind == CacheKind::kBuffer) capacity_name_ = name;
      if (axis != cache.axis && hints_.dims.contains(name)) decoder_.given_names.push_back(name);
      shape[axis] = axis == cache.axis            ? length_of(cache)
                    : axis == encoder_axis        ? encoder_length(shape[axis])
                    : name == decoder_.batch_name ? symbols_.batch
                    : hints_.dims.contains(name)  ? hints_.dims.at(name)
                                                  : Dim::unknown();
    }
  }

  Dim length_of(const Decoder::Cache& cache) const {
    if (cache.kind == CacheKind::kGrowing) return symbols_.past;
    const int64_t window = Attributes(graph_.node(cache.update)).integer("local_window_size", 0);
    return cache.wraps && window > 0 ? window : symbols_.capacity;
  }

  // An export may leave the size of a head open, or join the heads to the batch. The present then tells.
  void infer_open_sizes() {
    const auto is_open = [](const Decoder::Cache& cache) {
      return std::ranges::any_of(cache.past.shape, &Dim::is_unknown);
    };
    if (std::ranges::none_of(decoder_.caches, is_open)) return;
    std::map<ValueId, Fact> facts;
    for (const Decoder::Input& input : decoder_.inputs) facts[input.value] = Fact::tensor(input.type, input.shape);
    for (const Decoder::Cache& cache : decoder_.caches)
      facts[cache.past.value] = Fact::tensor(cache.past.type, cache.past.shape);
    const Inference inference = infer(graph_, facts, {.operators = &operators_, .strict = false});
    for (Decoder::Cache& cache : decoder_.caches) {
      Dims& shape = cache.past.shape;
      const Dims present = cache.present != kAbsent ? inference.facts[cache.present].shape.value_or(Dims()) : Dims();
      const bool has_batch = std::ranges::count(shape, symbols_.batch) > 0;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].is_unknown()) continue;
        const Dim told = present.size() == shape.size() ? present[axis] : Dim::unknown();
        const bool is_told = told.substitute([](std::string_view name) {
                                   return name == "batch" ? std::optional<Dim>(1) : std::nullopt;
                                 })
                                 .is_constant();
        require(is_told || (axis <= 1 && !has_batch), "the size '{}' of the cache '{}' is open: give it with --dim",
                (*declared_.symbolic.at(cache.past.value).shape)[axis], cache.past.name);
        shape[axis] = is_told ? told : symbols_.batch;
      }
    }
  }

  const Graph& graph_;
  const DecoderHints& hints_;
  const OperatorTable& operators_;
  const Inputs declared_;
  const StepSymbols symbols_;
  std::string capacity_name_;
  Decoder decoder_;
};

}  // namespace

Shape StepSizes::shape_of(const Dims& shape) const {
  const auto size_named = [&](std::string_view name) -> std::optional<Dim> {
    return name == "batch"      ? batch
           : name == "past"     ? past
           : name == "tokens"   ? tokens
           : name == "capacity" ? capacity
                                : encoder;
  };
  Shape sizes;
  sizes.reserve(shape.size());
  for (const Dim& size : shape) sizes.push_back(*size.substitute(size_named).constant());
  return sizes;
}

int64_t Decoder::Cache::bytes_per_token() const {
  return has_positions() ? filled_bytes({.past = 1, .capacity = 1}) : 0;
}

int64_t Decoder::Cache::filled_bytes(const StepSizes& sizes) const {
  Shape shape = sizes.shape_of(past.shape);
  if (has_positions()) shape[axis] = std::min(shape[axis], sizes.past);
  return byte_size(past.type, checked_product(shape));
}

bool Decoder::has(InputRole role) const { return std::ranges::count(inputs, role, &Input::role) > 0; }

Decoder find_decoder(const Graph& graph, const DecoderHints& hints, const OperatorTable& operators) {
  return DecoderFinder(graph, hints, operators).find();
}

}  // namespace onnxscope
