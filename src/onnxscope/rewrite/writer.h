#pragma once

#include <vector>

#include "onnxscope/rewrite/editor.h"
#include "onnxscope/rewrite/rewrite.h"

namespace onnxscope {

struct WrittenModel {
  std::shared_ptr<ModelProto> model;
  std::vector<const GraphProto*> graphs;  // by scope; null for one that has gone
  std::vector<Rewritten::NodeOrigins> origins;
};

enum class Detail {
  kForInference,  // without the metadata and documentation of nodes, and with declarations as they were
  kWhole,
};

// The editor's present state, as a model that shares only the payloads of tensors with the original.
WrittenModel write_model(Editor& editor, Detail detail);

}  // namespace onnxscope
