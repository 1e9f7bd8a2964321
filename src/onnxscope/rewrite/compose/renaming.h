#pragma once

#include <map>
#include <string>
#include <string_view>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

using NewNames = std::map<std::string, std::string>;

// Visits the graph, and then those in its nodes' attributes, at any depth.
void for_each_graph_in(GraphProto& graph, FunctionRef<void(GraphProto&)> use);

// Wherever those values are defined, read or described, subgraphs included.
void rename_values(GraphProto& graph, const NewNames& names);

// Which names get the prefix. Edges are the nodes' outputs that are not the graph's.
struct Prefixing {
  std::string prefix;
  bool nodes = true, edges = true, inputs = true, outputs = true, initializers = true, value_infos = true;
  bool functions = true;
};

// `names` may hold further renamings, and gains those that were made.
void add_prefix(GraphProto& graph, const Prefixing& which, NewNames& names);
void add_prefix(ModelProto& model, const Prefixing& which);

}  // namespace onnxscope
