#pragma once

#include <vector>

#include "onnxscope/engines/attribution.h"
#include "onnxscope/engines/openvino/compiled_model.h"

// Ties OpenVINO's steps to the model's nodes. A step *works on* the nodes that its origins were imported from, which
// their tensors' names tell. A node whose result no step names is *lost*: a fusion keeps only its last operation's
// mark, and some expansions keep none. Lost nodes are found by walking the model backward from named ones, in three
// passes:
//
//  1. A step that multiplies matrices, but names no node that does, takes the nearest lost one.
//  2. A step without any mark works on the nearest lost node before the step that reads its result.
//  3. Every step, in the order of execution, takes the lost nodes that its own still need.
//
// Several steps may then work on one node, and the largest *owns* it. Those that share a node's MACs, as the two
// directions of an LSTM do, become one kernel: neither has a true rate by itself.
namespace onnxscope {

struct MatchedKernel {
  std::vector<int> steps;  // ascending
  KernelMatch match;
};

// Every step that runs is in one kernel. They are in the order of their first steps.
std::vector<MatchedKernel> match_steps(const CompiledModel& model, const Analysis& analysis);

}  // namespace onnxscope
