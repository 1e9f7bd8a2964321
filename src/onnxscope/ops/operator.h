#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/ops/context.h"

namespace onnxscope {

inline constexpr std::string_view kOnnx;
inline constexpr std::string_view kOnnxMl = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoft = "com.microsoft";

// Of one execution of one node. docs/shapes-and-costs.md has the rules.
struct Cost {
  struct PackedWeight {
    int input;
    Dim logical_elements;
  };

  Dim macs;
  Dim other_flops;                           // beside the two for each MAC
  std::optional<Dim> bytes;                  // where the least is not all inputs and outputs, once each
  DataType mac_type = DataType::kUndefined;  // where it is not the first input's
  std::vector<PackedWeight> packed_weights;  // inputs whose stored elements each hold several weights
  std::optional<int64_t> params;             // weights that are not inputs, such as a tree ensemble's attributes
};

using ShapeRule = std::function<void(OpContext&)>;
using CostRule = std::function<Cost(const OpContext&)>;
// Runs after the shape rule, in analysis alone, where a kernel could not fold the node. Sets the outputs' contents.
using ValueRule = void (*)(OpContext&);

struct Arity {
  static constexpr int kAny = INT32_MAX;

  Arity(int exactly) : least(exactly), most(exactly) {}
  Arity(int at_least, int at_most) : least(at_least), most(at_most) {}

  int least, most;
};

// A set of input positions, for Operator::settings.
template <class... Index>
constexpr uint32_t inputs_at(Index... index) {
  return ((uint32_t{1} << index) | ...);
}

// One row of the table. It serves every opset from `first_opset` until a later row of the same name.
struct Operator {
  std::string_view domain;
  std::string_view name;
  int first_opset;
  Arity inputs, outputs;  // over all of those opsets
  ShapeRule shape;
  CostRule cost;
  // Inputs that hold shapes, axes, indices, bounds or switches, or whose contents go unread. What is stored only to
  // reach these is not a weight.
  uint32_t settings = 0;
  ValueRule values = nullptr;
  bool random = false;  // never folded
};

class OperatorTable {
 public:
  // Every operator that onnxscope knows. Copy it to add your own.
  static const OperatorTable& standard();
  // The last opset of a domain that the table was written against. Later ones are read as that one.
  static std::optional<int> newest_opset(std::string_view domain);

  // The names must outlive the table. A row replaces one of the same name and first opset.
  void add(Operator row);

  // Lenient, as real files need: it takes the earliest row for an opset before the first, and a com.microsoft operator
  // in the default domain.
  const Operator* find(std::string_view domain, std::string_view name, int opset) const;
  const Operator* find(const Node& node) const { return find(node.domain, node.op_type, node.opset); }
  std::vector<const Operator*> rows() const;

 private:
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Operator>> rows_;  // by name and domain
};

// Checks the node's arity, then runs the shape rule.
void infer_outputs(const Operator& row, OpContext& context);

}  // namespace onnxscope
