#pragma once

#include "onnxscope/analysis/inference.h"
#include "onnxscope/checker/problems.h"

// The checks that need each node's types and shapes.
namespace onnxscope {

// What is checked beside the shape rules, which always are.
struct Rigour {
  // A node's form is check_structure's matter too. After that, a malformed node is only passed over.
  enum class Forms { kIgnored, kTold, kToldAlready };

  Forms forms = Forms::kIgnored;
  bool types = false;         // against the schemas' constraints
  bool letter = false;        // see letter.h
  bool declarations = false;  // against what is inferred
};

void check_nodes(const Graph& graph, const Inference& inference, const Rigour& rigour, Problems& problems);

}  // namespace onnxscope
