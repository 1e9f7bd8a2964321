#include "onnxscope/engines/onnxruntime/generation/bound_generation.h"

#include <algorithm>
#include <utility>

#include "onnxscope/engines/driver/values.h"

namespace onnxscope {
namespace {

class BoundGeneration final : public Generation {
 public:
  BoundGeneration(GenerationHost host, const GenerationSetup& setup) : host_(std::move(host)) {
    const Decoder& decoder = setup.decoder;
    copies_cache_ = std::ranges::any_of(
        decoder.caches, [](const Decoder::Cache& cache) { return cache.has_positions() && !cache.is_shareable; });
    host_.driver.call("start_generation", [&](JsonWriter& json) {
      json.key("tokens").object([&] {
        json.member("name", decoder.sequence().name);
        json.member("dtype", name_of(decoder.sequence().type));
        json.member("shape", setup.sizes.shape_of(decoder.sequence().shape));
        json.member("axis", decoder.tokens_axis());
        json.member("batch", setup.sizes.batch);
      });
      json.member("logits", host_.graph.value(decoder.logits).name);
      json.member("vocabulary", decoder.vocabulary);
      json.key("caches").list([&] {
        for (const Decoder::Cache& cache : decoder.caches) json.object([&] { describe(json, cache, setup); });
      });
      send(json.key("given"), setup.encoder_caches, "encoder");
    });
  }

  void clear() override { call("clear"); }

  void resize(int64_t length) override {
    call("resize", [&](JsonWriter& json) { json.member("length", length); });
  }

  Steps run(const NamedValues& common, std::span<const NamedValues> steps) override {
    if (!is_profiling_) host_.open();
    const Driver::Answer answer = call("run", [&](JsonWriter& json) {
      send(json.key("common"), common, "common");
      // Kernels are tied to nodes by their shapes too, so the profiler sees the first step again and again.
      json.member("repeats", is_profiling_);
      json.key("steps").list([&] {
        for (size_t i = 0; i < steps.size(); ++i) send(json, steps[is_profiling_ ? 0 : i], fmt::format("step-{}", i));
      });
    });
    Steps result{.copied_cache = copies_cache_};
    for (const Driver::Answer time : answer_as<simdjson::dom::array>(answer["times"]))
      result.times_us.push_back(microseconds(answer_as<int64_t>(time)));
    for (const Driver::Answer token : answer_as<simdjson::dom::array>(answer["chosen"]))
      result.chosen.push_back(answer_as<int64_t>(token));
    return result;
  }

  TracedRuns trace(FunctionRef<void()> work, const Analysis& analysis) override {
    is_profiling_ = true;
    TracedRuns traced = host_.profile(work, analysis);
    is_profiling_ = false;
    return traced;
  }

 private:
  void describe(JsonWriter& json, const Decoder::Cache& cache, const GenerationSetup& setup) const {
    if (cache.past.type == DataType::kBfloat16 || !(is_integer(cache.past.type) || bit_width(cache.past.type) >= 16))
      unsupported("a cache of {} cannot be bound in onnxruntime: try --estimate", name_of(cache.past.type));
    const bool is_encoders = cache.kind == CacheKind::kEncoder;
    const bool is_made = cache.present != kAbsent && !setup.encoder_caches.contains(cache.past.name);
    StepSizes room = setup.sizes;
    room.past = cache.is_shareable ? room.capacity : 0;
    json.member("past", cache.past.name);
    json.member("present", is_made ? std::optional(host_.graph.value(cache.present).name) : std::nullopt);
    json.member("dtype", name_of(cache.past.type));
    json.member("shape", room.shape_of(cache.past.shape));
    json.member("axis", cache.has_positions() ? std::optional(cache.axis) : std::nullopt);
    json.member("shared", cache.is_shareable);
    json.member("made_once", is_encoders);
  }

  void send(JsonWriter& json, const NamedValues& values, std::string_view label) const {
    host_.driver.with_space([&] { send_values(json, values, host_.driver.folder().path(), label); });
  }

  Driver::Answer call(
      std::string_view action, FunctionRef<void(JsonWriter&)> write_arguments = [](JsonWriter&) {}) {
    return host_.driver.call("generate", [&](JsonWriter& json) {
      json.member("action", action);
      write_arguments(json);
    });
  }

  GenerationHost host_;
  bool copies_cache_ = false, is_profiling_ = false;
};

}  // namespace

std::unique_ptr<Generation> bound_generation(GenerationHost host, const GenerationSetup& setup) {
  return std::make_unique<BoundGeneration>(std::move(host), setup);
}

}  // namespace onnxscope
