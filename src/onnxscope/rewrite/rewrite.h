#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/warning.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// The steps come in this order: inlining, fixing sizes, cutting, exposing, and then the passes.
struct RewriteOptions {
  std::optional<std::vector<std::string>> passes;  // by default those of pass_names; an empty list runs none
  std::vector<std::string> skip;

  std::map<std::string, int64_t> dims;  // sizes to fix; all others stay open
  std::map<std::string, Shape> shapes;

  // The part between these tensors of the main graph. Without `outputs` the model keeps its own, and it always keeps
  // those of its own inputs that the part still needs.
  std::vector<std::string> inputs, outputs;
  std::vector<std::string> expose;  // tensors to add to the outputs

  bool inline_functions = false;                                       // all of them
  std::vector<std::pair<std::string, std::string>> inlined_functions;  // or these, by domain and name
};

// In the metadata of a new or changed node, from IR version 10 on: the sources below, as a JSON list.
inline constexpr std::string_view kOriginsKey = "onnxscope.origins";

struct Rewritten {
  struct PassCount {
    std::string pass;
    int64_t count = 0;
  };

  // A node that is new or changed, and those of the original whose work it does. A node goes by its name, or else by
  // that of its first output.
  struct NodeOrigins {
    std::string node;
    std::vector<std::string> sources;
  };

  std::shared_ptr<ModelProto> model;  // it shares the original's weights
  std::vector<PassCount> counts;      // of the steps and passes that changed something
  std::vector<NodeOrigins> origins;
  std::vector<Warning> warnings;
};

// A tensor that keeps its name keeps its value, and no name is used again for another. Rewriting the result changes
// nothing more. Throws for a name that the model or the list of passes lacks, and for sizes at which it cannot run.
Rewritten rewrite(std::shared_ptr<const ModelProto> model, const RewriteOptions& options = {});

// Of the passes that run by default, in their order.
std::vector<std::string> pass_names();

// These two run no pass.
std::shared_ptr<ModelProto> cut_model(std::shared_ptr<const ModelProto> model, std::vector<std::string> inputs,
                                      std::vector<std::string> outputs);
std::shared_ptr<ModelProto> expose_tensors(std::shared_ptr<const ModelProto> model, std::vector<std::string> names);

}  // namespace onnxscope
