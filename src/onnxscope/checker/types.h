#pragma once

#include <span>
#include <vector>

#include "onnxscope/checker/problems.h"
#include "onnxscope/checker/schemas.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {

// Holds the types around each node against its schema. A wrong type is told where it arises, and not again by every
// node that it flows into, so nodes must come in an order in which they can run.
class TypeChecker {
 public:
  TypeChecker(std::span<const Fact> facts, Problems& problems)
      : facts_(facts), problems_(problems), doubted_(facts.size()) {}

  void check(const Node& node, const OperatorSchema& schema);

  // For a node that is wrong in another way.
  void doubt_outputs(const Node& node);
  void doubt(ValueId value) { doubted_[value] = true; }
  bool is_doubted(ValueId value) const { return doubted_[value]; }

 private:
  struct Binding {
    const OperatorSchema::Parameter* parameter;
    const Fact* fact;
  };

  bool check_side(std::string_view side, std::span<const ValueId> values, const OperatorSchema::Parameters& parameters);

  std::span<const Fact> facts_;
  Problems& problems_;
  std::vector<bool> doubted_;
  std::vector<Binding> bindings_;  // of the node at hand
};

// Whether the two cannot be one type, however their unknown parts turn out.
bool types_differ(const Fact& a, const Fact& b);

}  // namespace onnxscope
