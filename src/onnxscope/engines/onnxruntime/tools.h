#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/os/temporary_folder.h"
#include "onnxscope/engines/choice.h"

namespace onnxscope {

class Driver;

struct Quantization {
  enum class Kind : uint8_t {
    kDynamic,  // 8-bit matrix products, whose inputs' ranges are found in each run
    kStatic,   // 8-bit products between QuantizeLinear and DequantizeLinear, with ranges from calibration
    kFourBit,  // matrix products with 4-bit weights
  };

  Kind kind = Kind::kDynamic;
  std::vector<std::string> kept_in_float;  // nodes, by name
};

// onnxruntime's quantisers and transformer optimiser. They run in a child process, on copies of the models. Their
// results are mapped from files that last as long as this does.
class ModelTools {
 public:
  explicit ModelTools(EngineWishes wishes);
  ~ModelTools();

  // A graph in which every node can be told by its name, as quantize needs.
  static std::shared_ptr<const Graph> with_names(const std::shared_ptr<const Graph>& graph);

  // These throw where a package is missing, and name the extra that has it.
  std::shared_ptr<const ModelProto> fuse_transformer(const Graph& graph);
  // With settings that suit this processor.
  std::shared_ptr<const ModelProto> quantize(const Graph& graph, const Quantization& quantization,
                                             std::span<const NamedValues> calibration);

 private:
  Driver& driver();
  std::shared_ptr<const ModelProto> apply(std::string_view tool, const Graph& graph,
                                          FunctionRef<void(JsonWriter&)> write_settings);

  EngineWishes wishes_;
  TemporaryFolder results_;
  int result_count_ = 0;
  std::unique_ptr<Driver> driver_;
};

}  // namespace onnxscope
