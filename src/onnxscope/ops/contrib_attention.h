#pragma once

#include <array>
#include <cstdint>

#include "onnxscope/ops/context.h"

// The attention operators of com.microsoft.
namespace onnxscope {

// Where Attention and its kin take their inputs. They project the input to queries, keys and values themselves.
struct ProjectedAttentionInputs {
  static constexpr int kWeights = 1;
  static constexpr int kBias = 2;
  static constexpr int kNone = INT32_MAX;

  int mask, past, score_bias;
};

inline constexpr ProjectedAttentionInputs kAttentionInputs{.mask = 3, .past = 4, .score_bias = 5};
inline constexpr ProjectedAttentionInputs kQAttentionInputs{5, 8, ProjectedAttentionInputs::kNone};

// The columns of the weights that make queries, keys and values.
std::array<Dim, 3> projected_widths(const Attributes& attributes, const Dim& columns);

struct MultiHeadInputs {
  int bias, mask, score_bias, past_key, past_length;
};

inline constexpr MultiHeadInputs kMultiHeadInputs{
    .bias = 3, .mask = 4, .score_bias = 5, .past_key = 6, .past_length = 8};

struct GroupQueryInputs {
  static constexpr int kPastKey = 3;
  static constexpr int kLastPositions = 5;
  static constexpr int kTotalLength = 6;
  static constexpr int kCos = 7;
  static constexpr int kSin = 8;
  static constexpr int kPositions = 9;
  static constexpr int kScoreBias = 10;
  static constexpr int kHeadSink = 11;
  static constexpr int kQueryLengths = 16;
};

}  // namespace onnxscope
