#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "onnxscope/format/messages.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/kernels/kernel.h"
#include "onnxscope/ops/operator.h"

namespace onnxscope {

// The operators that the executor runs itself, in place of a kernel.
enum class Control : uint8_t { kNone, kIf, kLoop, kScan, kSequenceMap };

Control control_of(const Operator& op);

// One node of the model, or several that were fused.
struct Step {
  const Node* node = nullptr;
  const Operator* op = nullptr;
  const KernelRow* row = nullptr;  // null for control flow
  Control control = Control::kNone;
  std::vector<NodeId> sources;  // the model's nodes that it computes
  uint32_t pixel_inputs = 0;  // the images that its kernel takes with their channels last, as it then gives its output

  int32_t id = 0;  // among the steps of every block
  Kernel kernel;
  bool plannable = false;             // it has a kernel, and takes and gives only tensors of numbers
  bool only_measured = false;         // its readers take only the types and shapes of its outputs
  std::vector<ValueId> dying;         // the block's values that nothing reads after this step
  bool reads_heads_in_place = false;  // its inputs 1 and 2 may stand in for a decoder's cache
};

// A scope, ready to run.
struct Block {
  std::vector<Step> steps;
  std::vector<ValueId> lasting;  // its values that no step lets go of: outputs, and inputs that nothing reads
  std::exception_ptr failure;    // of a branch that the model's own shapes contradict: raised if it is ever taken
};

// All that is settled when a session is made. Runs only read it. Its values are the graph's, then those that fusion
// made.
struct Program {
  static constexpr int32_t kOutlivesBlock = INT32_MAX;

  std::shared_ptr<const Graph> graph;
  std::vector<ValueId> inputs;       // those that must be given, then those that may be
  std::vector<Datum> defaults;       // of the latter
  std::vector<Block> blocks;         // by scope
  std::vector<Fact> facts;           // by value: what holds in every run
  std::vector<Datum> constants;      // by value: kNone where it is not one; without elements where kernels packed them
  std::vector<int32_t> last_reader;  // by value: the position of a step in the value's block
  int32_t step_count = 0;

  // What fusion made.
  std::deque<Value> made_values;
  std::deque<Node> made_nodes;
  std::deque<Operator> made_operators;
  std::deque<KernelRow> made_kernels;
  std::deque<AttributeProto> made_attributes;

  const Value& value(ValueId id) const;
  // Gives a made node an empty attribute, in place of any that it has of that name.
  AttributeProto& set_attribute(Node& node, std::string_view name);
  bool is_constant(ValueId value) const { return constants[value].kind != Datum::Kind::kNone; }
  // The facts of a node's inputs, with null for those that are omitted.
  std::vector<const Fact*> input_facts(const Node& node) const;
};

// The values that a node reads: its inputs, and what its subgraphs capture.
void for_each_read(const Node& node, FunctionRef<void(ValueId)> visit);

// Whether it reads nothing of its input but the shape.
inline bool reads_only_shape(const Node& node) { return node.is("Shape") || node.is("Size"); }
// Whether it takes more from that input than its type and shape.
bool reads_contents(const Node& node, size_t input);

inline bool is_zip_map(const Node& node) { return node.domain == kOnnxMl && node.op_type == "ZipMap"; }

// A tensor's shape, where it is all numbers.
std::optional<Shape> fixed_shape(const Fact& fact);

}  // namespace onnxscope
