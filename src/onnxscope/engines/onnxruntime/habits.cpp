#include "onnxscope/engines/onnxruntime/habits.h"

#include <algorithm>

#include "onnxscope/engines/engine.h"

namespace onnxscope {
namespace {

bool offer_option(SessionSettings& settings, const char* key, const char* value) {
  return settings.onnxruntime.session_options.try_emplace(key, value).second;
}

bool offer_level(SessionSettings& settings, const char* level) {
  if (!settings.onnxruntime.opt_level.empty()) return false;
  settings.onnxruntime.opt_level = level;
  return true;
}

using enum Tweak::Worth;

constexpr Tweak kTweaks[] = {
    {"dequantize-once", "dequantises the weights once, and computes in float", kWhereQuantized, "weights-dequantized",
     [](SessionSettings& settings) { return offer_option(settings, "session.disable_quant_qdq", "1"); }},
    {"denormals-as-zero", "has the processor take denormal numbers for zero", kAlways, "denormal-weights",
     [](SessionSettings& settings) { return offer_option(settings, "session.set_denormal_as_zero", "1"); }},
    {"opt-level=extended", "keeps tensors in the model's own layout", kOnceFound, "layout-overhead",
     [](SessionSettings& settings) { return offer_level(settings, "extended"); }},
    {"dynamic-blocks", "hands work to the threads in smaller pieces", kWithThreads, "uneven-threads",
     [](SessionSettings& settings) { return offer_option(settings, "session.dynamic_block_base", "4"); }},
    {"no-spinning", "lets waiting threads sleep", kWithThreads, "too-many-threads",
     [](SessionSettings& settings) { return offer_option(settings, "session.intra_op.allow_spinning", "0"); }},
};

bool was_told_not_to_fuse_qdq(const Report::Engine& engine) {
  return std::ranges::any_of(engine.options, [](const Report::Property& option) {
    return (option.key == "opt_level" && (option.value == "disable" || option.value == "basic")) ||
           (option.key == "session.disable_quant_qdq" && option.value == "1");
  });
}

// This optimiser gives the float weights of a Conv or Gemm between two quantisers 8 bits and a single scale.
void keep_from_quantizing(SessionSettings& settings) {
  std::string& disabled = settings.onnxruntime.session_options["optimization.disable_specified_optimizers"];
  disabled.append(disabled.empty() ? "" : ";").append("WeightBiasQuantization");
}

}  // namespace

EngineHabits onnxruntime_habits() {
  return {.leaves_listed_initializers_open = true,
          .runs_onnxruntimes_operators = true,
          .computes_qdq_in_integers = true,
          .wants_unsigned_activations = true,
          .was_told_not_to_fuse_qdq = was_told_not_to_fuse_qdq,
          .keep_from_optimizing = [](SessionSettings& settings) { settings.onnxruntime.opt_level = "disable"; },
          .keep_from_quantizing = keep_from_quantizing,
          .against_reorders =
              "onnxruntime leaves its blocked layout around each operator that lacks it. Replace the "
              "operators between these reorders, or try another engine",
          .to_fuse = "fuse it with `python -m onnxruntime.transformers.optimizer`",
          .to_dequantize_once =
              "have them dequantised once, at the price of memory: --session-option session.disable_quant_qdq=1",
          .tweaks = kTweaks};
}

}  // namespace onnxscope
