#include "onnxscope/engines/builtin/builtin_generation.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/engines/builtin/attribution.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/runtime/decoder_state.h"

namespace onnxscope {
namespace {

Tensor repeated_along(const Tensor& tensor, int64_t axis, int64_t length) {
  Shape shape = tensor.shape();
  shape[axis] = length;
  Tensor result(tensor.type(), std::move(shape));
  const AxisSplit split(tensor.shape(), axis);
  const Copier copy(tensor, result);
  for (int64_t row = 0; row < split.outer; ++row) {
    for (int64_t at = 0; at < length; at += split.extent) {
      copy((row * length + at) * split.inner, row * split.extent * split.inner,
           std::min(split.extent, length - at) * split.inner);
    }
  }
  return result;
}

// For each sequence, from its last position. A model that gives integers has chosen already.
std::vector<int64_t> likeliest_tokens(const Tensor& logits, int64_t batch, std::optional<int64_t> vocabulary) {
  require(logits.rank() > 0 && logits.size() >= batch, "the logits have the shape {}", text_of(logits.shape()));
  const int64_t each = logits.size() / batch, width = logits.dim(-1),
                choices = std::min(width, vocabulary.value_or(width));
  std::vector<int64_t> tokens;
  for (int64_t end = each; end <= logits.size(); end += each) {
    if (!is_floating(logits.type())) {
      tokens.push_back(logits.int_at(end - 1));
      continue;
    }
    const Bytes last = logits.bytes().slice(byte_size(logits.type(), end - width), byte_size(logits.type(), choices));
    const Tensor row = convert(Tensor(logits.type(), {choices}, last), DataType::kFloat32);
    const auto* scores = row.data<float>();
    tokens.push_back((std::find(scores, scores + choices, simd::extremes(scores, choices).max) - scores) % choices);
  }
  return tokens;
}

class BuiltinGeneration final : public Generation {
 public:
  BuiltinGeneration(const RuntimeSession& session, GenerationSetup setup, std::optional<double> timeout_s)
      : session_(session),
        setup_(std::move(setup)),
        timeout_s_(timeout_s),
        state_(session, setup_.decoder, setup_.sizes.capacity) {}

  void clear() override {
    state_.clear();
    state_.load(setup_.encoder_caches, 0);
  }

  void resize(int64_t length) override {
    NamedValues caches = state_.caches();
    for (const Decoder::Cache& cache : setup_.decoder.caches) {
      Tensor& held = caches.at(cache.past.name).tensor;
      if (cache.kind == CacheKind::kGrowing) held = repeated_along(held, cache.axis, length);
    }
    state_.load(caches, length);
  }

  Steps run(const NamedValues& common, std::span<const NamedValues> steps) override {
    const Decoder::Input& sequence = setup_.decoder.sequence();
    const std::string_view logits = session_.graph().value(setup_.decoder.logits).name;
    Steps result;
    for (NamedValues inputs : steps) {
      const TimeLimit limit(timeout_s_);
      check_interrupt();
      inputs.insert(common.begin(), common.end());
      const int64_t start = now_ns();
      if (!inputs.contains(sequence.name))
        inputs.emplace(sequence.name, Tensor::from_ints(chosen_, setup_.sizes.shape_of(sequence.shape), sequence.type));
      const NamedValues outputs = state_.run(std::move(inputs), recorder_);
      chosen_ = likeliest_tokens(outputs.find(logits)->second.tensor, setup_.sizes.batch, setup_.decoder.vocabulary);
      result.times_us.push_back(microseconds(now_ns() - start));
      result.chosen.push_back(chosen_.front());
    }
    result.copied_cache = state_.copied_bytes() > 0;
    return result;
  }

  TracedRuns trace(FunctionRef<void()> work, const Analysis& analysis) override {
    recorder_ = &recording_.emplace(session_.threads());
    work();
    TracedRuns traced{std::move(*std::exchange(recorder_, nullptr)).finish()};
    traced.attribution = recorded_attribution(traced.recording.timeline, analysis);
    return traced;
  }

 private:
  const RuntimeSession& session_;
  GenerationSetup setup_;
  std::optional<double> timeout_s_;
  DecoderState state_;
  std::vector<int64_t> chosen_;
  std::optional<RunRecorder> recording_;
  RunRecorder* recorder_ = nullptr;  // while tracing
};

}  // namespace

std::unique_ptr<Generation> builtin_generation(const RuntimeSession& session, const GenerationSetup& setup,
                                               std::optional<double> timeout_s) {
  return std::make_unique<BuiltinGeneration>(session, setup, timeout_s);
}

}  // namespace onnxscope
