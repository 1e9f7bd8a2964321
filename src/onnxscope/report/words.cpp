#include "onnxscope/report/words.h"

#include <initializer_list>

namespace onnxscope {
namespace {

template <class Enum>
std::string_view word_at(Enum value, std::initializer_list<std::string_view> words) {
  return words.begin()[static_cast<int>(value)];
}

}  // namespace

std::string_view spelling_of(KernelRole role) { return word_at(role, {"compute", "layout", "unmatched"}); }

std::string_view spelling_of(MatchBasis basis) {
  return word_at(basis, {"engine", "tensor", "name", "index", "order", "none"});
}

std::string_view spelling_of(KernelBound bound) { return word_at(bound, {"compute", "memory", "overhead"}); }

std::string_view spelling_of(RemovalReason reason) {
  return word_at(reason, {"folded", "removed", "not-run", "unplaced"});
}

std::string_view spelling_of(ChangeVerdict verdict) {
  return word_at(verdict, {"worse", "better", "same", "noise", "added", "removed"});
}

std::string_view spelling_of(Anomaly anomaly) { return word_at(anomaly, {"nan", "infinity", "float16-overflow"}); }

std::string_view spelling_of(TrialOutcome outcome) {
  return word_at(outcome, {"original", "best", "beaten", "no-gain", "inexact", "failed", "untimed"});
}

std::string_view spelling_of(SearchEnd end) { return word_at(end, {"finished", "budget", "interrupted"}); }

std::string_view spelling_of(DeviceKind device) { return word_at(device, {"cpu", "gpu"}); }

std::string_view spelling_of(Conversion conversion) {
  return word_at(conversion, {"", "reorder", "transfer", "precision"});
}

std::string_view spelling_of(TimeSource source) { return word_at(source, {"host", "device", "launch"}); }

std::string_view spelling_of(GenerationPhase phase) { return word_at(phase, {"prefill", "decode"}); }

std::string_view spelling_of(InputRole role) {
  return word_at(role, {"tokens", "embeddings", "mask", "positions", "past-length", "total-length", "last-position",
                        "uses-cache", "other"});
}

std::string_view spelling_of(CacheKind kind) { return word_at(kind, {"growing", "buffer", "recurrent", "encoder"}); }

std::string_view spelling_of(StepPart part) { return word_at(part, {"attention", "weights", "cache-copy", "other"}); }

}  // namespace onnxscope
