#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "onnxscope/checker/problems.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/operator.h"

namespace onnxscope {

using Opsets = std::map<std::string, int64_t, std::less<>>;  // by domain

struct StructureOptions {
  // What a part of a model is checked under. Without opsets, any domain will do, at its newest.
  int64_t ir_version = kIrVersion;
  Opsets opsets;
  // Operators that were added to this table exist, whatever their domain.
  const OperatorTable* operators = &OperatorTable::standard();
  bool refuse_other_domains = false;
  bool match_function_opsets = true;  // a function's operators must be the versions that the model imports
};

// Finds what needs no inference: the order, names and payload sizes, and each node's form. `message` is a model, or a
// graph, function, node, attribute, tensor, sparse tensor or value on its own.
void check_structure(const Message& message, const StructureOptions& options, Problems& problems);

// Of the model and of its functions. check_structure includes this.
void check_opset_numbers(const ModelProto& model, Problems& problems);

}  // namespace onnxscope
