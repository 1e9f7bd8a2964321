#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {

// Thrown when a rule asks for something that is not known. Rules are written for the case where all is known: analysis
// catches this, keeps what the rule had set so far, and records the reason.
class NotKnown : public Error {
 public:
  explicit NotKnown(std::string reason) : Error(ErrorKind::kUnsupported, std::move(reason)) {}
};

// What a rule may ask of the analysis around it.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  // A size that only running the model tells, or its value where the user bound it.
  virtual Dim new_symbol(const Node& node, std::string_view role, const Dim& at_most) = 0;
  // The facts of a subgraph's outputs.
  virtual std::vector<Fact> infer(ScopeId subgraph, std::vector<Fact> inputs) = 0;
  // How often a subgraph runs each time that its owner does. Unknown for a branch that the data chooses.
  virtual void set_executions(ScopeId subgraph, const Dim& count) = 0;
  // Whether a body's last inference left sizes or branches open, and there is time to infer so many trips one by one.
  virtual bool trips_may_differ(ScopeId body, int64_t trips) const = 0;
  // Counts the body's last inference as one trip, unless that too left something open. Once every execution is counted,
  // their sum is the body's cost.
  virtual bool count_trip(ScopeId body) = 0;
  // A value's contents, even where they are dear to find. Null where they are unknown.
  virtual const Tensor* demand(ValueId value) = 0;
  virtual void warn(const Node& node, std::string_view kind, std::string_view message) = 0;
};

// One node, as its operator's rules see it. Analysis and the runtime both call the shape rule, so it is also the one
// place where a kernel's inputs are checked. Each output starts with the first input's element type and no shape: a
// rule sets the types that differ first, so that they are known even where the shapes are not.
class OpContext {
 public:
  // An omitted input is null.
  OpContext(const Node& node, std::span<const Fact* const> inputs, std::span<Fact> outputs,
            Surroundings* surroundings = nullptr);

  const Node& node() const { return node_; }
  int opset() const { return node_.opset; }
  const Attributes& attributes() const { return attributes_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != nullptr; }
  DataType type(int index) const { return input(index).type; }
  bool has_shape(int index) const { return input(index).shape.has_value(); }
  const Dims& shape(int index) const;                // NotKnown where the rank is
  const Dims& shape(int index, int64_t rank) const;  // also an error for another rank
  const Dims& shape_of_rank_at_least(int index, int64_t rank) const;
  Dim elements(int index) const { return product(known_shape(index)); }

  // These look at an input's contents.
  const Fact& input(int index) const;
  const Tensor* find_constant(int index) const { return input(index).constant.get(); }
  const Tensor* demand_constant(int index) const;  // for contents that decide a shape, which may then be large
  const Tensor& constant(int index) const;         // NotKnown without
  // Unknown elements where only their number is known; NotKnown where that is not.
  Dims values(int index) const;
  Dim scalar(int index) const;
  std::vector<int64_t> integers(int index) const;  // NotKnown unless each is a number
  // For a list that was an attribute in early opsets and is an input in later ones. Nothing where it is neither.
  std::optional<Dims> values(std::string_view attribute, int index) const;
  std::optional<std::vector<int64_t>> integers(std::string_view attribute, int index) const;

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool has_output(int index) const { return node_.has_output(index); }
  // These do nothing for an output that the node does not have.
  void set_type(int index, DataType type);
  void set_shape(int index, Dims shape);
  void set_output(int index, Fact fact);
  Fact& output(int index) const;
  const Dims& output_shape(int index) const;  // NotKnown where the rank is
  Dim output_elements(int index) const { return product(known_output_shape(index)); }

  // A cost rule indexes shapes that the shape rule has checked. Where that did not finish, this leaves it only the
  // numbers of elements, and makes whole shapes NotKnown.
  void withhold_shapes() { withheld_ = true; }

  // A size that depends on the data. Analysis gives it a symbol; at run time it is unknown, and the kernel allocates.
  // A plain Dim::unknown() in a shape is treated alike, but has no bound and is not shared between outputs.
  Dim data_dependent(std::string_view role, const Dim& at_most = Dim::unknown()) const;
  // Analysis checks its formulas against numbers. The runtime does not, so there they must hold for empty inputs too.
  bool in_analysis() const { return surroundings_ != nullptr; }
  Surroundings& surroundings() const;

 private:
  const Dims& known_shape(int index) const;
  const Dims& known_output_shape(int index) const;
  const Dims& unless_withheld(const Dims& shape) const;
  [[noreturn]] void not_known(int index, std::string_view what) const;

  const Node& node_;
  Attributes attributes_;
  std::span<const Fact* const> inputs_;
  std::span<Fact> outputs_;
  Surroundings* surroundings_;
  bool withheld_ = false;
};

}  // namespace onnxscope
