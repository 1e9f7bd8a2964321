#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/graph/graph.h"

namespace onnxscope {

// What PyTorch's current exporter, or onnxscript's modules, write in a node's metadata.
struct RecordedScopes {
  struct Level {
    size_t end = 0;               // of its path, within `module`
    std::string_view class_name;  // without its package; may be empty
  };

  std::string module;
  std::vector<Level> levels;   // the outermost first
  std::string_view operation;  // PyTorch's, such as "conv2d_7"; may be empty
};

std::optional<RecordedScopes> recorded_scopes(const Node& node);

// Of text such as "['', 'layer1', 'layer1.0']", as far as modules may nest.
std::vector<std::string_view> items_of_python_list(std::string_view list);

}  // namespace onnxscope
