#pragma once

#include <cstdint>

// The words for a decoder's parts, which reports use too.
namespace onnxscope {

// What an input that is no cache is for.
enum class InputRole : uint8_t {
  kTokens,
  kEmbeddings,
  kMask,
  kPositions,
  kPastLength,    // how many positions the cache holds before the step
  kTotalLength,   // and after it
  kLastPosition,  // that, less one
  kUsesCache,     // chooses between a branch for the prompt and one for later steps
  kOther,
};

enum class CacheKind : uint8_t {
  kGrowing,    // keys or values, which each step makes longer
  kBuffer,     // the same in a tensor of one size, into which each step writes
  kRecurrent,  // a state of one size, which each step replaces
  kEncoder,    // the keys or values of cross-attention, which stay as they are
};

// What a step spends its time on.
enum class StepPart : uint8_t { kAttention, kWeights, kCacheCopy, kOther };

}  // namespace onnxscope
