#pragma once

#include <vector>

#include "onnxscope/format/messages.h"

namespace onnxscope {

enum class TensorScope {
  kInitializers,  // of every graph, subgraphs included
  kAll,           // then also those in attributes, and the parts of sparse tensors
};

std::vector<const TensorProto*> stored_tensors(const ModelProto& model, TensorScope scope = TensorScope::kAll);
std::vector<TensorProto*> stored_tensors(ModelProto& model, TensorScope scope = TensorScope::kAll);

}  // namespace onnxscope
