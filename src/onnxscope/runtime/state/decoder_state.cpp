#include "onnxscope/runtime/decoder_state.h"

#include <algorithm>
#include <utility>

#include "onnxscope/analysis/decoder/steps.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/parallel/parallel_for.h"
#include "onnxscope/runtime/executor.h"
#include "onnxscope/runtime/feeding.h"
#include "onnxscope/runtime/recorder.h"
#include "onnxscope/runtime/state/held_cache.h"

namespace onnxscope {
namespace {

const OperatorTable& operators_in(const RuntimeSessionOptions& options) {
  return options.operators != nullptr ? *options.operators : OperatorTable::standard();
}

bool has_same_contents(const Fact& a, const Fact& b) {
  return a.constant && b.constant && a.constant->size() <= 64 && a.constant->type() != DataType::kString &&
         a.constant->bytes().text() == b.constant->bytes().text();
}

// Two steps at different lengths are inferred, and compared. A mistake here costs only time, since a plan still checks
// all that it relies on.
std::vector<Drift> find_drifts(const Graph& graph, const Decoder& decoder, const OperatorTable& operators) {
  const auto infer_after = [&](int64_t past) {
    const StepSizes sizes{.batch = decoder.fixed_batch().value_or(1), .past = past, .capacity = 8, .encoder = 7};
    return infer(graph, step_facts(decoder, sizes), {.operators = &operators, .strict = false});
  };
  const Inference shorter = infer_after(2), longer = infer_after(4);
  std::vector<Drift> drifts(graph.values().size());
  for (ValueId id = 0; id < std::ssize(drifts); ++id) {
    const Value& value = graph.value(id);
    if (shorter.executions[value.scope] == 0 || value.is_initializer()) continue;
    const std::optional<Shape> shape = fixed_shape(shorter.facts[id]);
    if (!shape || shape != fixed_shape(longer.facts[id])) {
      drifts[id] = Drift::kShape;
    } else if (has_same_contents(shorter.facts[id], longer.facts[id])) {
      drifts[id] = Drift::kNone;
    }
  }
  return drifts;
}

}  // namespace

class DecoderState::Parts {
 public:
  Parts(std::shared_ptr<const Program> program, RuntimeSessionOptions options, Decoder decoder, int64_t room)
      : capacity(room),
        program_(std::move(program)),
        options_(std::move(options)),
        decoder_(std::move(decoder)),
        drifts_(find_drifts(*program_->graph, decoder_, operators_in(options_))) {
    require(capacity >= 1, "a capacity must be at least 1, not {}", capacity);
    for (const Decoder::Cache& cache : decoder_.caches) held.emplace_back(cache);
  }

  NamedValues run(NamedValues inputs, RunRecorder* recorder) {
    const ThreadLimit limit(options_.parameters.threads);
    const StepSizes sizes = sizes_of(inputs);
    if (recorder != nullptr) recorder->begin_run(*program_->graph);
    // After an exception, an executor is of no further use.
    std::unique_ptr<Executor> executor =
        executor_ ? std::move(executor_) : std::make_unique<Executor>(*program_, drifts_);
    const Executor::Tally before = executor->tally();
    complete(inputs, sizes);
    feed_inputs(*executor, std::exchange(inputs, {}));
    std::vector<Datum> outputs(program_->graph->main().outputs.size());
    const bool records_regions = recorder != nullptr && recorder->collector() != nullptr;
    executor->run(outputs, records_regions ? recorder->collector() : options_.parallel_region_collector.get(),
                  recorder);
    last = {executor->tally().plans - before.plans, executor->tally().copied_bytes - before.copied_bytes};
    executor_ = std::move(executor);
    NamedValues results = take_outputs(outputs);
    length = sizes.total();
    batch_ = sizes.batch;
    if (recorder != nullptr) recorder->end_run();
    return results;
  }

  void load(const NamedValues& caches, int64_t positions) {
    require(positions >= 0, "a length cannot be {}", positions);
    const auto name_of_cache = [](const HeldCache& cache) { return cache.description().past.name; };
    for (const auto& [name, datum] : caches) {
      const auto found = std::ranges::find(held, name, name_of_cache);
      require(found != held.end(), "the model has no cache '{}'", name);
      check_input(*program_, found->description().past.value, datum);
    }
    for (HeldCache& cache : held) {
      const auto given = caches.find(name_of_cache(cache));
      const Decoder::Cache& described = cache.description();
      if (described.kind != CacheKind::kGrowing || (given == caches.end() && cache.is_empty() && positions == 0))
        continue;
      const Shape& shape = given != caches.end() ? given->second.tensor.shape() : cache.shape();
      const int64_t has = shape.empty() ? 0 : shape[described.axis];
      require(has == positions, "the cache '{}' holds {} positions, not {}", described.past.name, has, positions);
    }
    for (const auto& [name, datum] : caches) std::ranges::find(held, name, name_of_cache)->set(datum.tensor);
    length = positions;
    batch_.reset();
  }

  std::vector<HeldCache> held;
  int64_t length = 0, capacity;
  Executor::Tally last;

 private:
  StepSizes sizes_of(const NamedValues& inputs) {
    const Decoder::Input& sequence = decoder_.sequence();
    const auto given = inputs.find(sequence.name);
    require(given != inputs.end(), "the input '{}' is missing", sequence.name);
    check_input(*program_, sequence.value, given->second);
    const Tensor& tokens = given->second.tensor;
    StepSizes sizes{decoder_.fixed_batch().value_or(tokens.dim(0)), length, tokens.dim(decoder_.tokens_axis()),
                    capacity};
    require(sizes.batch > 0 && sizes.tokens > 0, "the input '{}' is empty", sequence.name);
    require(length == 0 || batch_.value_or(sizes.batch) == sizes.batch,
            "the caches hold {} sequences, and '{}' has {}: clear the state first", batch_.value_or(0), sequence.name,
            sizes.batch);
    if (length == 0 && batch_.value_or(sizes.batch) != sizes.batch) std::ranges::for_each(held, &HeldCache::clear);
    const auto is_buffer = [](const Decoder::Cache& cache) { return cache.kind == CacheKind::kBuffer; };
    if (sizes.total() > capacity && std::ranges::none_of(decoder_.caches, is_buffer))
      sizes.capacity = capacity = std::max(checked_mul(capacity, 2), sizes.total());
    return sizes;
  }

  void complete(NamedValues& inputs, const StepSizes& sizes) {
    for (const Decoder::Input& input : decoder_.inputs) {
      if (follows_from_sizes(input.role) && !inputs.contains(input.name))
        inputs.emplace(input.name, contents_at(input, sizes));
    }
    for (HeldCache& cache : held) {
      const Decoder::Cache& described = cache.description();
      const std::string& name = described.past.name;
      require(!inputs.contains(name), "'{}' is a cache, which the state holds: load it there", name);
      require(described.kind != CacheKind::kEncoder || !cache.is_empty() || decoder_.has(InputRole::kUsesCache),
              "the encoder's cache '{}' is missing: load it into the state", name);
      inputs.emplace(name, cache.past_for(sizes));
    }
  }

  NamedValues take_outputs(std::vector<Datum>& outputs) {
    const Graph& graph = *program_->graph;
    const std::vector<ValueId>& ids = graph.main().outputs;
    NamedValues results;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (std::ranges::count(decoder_.caches, ids[i], &Decoder::Cache::present) > 0) continue;
      const Tensor& tensor = outputs[i].tensor;
      const CacheView* view = CacheView::in(tensor);
      results.emplace(graph.value(ids[i]).name, view != nullptr ? view->dense(tensor.type()).clone() : outputs[i]);
    }
    // An encoder's cache is made once, by the branch for the prompt. Later steps leave placeholders in its output.
    const bool makes_encoders = length == 0 && decoder_.has(InputRole::kUsesCache);
    for (HeldCache& cache : held) {
      const Decoder::Cache& described = cache.description();
      if (described.present == kAbsent || (described.kind == CacheKind::kEncoder && !makes_encoders)) continue;
      last.copied_bytes += cache.take_present(outputs[std::ranges::find(ids, described.present) - ids.begin()].tensor);
    }
    return results;
  }

  std::shared_ptr<const Program> program_;
  RuntimeSessionOptions options_;
  Decoder decoder_;
  std::vector<Drift> drifts_;
  std::unique_ptr<Executor> executor_;
  std::optional<int64_t> batch_;  // of the last step
};

DecoderState::DecoderState(const RuntimeSession& session, int64_t capacity)
    : DecoderState(session, find_decoder(session.graph(), {}, operators_in(session.options_)), capacity) {}

DecoderState::DecoderState(const RuntimeSession& session, const Decoder& decoder, int64_t capacity)
    : parts_(std::make_unique<Parts>(session.program_, session.options_, decoder, capacity)) {}

DecoderState::~DecoderState() = default;
DecoderState::DecoderState(DecoderState&&) noexcept = default;
DecoderState& DecoderState::operator=(DecoderState&&) noexcept = default;

NamedValues DecoderState::run(NamedValues inputs, RunRecorder* recorder) {
  return parts_->run(std::move(inputs), recorder);
}

void DecoderState::clear() {
  std::ranges::for_each(parts_->held, &HeldCache::clear);
  parts_->length = 0;
}

NamedValues DecoderState::caches() const {
  NamedValues copies;
  for (const HeldCache& cache : parts_->held) {
    if (!cache.is_empty()) copies.emplace(cache.description().past.name, cache.copy());
  }
  return copies;
}

void DecoderState::load(const NamedValues& caches, int64_t length) { parts_->load(caches, length); }

int64_t DecoderState::length() const { return parts_->length; }

int64_t DecoderState::capacity() const { return parts_->capacity; }

int64_t DecoderState::bytes() const {
  int64_t bytes = 0;
  for (const HeldCache& cache : parts_->held) bytes += cache.bytes();
  return bytes;
}

int64_t DecoderState::new_plans() const { return parts_->last.plans; }

int64_t DecoderState::copied_bytes() const { return parts_->last.copied_bytes; }

}  // namespace onnxscope
