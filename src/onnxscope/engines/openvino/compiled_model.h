#pragma once

#include <simdjson.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/format/data_type.h"
#include "onnxscope/trace/timeline.h"

// OpenVINO first imports a model, with one or several operations for each node, and then compiles those into steps.
// The names by which a step tells its origins are ambiguous: they may repeat, hold commas, or be made up. So between
// the two stages the driver marks each operation with its position, as "<12>". The mark is both its name, which the
// last of several fused operations hands on, and its list of origins, which all parts of a split operation inherit.
namespace onnxscope {

struct CompiledModel {
  static constexpr int kNone = -1;

  struct Port {
    int source = kNone;  // an operation's position, or a step's
    int output = 0;
  };

  struct Operation {
    std::string name, type;
    std::vector<Port> inputs;
    std::vector<std::vector<std::string>> tensors;  // for each output, the names of the ONNX values that it holds
  };

  struct Output {
    DataType type = DataType::kUndefined;
    std::optional<std::vector<int64_t>> shape;  // in the last run
  };

  enum class Kind : uint8_t { kConstant, kInput, kOutput, kConversion, kComputation };

  // How many nodes with MACs a step can compute.
  enum class Products : uint8_t { kNone, kOne, kSeveral };

  struct Step {
    std::string name, type, implementation;
    DataType precision = DataType::kUndefined;
    Kind kind = Kind::kConstant;
    Conversion conversion = Conversion::kNone;
    Products products = Products::kNone;
    bool only_moves = false;  // elements, without arithmetic

    std::vector<int> origins;  // the marks that survived, in the order of fusion
    bool ends_with_last_origin = false;

    std::vector<Port> inputs;
    std::vector<Output> outputs;
    std::vector<Nanoseconds> times;  // in each run

    bool runs() const { return kind == Kind::kConversion || kind == Kind::kComputation; }
  };

  const Output& output_at(Port port) const { return steps[port.source].outputs[port.output]; }

  std::vector<Operation> operations;  // each after its inputs
  std::vector<Step> steps;            // in the order of execution
};

// From the driver's answer to `end_profiling`, after that many runs.
CompiledModel read_compiled_model(simdjson::dom::element answer, int64_t runs);

}  // namespace onnxscope
