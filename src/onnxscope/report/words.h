#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "onnxscope/analysis/decoder/kinds.h"
#include "onnxscope/trace/kernel_kind.h"

namespace onnxscope {

// A report's field that holds one of an enum's values. The library sets and tests it by the enum. It is also the text
// that JSON has for that value, because released programs use these fields as strings, and so that a word from a later
// release survives loading. Without a value it is empty.
template <class Enum>
class Word : public std::string {
 public:
  using std::string::operator=;

  Word() = default;
  Word(Enum value) : std::string(spelling_of(value)) {}
  Word(std::string text) : std::string(std::move(text)) {}
  Word(const char* text) : std::string(text) {}

  friend bool operator==(const Word& word, Enum value) { return std::string_view(word) == spelling_of(value); }
};

enum class KernelRole : uint8_t { kCompute, kLayout, kUnmatched };
enum class MatchBasis : uint8_t { kEngine, kTensor, kName, kIndex, kOrder, kNone };
enum class KernelBound : uint8_t { kCompute, kMemory, kOverhead };
enum class RemovalReason : uint8_t { kFolded, kRemoved, kNotRun, kUnplaced };
enum class ChangeVerdict : uint8_t { kWorse, kBetter, kSame, kNoise, kAdded, kRemoved };
enum class Anomaly : uint8_t { kNan, kInfinity, kFloat16Overflow };
enum class TrialOutcome : uint8_t { kOriginal, kBest, kBeaten, kNoGain, kInexact, kFailed, kUntimed };
enum class SearchEnd : uint8_t { kFinished, kBudget, kInterrupted };
enum class GenerationPhase : uint8_t { kPrefill, kDecode };

std::string_view spelling_of(KernelRole role);
std::string_view spelling_of(MatchBasis basis);
std::string_view spelling_of(KernelBound bound);
std::string_view spelling_of(RemovalReason reason);
std::string_view spelling_of(ChangeVerdict verdict);
std::string_view spelling_of(Anomaly anomaly);
std::string_view spelling_of(TrialOutcome outcome);
std::string_view spelling_of(SearchEnd end);
std::string_view spelling_of(DeviceKind device);
std::string_view spelling_of(Conversion conversion);
std::string_view spelling_of(TimeSource source);
std::string_view spelling_of(GenerationPhase phase);
std::string_view spelling_of(InputRole role);
std::string_view spelling_of(CacheKind kind);
std::string_view spelling_of(StepPart part);

}  // namespace onnxscope
