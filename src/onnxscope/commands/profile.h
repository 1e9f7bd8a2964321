#pragma once

#include <cstdint>
#include <functional>
#include <map>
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

struct ProfileOptions {
  InputOptions inputs;
  std::string engine;  // "onnxruntime", "openvino" or "builtin"; by default the first, where it is installed
  int threads = 0;     // 0 leaves it to the engine
  std::optional<int64_t> runs, warmup;
  bool counters = false;
  Path perfetto;
  std::optional<Report::Machine> machine;  // whose limits to judge by; by default this one's
  SweepPlan sweep;                         // without a parameter, there is none

  OnnxruntimeOptions onnxruntime;  // any of these but `python` asks for that engine
  Path default_python;             // in place of the one beside this program, and python3 on the path

  std::function<void(std::string_view step)> progress;

  std::optional<InputSample> data;
  std::optional<double> timeout_s;       // for opening a session, and for each run
  const KernelTable* kernels = nullptr;  // for the built-in engine: a copy of the standard table, with rows of your own
  std::map<std::string, std::string> engine_options;  // OpenVINO's properties and its DEVICE; they ask for that engine
};

// Runs the model, and says where the time goes. `path` is only what the report calls it, and may be empty.
Report profile(const std::shared_ptr<const Graph>& graph, const Path& path, const ProfileOptions& options = {},
               const OperatorTable& operators = OperatorTable::standard());

}  // namespace onnxscope
