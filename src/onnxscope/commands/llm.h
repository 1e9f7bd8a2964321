#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/analysis/inputs.h"
#include "onnxscope/base/file.h"
#include "onnxscope/commands/sweep.h"
#include "onnxscope/engines/onnxruntime/options.h"
#include "onnxscope/measure/samples.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

class KernelTable;

// A length that is not given is the usual one, or less where the model has no room for that.
struct LlmOptions {
  InputOptions inputs;  // a real prompt, an encoder's output, or the size of either
  std::optional<InputSample> data;
  std::optional<int64_t> prompt;  // its length: 128
  std::vector<int64_t> contexts;  // the lengths of the cache at which to decode: the prompt's, and 2048
  std::optional<int64_t> tokens;  // the steps at each: 32
  std::optional<int64_t> batch;
  SweepPlan sweep;  // of "batch" or "threads"; without a parameter, there is none

  bool estimate = false;                   // runs nothing, and needs no weights
  std::optional<Report::Machine> machine;  // whose limits to judge by; by default this one's

  std::string engine;               // "onnxruntime" or "builtin"; by default the first, where it is installed
  int threads = 0;                  // 0 leaves it to the engine
  std::optional<double> timeout_s;  // for opening a session, and for each step
  OnnxruntimeOptions onnxruntime;
  Path default_python;
  const KernelTable* kernels = nullptr;

  std::function<void(std::string_view step)> progress;
};

// The decoder in a folder, or `path` itself where that is no folder. Throws where there is none, or no telling which.
Path decoder_file(const Path& path);

// How many tokens a second a decoder gives, and what limits that. `path` may be empty. A genai_config.json beside it is
// read.
Report llm(const std::shared_ptr<const Graph>& graph, const Path& path, const LlmOptions& options = {},
           const OperatorTable& operators = OperatorTable::standard());

}  // namespace onnxscope
