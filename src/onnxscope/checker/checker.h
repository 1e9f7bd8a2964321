#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/base/warning.h"
#include "onnxscope/checker/nodes.h"
#include "onnxscope/checker/structure.h"

namespace onnxscope {

struct ConformanceOptions {
  StructureOptions structure;
  bool full = true;  // types, declarations and the letter of the standard, beside structure and shapes
};

struct Conformance {
  std::vector<Problem> problems;
  std::vector<Warning> warnings;  // of what could not be checked
};

// All that is wrong with a model. External data is looked for beside `path`, unless that is empty.
Conformance check_model(const ModelProto& model, const Path& path, const ConformanceOptions& options = {});

enum class Strictness {
  kLenient,  // what follows from a contradiction is left unknown
  kShapes,   // it is an error, even with a declared shape
  kTypes,    // and so is a type that an operator does not take
};

// A copy of the model with every shape in it, in terms of its inputs' dimensions.
std::shared_ptr<ModelProto> infer_shapes(const Graph& graph, Strictness strictness,
                                         const OperatorTable& operators = OperatorTable::standard());

// For commands that go on regardless: a warning if a node breaks its schema.
std::optional<Warning> warn_of_invalid_nodes(const Graph& graph, const Inference& inference);

}  // namespace onnxscope
