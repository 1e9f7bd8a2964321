#include "onnxscope/checker/nodes.h"

#include <algorithm>
#include <unordered_map>

#include "onnxscope/checker/declarations.h"
#include "onnxscope/checker/letter.h"
#include "onnxscope/checker/node_form.h"
#include "onnxscope/checker/types.h"

namespace onnxscope {
namespace {

class NodeChecker {
 public:
  NodeChecker(const Graph& graph, const Inference& inference, const Rigour& rigour, Problems& problems)
      : graph_(graph), inference_(inference), rigour_(rigour), problems_(problems), types_(inference.facts, problems) {}

  void check(const Scope& scope) {
    for (const ValueId id : scope.defaulted) check_declared(id);
    for (const NodeId id : scope.nodes) {
      const Node& node = graph_.node(id);
      problems_.within([&] { return place_of(node); },
                       [&] {
                         check(node);
                         for (const Attribute& attribute : node.attributes) {
                           if (attribute.subgraph == kAbsent) continue;
                           problems_.within([&] { return std::string(attribute.name); },
                                            [&] { check(graph_.scope(attribute.subgraph)); });
                         }
                       });
    }
  }

 private:
  // As check_structure has it: one without a name goes by its position in its own graph.
  std::string place_of(const Node& node) {
    if (!node.name.empty()) return describe(node);
    if (positions_.empty()) {
      for (const Scope& scope : graph_.scopes()) {
        for (size_t i = 0; i < scope.proto->node.size(); ++i) positions_[&scope.proto->node[i]] = i;
      }
    }
    return fmt::format("node {} ({})", positions_[node.proto], node.op_type);
  }

  // One mistake tends to fail several checks, so only the first that finds something is heard.
  void check(const Node& node) {
    const size_t before = problems_.size();
    const auto is_sound = [&] { return problems_.size() == before; };
    const bool has_version = node.proto != nullptr && node.opset != kUnstatedOpset;
    const OperatorSchema* schema = has_version ? find_schema(node.domain, node.op_type, node.opset) : nullptr;
    if (schema != nullptr && !has_its_form(node, *schema)) return types_.doubt_outputs(node);
    if (schema != nullptr && rigour_.types) types_.check(node, *schema);
    if (const auto objection = inference_.contradicted.find(node.id);
        is_sound() && objection != inference_.contradicted.end()) {
      problems_.add(problem::kShapeMismatch, "{}", objection->second);
    }
    if (is_sound() && schema != nullptr && rigour_.letter) check_letter(node, inference_.facts, problems_);
    if (!is_sound() || may_fill_an_optional(node)) return types_.doubt_outputs(node);
    for (const ValueId id : node.outputs) check_declared(id);
  }

  void check_declared(ValueId id) {
    if (!rigour_.declarations || id == kAbsent || types_.is_doubted(id)) return;
    if (!check_declaration(graph_.value(id), inference_.facts[id], problems_)) types_.doubt(id);
  }

  // A loop may start from an optional and end with its contents. Inference gives what holds for no trips too.
  bool may_fill_an_optional(const Node& node) const {
    return node.is("Loop") && std::ranges::any_of(node.outputs, [&](ValueId id) {
             return id != kAbsent && inference_.facts[id].kind == Fact::Kind::kOptional;
           });
  }

  bool has_its_form(const Node& node, const OperatorSchema& schema) {
    if (rigour_.forms == Rigour::Forms::kIgnored) return true;
    Problems unheard;
    Problems& problems = rigour_.forms == Rigour::Forms::kTold ? problems_ : unheard;
    const size_t before = problems.size();
    check_node_form(*node.proto, schema, problems);
    return problems.size() == before;
  }

  const Graph& graph_;
  const Inference& inference_;
  const Rigour& rigour_;
  Problems& problems_;
  TypeChecker types_;
  std::unordered_map<const NodeProto*, size_t> positions_;
};

}  // namespace

void check_nodes(const Graph& graph, const Inference& inference, const Rigour& rigour, Problems& problems) {
  NodeChecker(graph, inference, rigour, problems).check(graph.main());
}

}  // namespace onnxscope
