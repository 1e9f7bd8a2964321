#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxscope/format/messages.h"

namespace onnxscope {

// Each is an output of the first graph, and the input of the second that it feeds.
using Connections = std::vector<std::pair<std::string, std::string>>;

// The names that both graphs have, by sort: "edge", "value_info", "initializer" or "sparse_initializer".
std::vector<std::pair<std::string, std::vector<std::string>>> shared_names(const GraphProto& first,
                                                                           const GraphProto& second,
                                                                           const Connections& connections);

struct Merging {
  Connections connections;  // without the prefixes
  // Those to keep, with their prefixes. By default, all that are not connected. What no output needs is dropped.
  std::optional<std::vector<std::string>> inputs, outputs;
  std::string first_prefix, second_prefix;
};

GraphProto merge_graphs(GraphProto first, GraphProto second, const Merging& how);

// They must agree in their IR version, their opsets and their metadata. The result names no producer.
ModelProto merge_models(ModelProto first, ModelProto second, const Merging& how);

}  // namespace onnxscope
