#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxscope {

struct AttributeProto;
struct GraphProto;
struct ModelProto;
struct NodeProto;
struct SparseTensorProto;
struct TensorProto;
struct TypeProto;

using NodeId = int32_t;
using ValueId = int32_t;
using ScopeId = int32_t;

inline constexpr int32_t kAbsent = -1;  // an omitted input or output; no producer; no owner
inline constexpr ScopeId kMainScope = 0;

// That of a node whose domain the model does not import. It compares as the newest, so code that tells an operator's
// versions apart looks first at the node's form: is the attribute there, or the input?
inline constexpr int kUnstatedOpset = INT32_MAX;

struct Attribute {
  std::string_view name;
  const AttributeProto* proto = nullptr;  // inside an inlined function, the caller's
  ScopeId subgraph = kAbsent;
};

struct Node {
  NodeId id = kAbsent;
  ScopeId scope = kMainScope;
  std::string_view name;  // may be empty, or another's too; inside a function, "CALL/NAME"
  std::string_view op_type;
  std::string_view domain;  // empty for ai.onnx
  int opset = kUnstatedOpset;
  std::vector<ValueId> inputs, outputs;
  std::vector<ValueId> captured;  // the values from outside that its subgraphs read, at any depth
  std::vector<Attribute> attributes;
  const NodeProto* proto = nullptr;
  std::string_view function;  // the innermost local function that it was inlined from

  bool is(std::string_view standard_op_type) const { return op_type == standard_op_type && domain.empty(); }
  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != kAbsent; }
  bool has_output(size_t index) const { return index < outputs.size() && outputs[index] != kAbsent; }
  // kAbsent where it has no such graph attribute.
  ScopeId subgraph(std::string_view attribute) const;
};

// "node 'conv1' (Conv)", or "node 7 (Conv)" where it has no name.
std::string describe(const Node& node);

struct Value {
  std::string_view name;
  ScopeId scope = kMainScope;
  NodeId producer = kAbsent;
  const TypeProto* declared = nullptr;
  const TensorProto* initializer = nullptr;
  const SparseTensorProto* sparse_initializer = nullptr;
  bool is_output = false;  // of its own scope or of one inside it

  bool is_initializer() const { return initializer != nullptr || sparse_initializer != nullptr; }
};

// The main graph, or a subgraph.
struct Scope {
  NodeId owner = kAbsent;
  std::vector<ValueId> inputs;     // those that must be given
  std::vector<ValueId> defaulted;  // initializers that are listed as inputs too
  std::vector<ValueId> initializers;
  std::vector<ValueId> outputs;  // a subgraph's may be values from outside it
  std::vector<NodeId> nodes;     // in an order in which they can run: the file's, where that is one
  const GraphProto* proto = nullptr;
};

// A model with its names resolved and its local functions inlined. The main graph's nodes are numbered first, in the
// file's order, then each subgraph's. It refers to the model, which must not change.
class Graph {
 public:
  // Throws for a cycle, a dangling input, a value that is defined twice, and past the limits.
  explicit Graph(std::shared_ptr<const ModelProto> model);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  const ModelProto& model() const { return *model_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& values() const { return values_; }
  const std::vector<Scope>& scopes() const { return scopes_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  const Value& value(ValueId id) const { return values_[id]; }
  const Scope& scope(ScopeId id) const { return scopes_[id]; }
  const Scope& main() const { return scopes_[kMainScope]; }

  // The nodes that take the value as an input or capture it, once for each use.
  std::span<const NodeId> consumers(ValueId id) const {
    return std::span(consumers_).subspan(first_consumer_[id], first_consumer_[id + 1] - first_consumer_[id]);
  }

 private:
  friend class GraphBuilder;

  void index_consumers();
  void sort_nodes(Scope& scope, std::vector<uint8_t>& visits) const;

  std::shared_ptr<const ModelProto> model_;
  std::vector<Node> nodes_;
  std::vector<Value> values_;
  std::vector<Scope> scopes_;
  std::vector<NodeId> consumers_;
  std::vector<int32_t> first_consumer_;
  std::deque<std::string> made_names_;
};

// What tables and timelines call a node: its name, or else its first output's, or else "Conv#7".
std::string label_of(std::string_view name, std::string_view first_output, std::string_view op_type, int64_t id);
std::string label_of(const Graph& graph, const Node& node);

}  // namespace onnxscope
