#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "onnxscope/format/messages.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/graph/name_table.h"

namespace onnxscope {

// Fills a Graph from its model: resolves names, and inlines local functions.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph);
  void build();

 private:
  // The names of one graph, or of one call of a function.
  struct Frame {
    NameTable names;
    const Frame* enclosing = nullptr;  // whose names it sees; none for a function
    ScopeId scope = kMainScope;
    int depth = 0;
    const FunctionProto* function = nullptr;
    std::string_view prefix;
    std::vector<Attribute> arguments;
  };

  struct PendingSubgraph {
    ScopeId scope;
    const Frame* enclosing;
  };

  Frame& open_frame(Frame frame);
  void add_graph(ScopeId scope, const Frame* enclosing);
  void add_nodes(const Repeated<NodeProto>& nodes, const Repeated<ValueInfoProto>& declared, Frame& frame);
  void add_node(Node node, const Frame& frame);
  void inline_call(const Node& call, const FunctionProto& function, const Frame& caller);
  Node resolve(const NodeProto& proto, const Frame& frame);
  ValueId define(std::string_view name, Frame& frame);
  ValueId look_up(std::string_view name, const Frame& frame);
  void capture(ValueId value, ScopeId reader);
  int opset_of(std::string_view domain, const Frame& frame) const;
  std::string_view prefixed(std::string_view prefix, std::string_view name);
  void count_inlined(const Node& node);
  void count_inlined_bytes(size_t bytes);

  Graph& graph_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> functions_;
  std::map<std::string_view, int> calls_;
  std::deque<Frame> frames_;
  std::deque<PendingSubgraph> pending_;
  int64_t inlined_ = 0, inlined_bytes_ = 0;
};

}  // namespace onnxscope
