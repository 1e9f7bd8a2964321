#pragma once

#include <memory>
#include <optional>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/analysis/decoder/signature.h"

// One step of a decoder: what it is fed, and what follows from that.
namespace onnxscope {

// Whether the input's contents follow from a step's sizes, as a mask's and the positions do.
inline bool follows_from_sizes(InputRole role) { return role >= InputRole::kMask && role != InputRole::kOther; }

// Those contents, for sequences without padding.
Tensor contents_at(const Decoder::Input& input, const StepSizes& sizes);

// Of every input. Only the choice of a branch has contents.
std::map<ValueId, Fact> step_facts(const Decoder& decoder, const StepSizes& sizes);

// Throws where the model contradicts those sizes.
Analysis analyze_step(std::shared_ptr<const Graph> graph, const Decoder& decoder, const StepSizes& sizes,
                      const OperatorTable& operators);

// How many positions the model has room for, in its tables and buffers. Nothing where it takes `wanted` or more.
std::optional<int64_t> most_positions(const std::shared_ptr<const Graph>& graph, const Decoder& decoder,
                                      StepSizes sizes, int64_t wanted, const OperatorTable& operators);

}  // namespace onnxscope
