#pragma once

#include <cstdint>

// Each is set well above what real files need. docs/commands.md lists them.
namespace onnxscope::limits {

inline constexpr int kMessageDepth = 200;
inline constexpr int64_t kMessages = 32'000'000;
inline constexpr int64_t kStreamBytes = (int64_t{2} << 30) - 1;

inline constexpr int kGraphDepth = 100;  // subgraphs and function calls, together
inline constexpr int64_t kInlinedNodes = 1'000'000;
inline constexpr int64_t kInlinedBytes = int64_t{256} << 20;  // of names and attributes

inline constexpr int64_t kRank = 64;
inline constexpr int64_t kFoldedElements = 4096;  // past these two, a value is folded only if a shape needs it
inline constexpr int64_t kFoldedInputElements = 65536;
inline constexpr int64_t kFoldedBytes = int64_t{256} << 20;
inline constexpr int64_t kFoldingWork = int64_t{1} << 28;  // FLOPs, and elements read and written
inline constexpr int kLoopRounds = 8;                      // over a body, until the shapes that it carries settle
inline constexpr int64_t kFollowedIterations = 1024;
inline constexpr int64_t kRepeatedInferences = 2'000'000;  // of nodes in bodies
inline constexpr int64_t kExpressionTerms = 256;
inline constexpr int64_t kExpressionCharacters = 16384;

// Of one search for sizes that suit a model.
inline constexpr int64_t kSearchSteps = 3'000'000;  // each about the time that one node's inference takes
inline constexpr int64_t kSearchInferences = 32;    // of the whole model, on top of those steps
inline constexpr int64_t kSolvedSize = 1 << 24;

inline constexpr int64_t kDecompressedBytes = int64_t{8} << 30;
inline constexpr int64_t kCompressionRatio = 300;  // a real trace packs 25 to 1, and a bomb 1,000
inline constexpr int64_t kHarmlessDecompressedBytes = int64_t{256} << 20;
inline constexpr int64_t kTraceEventBytes = int64_t{16} << 20;
inline constexpr int64_t kDamagedTraceEvents = 100;
inline constexpr int64_t kEventTableCells = 250'000'000;
inline constexpr int64_t kKernelSamples = 100'000'000;

inline constexpr int64_t kTensorBytes = int64_t{64} << 30;
inline constexpr int64_t kSessionConstantBytes = int64_t{640} << 20;   // enough for VGG-19's weights as ConstantOfShape
inline constexpr int64_t kSessionConstantGrowth = 32;                  // more bytes, for each one that the file stores
inline constexpr int64_t kSpeculativeFoldingSteps = int64_t{1} << 28;  // for a constant that a run may never need

}  // namespace onnxscope::limits
