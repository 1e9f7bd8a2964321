#pragma once

#include <map>
#include <string>
#include <vector>

#include <optional>
#include "onnxscope/analysis/inference.h"

namespace onnxscope {

// What the user says of a model's inputs.
struct InputOptions {
  std::map<std::string, int64_t> dims;
  std::map<std::string, Shape> shapes;
  std::map<std::string, Tensor> values;  // converted to the input's type; a single number fills the input
};

// A dimension that the model leaves open.
struct InputDimension {
  std::string name;  // the author's, or INPUT_dimAXIS
  int64_t value = 0;
  bool assumed = false;
};

// Numbers for the dimensions, by their names.
using Assignment = std::map<std::string, int64_t, std::less<>>;

struct Inputs {
  std::map<ValueId, Fact> symbolic, concrete;
  NamedDims symbolic_names, concrete_names;
  std::vector<InputDimension> dimensions;
  std::vector<Warning> warnings;
  std::optional<Assignment> observed;  // after a run: those of `concrete_names` that it told
};

// How many sets of customary sizes bind_inputs has to offer.
inline constexpr int kAssumptionSets = 4;

// Gives every dimension a value. Throws for an input that the model lacks and for a shape that contradicts it. A name
// in `options.dims` that no input has is passed on, since it may be that of a size which depends on the data.
Inputs bind_inputs(const Graph& graph, const InputOptions& options, int assumptions = 0);
// With `solved` in place of the customary sizes.
Inputs bind_solved_inputs(const Graph& graph, const InputOptions& options, const Assignment& solved);

// The inputs as the model declares them, with a symbol for each open dimension.
Inputs declared_inputs(const Graph& graph);

}  // namespace onnxscope
