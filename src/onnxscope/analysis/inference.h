#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/base/warning.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/ops/operator.h"

namespace onnxscope {

using NamedDims = std::map<std::string, Dim, std::less<>>;

struct InferenceOptions {
  const OperatorTable* operators = &OperatorTable::standard();
  // What the names in declared shapes, and the symbols that inference makes, stand for.
  NamedDims names;
  // Whether a node that its inputs contradict is an error. Otherwise its outputs are unknown, for that reason.
  bool strict = true;
  // Those of an inference with numbers, if there was one: branches that it did not take are passed over.
  std::span<const Dim> executions;
  // Where to note the node whose error ends the inference: the innermost one.
  NodeId* objector = nullptr;
  // Whether the ranks and sizes that the model declares fill the gaps that rules leave. Declared types always do.
  bool believes_declared_sizes = true;
};

// Of one execution. Without `why_unknown`, a figure may still be unknown by itself, as the bytes of strings are.
struct NodeCost {
  Dim macs, flops, bytes;
  DataType mac_type = DataType::kUndefined;
  std::shared_ptr<const std::string> why_unknown;
};

// Sums over several runs of a subgraph, for it and all inside it. What never ran is absent.
struct Tally {
  std::map<ScopeId, Dim> runs;
  std::map<NodeId, NodeCost> costs;
};

// A size that only running the model tells.
struct OpenSize {
  NodeId node;
  Dim size;  // its symbol, or the value that it was bound to
  std::string reason;
};

struct Inference {
  std::vector<Fact> facts;            // of each value; in a loop's body, what holds for every iteration
  std::vector<const Operator*> rows;  // of each node; null for an unknown operator
  std::vector<NodeCost> costs;        // of each node
  // How often each scope runs each time that its owner does: unknown for a branch that the data chooses. The nodes of
  // a scope that never runs may have no facts.
  std::vector<Dim> executions;
  std::map<ScopeId, Tally> followed;  // for the bodies whose trips differ, all trips of one execution of the owner
  std::map<std::string, OpenSize, std::less<>> open_sizes;
  std::map<ValueId, Dim> packed_weights;  // their logical elements
  std::map<NodeId, int64_t> attribute_params;
  std::vector<Warning> warnings;
  std::map<NodeId, std::string> contradicted;  // by their inputs, and how, where that was no error
};

// Walks the graph from the facts of its inputs. An initializer that is also an input may be among them.
Inference infer(const Graph& graph, const std::map<ValueId, Fact>& inputs, const InferenceOptions& options = {});

}  // namespace onnxscope
