#pragma once

#include <span>
#include <vector>

#include "onnxscope/engines/onnxruntime/matching/anchors.h"
#include "onnxscope/engines/onnxruntime/matching/name_index.h"

// Where a provider has no kernel for an operator that ONNX defines as a function, onnxruntime puts the function's body
// in its place: dozens of nodes without names, which a trace calls "ReduceMean_11".
//
// The optimised model gives them away, as their tensors are named after the operator. A trace alone has only their
// indices: each body gets a range of those, in the order of the nodes, although its kernels may run far apart. So the
// kernels without a name are sorted by index, and cut into bodies by what each operator's body is known to hold.
namespace onnxscope {

struct BodyPart {
  enum class Place : uint8_t { kOutside, kInner, kLast };

  Place place = Place::kOutside;
  NodeId node = kAbsent;  // the one that was expanded, unless the kernels that read this one will tell
};

// One for each kernel, as are the `seeds`.
std::vector<BodyPart> find_expansions(const Timeline& timeline, const Analysis& analysis, const Anchors& anchors,
                                      std::span<const Seed> seeds);

}  // namespace onnxscope
