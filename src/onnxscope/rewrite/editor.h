#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/operator.h"
#include "onnxscope/rewrite/patterns/view.h"

// A model while it is being rewritten. It refers to the original's messages, which never change, and writer.h makes a
// new model from it.
//
// Every edit keeps three things true. A value's contents never change, so what is known of it holds across edits, and
// its name can be trusted. Each scope's nodes stay in an order in which they can run. And whatever an edit leaves
// unread goes with it. An edit takes time in proportion to what it touches, never to the size of the model.
namespace onnxscope {

struct EditedNode : Node {
  const Operator* row = nullptr;  // null for an unknown operator, and for a call of a local function
  bool is_call = false;
  bool is_plain = false;  // a standard operator with the inputs that it needs, of opset 7 or later: see producer()
  bool removed = false;
  bool moved = false;           // into a scope in which its name may be taken
  std::vector<NodeId> origins;  // in the original; empty unless it is new or changed

  std::vector<int32_t> places;  // of each input, among the reads of that value
  std::list<NodeId>::iterator position;
};

struct EditedValue : Value {
  struct Read {
    NodeId node;
    int32_t input;
  };

  std::vector<Read> reads;  // by nodes of any scope
  int32_t listings = 0;     // as an output of a graph, or in an annotation: it must then stay, and under this name
  bool is_input = false;    // with an initializer, that is only a default
  bool is_pinned = false;   // an input that was asked for by name, and stays one
  const ValueInfoProto* info = nullptr;
  Fact fact;  // what holds in every run
  std::shared_ptr<const TensorProto> made;
};

// An input or an output of a graph.
struct Port {
  ValueId value;
  const ValueInfoProto* info;
};

struct EditedScope {
  NodeId owner = kAbsent;
  const GraphProto* proto = nullptr;
  std::vector<Port> inputs, outputs;
  std::vector<ValueId> initializers;  // with those that have since gone
  std::list<NodeId> nodes;            // likewise
};

class Editor final : public GraphView {
 public:
  // Calls of the functions that `inlines` picks are replaced by their bodies.
  Editor(std::shared_ptr<const ModelProto> model, FunctionRef<bool(const FunctionProto&)> inlines);

  const std::shared_ptr<const ModelProto>& original() const { return model_; }
  const Graph& original_graph() const { return *graph_; }
  int64_t edits() const { return edits_; }
  int64_t removals() const { return removals_; }  // of nodes and initializers

  const EditedNode& node(NodeId id) const { return nodes_[id]; }
  const EditedValue& value(ValueId id) const { return values_[id]; }
  const EditedScope& scope(ScopeId id) const { return scopes_[id]; }
  ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  ScopeId scope_count() const { return static_cast<ScopeId>(scopes_.size()); }
  const std::vector<const FunctionProto*>& functions() const { return functions_; }

  const Fact& fact(ValueId value) const override { return values_[value].fact; }
  const Tensor* constant(ValueId id) const override;  // a view, where the file allows it
  // These two show plain nodes only. Before opset 7, broadcasting was not NumPy's.
  const Node* producer(ValueId value) const override;
  const Node* sole_reader(ValueId id) const override;
  size_t reads(ValueId value) const override { return values_[value].reads.size() + values_[value].listings; }

  bool is_read(ValueId value) const { return value != kAbsent && reads(value) > 0; }
  bool is_stored(ValueId value) const { return values_[value].initializer != nullptr && !values_[value].is_input; }
  bool is_visible(ValueId id, ScopeId from) const;
  // Whether it follows a DequantizeLinear, perhaps behind a few nodes that engines move that past. They run such a node
  // on the integers, as long as it stays as it is.
  bool takes_dequantized(const Node& node) const;
  // Whether a node of this type may stand where `node` does.
  bool offers(std::string_view op_type, int first_opset, const Node& node) const;

  // In an order in which they can run, a subgraph's before its owner. `visit` may edit.
  void for_each_node(FunctionRef<void(const EditedNode&)> visit);
  // The same over plain nodes. Returns how often `edit` says that it made one. A node that it throws for is passed
  // over: a valid model may have one that contradicts its inputs, in a branch that is never taken.
  int64_t edit_each_plain_node(FunctionRef<bool(const Node&)> edit);

  // A node that takes its name and metadata from `chief`, and its attributes too if the type is the same.
  static Node node_like(const Node& chief, std::string_view op_type, std::vector<ValueId> inputs);
  AttributeProto& set_attribute(Node& node, std::string_view name, AttributeType type);

  // For a node that is about to read it. Its name is made from that of `beside`, and its role.
  ValueId add_constant(ScopeId scope, const Tensor& tensor, ValueId beside, std::string_view role);
  // Returns its one output, which is new. Nothing is known of that until the editor is told.
  ValueId insert_before(const Node& next, Node draft, std::string_view role);
  // `draft` takes the place and the outputs of `last`. Its origins are all the nodes that go with that.
  void replace(const Node& last, Node draft);
  // Removes a node whose outputs equal these earlier values. Where both names must stay it becomes an Identity, and
  // where it is just that already, nothing is done and this says so.
  bool bypass(const Node& bypassed, std::span<const ValueId> equals);
  bool bypass(const Node& node, ValueId equal) { return bypass(node, {&equal, 1}); }
  // Makes initializers of a node's outputs, and removes it. `contents` is asked about those that are read.
  void fold(const Node& folded, FunctionRef<Tensor(ValueId)> contents);
  void fold(const Node& constant, const TensorProto& contents);
  void inline_branch(const Node& choice, ScopeId branch);
  void remove_output(const Node& choice, size_t output);  // of an If and its branches
  // For two initializers with the same contents.
  void merge_constant(ValueId copy, ValueId original);
  void remove_if_unread(ValueId value);
  void remove_functions(FunctionRef<bool(const FunctionProto&)> goes);

  // Any value of the main graph may be among these. A new input loses its producer, or its initializer.
  void set_inputs(ScopeId scope, std::vector<Port> inputs);
  void pin_input(ValueId value) { values_[value].is_pinned = true; }
  void set_outputs(std::vector<Port> outputs);
  const ValueInfoProto* keep(ValueInfoProto info) { return &made_infos_.emplace_back(std::move(info)); }

  void learn(ValueId value, Fact fact) { values_[value].fact = std::move(fact); }
  // Renames the values that inlining has brought into conflict, and those that shadow one outside their scope.
  void settle_names();

 private:
  void import_scope(ScopeId id);
  void classify(EditedNode& node) const;
  void visit_scope(ScopeId id, FunctionRef<void(const EditedNode&)> visit);

  ValueId add_value(ScopeId scope, std::string_view stem, std::string_view role);
  std::string_view fresh_name(std::string_view wish);
  EditedNode& add_node(const Node& next, Node draft);
  void store(ValueId id, const Tensor& tensor);
  void detach(ValueId value);
  void link_inputs(EditedNode& node);
  void unlink_inputs(EditedNode& node);
  void move_reads(ValueId from, ValueId to);
  void remove(EditedNode& node);
  void sweep(std::vector<NodeId>* origins = nullptr);

  std::shared_ptr<const ModelProto> model_;
  std::unique_ptr<const Graph> graph_;
  std::vector<const FunctionProto*> functions_;
  std::unordered_set<std::string> callable_;  // "DOMAIN:NAME"
  std::deque<EditedNode> nodes_;
  mutable std::deque<EditedValue> values_;  // constant() fills in the contents of large initializers
  std::vector<EditedScope> scopes_;
  std::vector<ValueId> released_;  // those that lost a read since the last sweep
  int64_t edits_ = 0, removals_ = 0;

  std::unordered_set<std::string_view> names_;  // of all values that ever were; filled when the first is made
  std::map<std::string, int, std::less<>> suffixes_;
  std::deque<std::string> made_names_;
  std::deque<AttributeProto> made_attributes_;
  std::deque<ValueInfoProto> made_infos_;
};

// "DOMAIN:NAME", by which a call finds its function.
std::string callable_name(std::string_view domain, std::string_view name);

}  // namespace onnxscope
