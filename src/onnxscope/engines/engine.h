#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/os/this_process.h"
#include "onnxscope/engines/attribution.h"
#include "onnxscope/engines/habits.h"
#include "onnxscope/engines/onnxruntime/options.h"
#include "onnxscope/report/report.h"
#include "onnxscope/runtime/recorder.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

class Generation;
struct GenerationSetup;

struct SessionSettings {
  int threads = 0;                     // 0 leaves it to the engine
  std::optional<double> timeout_s;     // for opening the session, and for each run
  bool override_initializers = false;  // runs will replace initializers that the graph also lists as inputs

  // Each engine reads only its own.
  const OperatorTable* operators = nullptr;
  const KernelTable* kernels = nullptr;
  OnnxruntimeOptions onnxruntime;
};

struct TracePlan {
  int64_t runs = 1;
  bool warm_up = true;  // where tracing starts cold, one more run comes first
  bool counters = false;
};

// What an engine's profiler saw.
struct TracedRuns {
  Recording recording;  // only the built-in engine has more than its timeline
  Attribution attribution;
  int64_t warmup_runs = 0;  // at the start of the timeline
  bool starts_cold = false;
};

// A model that an engine is ready to run. Its methods may be called any number of times and in any order, from the
// thread that opened it, and any number of sessions may live at once.
class Session {
 public:
  virtual ~Session() = default;

  // The model's outputs of these names. A sequence of maps is a matrix, with a column for each key in rising order.
  virtual std::vector<Datum> evaluate(const NamedValues& inputs, std::span<const std::string> names) = 0;
  // Without the profiler. Returns the microseconds of each run.
  virtual std::vector<double> time(const NamedValues& inputs, int64_t runs) = 0;
  // `analysis` is of the session's model with these inputs. Throws kUnsupported where the trace shows that the session
  // does not run as its settings ask.
  virtual TracedRuns trace(const NamedValues& inputs, const TracePlan& plan, const Analysis& analysis) = 0;

  // For a decoder. It must not outlive the session. Throws kUnsupported where the engine has no loop for that.
  virtual std::unique_ptr<Generation> start_generation(const GenerationSetup& setup);

  // Leaves the cores to others until the next call.
  virtual void rest() = 0;

  // Its threads may be unknown until it has traced.
  virtual Report::Engine description() const = 0;
  // Python that needs only the engine, opens the file `model` with this session's settings, and defines `run(inputs)`.
  virtual std::string python_code(const Path& model) = 0;
  virtual double startup_us() const = 0;
  // The most that opening and running it has added to the resident memory of its process. Ask before tracing.
  virtual Report::Count peak_resident_bytes() const = 0;
  virtual ProcessId process() const = 0;
  // What to bear in mind about the processor time of several threads; empty where all of it is work.
  virtual std::string_view spinning_note() const { return "threads that spin while they wait for work count as busy"; }
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::string_view name() const = 0;
  virtual EngineHabits habits() const = 0;
  // The model's weights must be loaded.
  virtual std::unique_ptr<Session> open(std::shared_ptr<const Graph> model, const SessionSettings& settings) const = 0;
};

}  // namespace onnxscope
