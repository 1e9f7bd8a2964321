// Uses the names that came with `llm`. Like first_release.cpp, it must never change.

#include <onnxscope/onnxscope.h>

using namespace onnxscope;

int main() {
  // The likeliest token is the one that has been seen most often.
  const auto model = std::make_shared<ModelProto>();
  parse_text(R"(<ir_version: 10, opset_import: ["" : 21]>
                g (int64[1, n] ids, float[1, past, 2] before) => (float[1, 2] logits, float[1, total, 2] after)
                  <float[2, 2] words = {1, 0, 0, 1}, int64[1] axis = {1}> {
                  fresh = Gather(words, ids)
                  after = Concat<axis = 1>(before, fresh)
                  logits = ReduceSum<keepdims = 0>(after, axis)
                })",
             *model);
  const Tensor prompt = Tensor::from_ints(std::vector<int64_t>{1, 0, 1}, {1, 3});

  const RuntimeSession session(model);
  DecoderState state(session, 4), other(session);
  state.run({{"ids", prompt}});
  other.load(state.caches(), state.length());
  state.clear();
  const NamedValues outputs = other.run({{"ids", prompt}});
  const bool remembers = outputs.at("logits").tensor.to_doubles() == std::vector{2.0, 4.0} && other.length() == 6 &&
                         state.capacity() == 4 && state.bytes() == 32 && other.new_plans() > 0 &&
                         other.copied_bytes() > 0;

  const Report::Machine machine{.peaks = {{.dtype = "float32", .gflops = 1000}},
                                .bandwidths = {{.level = "memory", .gbps = 1000}}};
  const LlmOptions options{
      .inputs = {.values = {{"ids", prompt}}}, .contexts = {3}, .tokens = 2, .machine = machine, .engine = "builtin"};
  const Report report = llm(std::make_shared<const Graph>(model), {}, options);
  const Report::Generation& step = report.generation.at(1);
  const bool generates = step.phase == GenerationPhase::kDecode && step.generated_ids == std::vector<int64_t>{1, 1} &&
                         report.decoder->caches.at(0).kind == CacheKind::kGrowing &&
                         report.decoder->inputs.at(0).role == InputRole::kTokens &&
                         step.kernels.at(0).part != StepPart::kAttention;
  return remembers && generates && decoder_file("absent.onnx") == "absent.onnx" ? 0 : 1;
}
