#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/os/fork.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/graph/tensor.h"
#include "onnxscope/parallel/regions.h"
#include "onnxscope/runtime/options.h"

namespace onnxscope {

class Executor;
class RunRecorder;
struct Operator;
struct Program;

using NamedValues = std::map<std::string, Datum, std::less<>>;

// A model that is ready to run. Shapes may change between runs, and several threads may run it at once.
class RuntimeSession {
 public:
  // What a run executes: one of the model's nodes, or several that were fused.
  struct KernelInfo {
    std::string_view name, op_type;
    std::vector<NodeId> nodes;
  };

  // Throws ErrorKind::kUnsupported with a list of every operator, type and attribute that has no kernel.
  explicit RuntimeSession(std::shared_ptr<const Graph> graph, RuntimeSessionOptions options = {});
  explicit RuntimeSession(std::shared_ptr<const ModelProto> model, RuntimeSessionOptions options = {});
  ~RuntimeSession();
  RuntimeSession(const RuntimeSession&) = delete;
  RuntimeSession& operator=(const RuntimeSession&) = delete;

  // The outputs are in the order of output_names(), and share memory with nothing else.
  std::vector<Datum> run(const NamedValues& inputs, RunRecorder* recorder = nullptr) const;
  // Given the outputs of its last run again, a run with the same shapes allocates nothing.
  void run(const NamedValues& inputs, std::vector<Datum>& outputs, RunRecorder* recorder = nullptr) const;

  const Graph& graph() const;
  int threads() const { return options_.parameters.threads; }
  std::vector<std::string_view> input_names() const;
  std::vector<std::string_view> output_names() const;
  std::vector<KernelInfo> kernels() const;

  // An output that ZipMap makes a sequence of maps is given as a matrix, with a column for each of these keys.
  std::optional<Tensor> map_keys(size_t output) const;

  // Throws where the options had no collector.
  ParallelRegionReport parallel_region_report() const;

 private:
  friend class DecoderState;

  std::unique_ptr<Executor> take_executor() const;

  RuntimeSessionOptions options_;
  std::shared_ptr<const Program> program_;
  mutable ForkSafeMutex mutex_;
  mutable std::vector<std::unique_ptr<Executor>> idle_;
};

// One row for each of the standard table's operators that a session can run.
std::vector<const Operator*> runnable_operators();

}  // namespace onnxscope
