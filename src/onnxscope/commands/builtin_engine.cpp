#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/base/version.h"
#include "onnxscope/commands/engine.h"
#include "onnxscope/measure/timing.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {
namespace {

class BuiltinEngine final : public Engine {
 public:
  BuiltinEngine(const Workload& workload, const ProfileOptions& options) : workload_(workload), options_(options) {}

  double open_session() override {
    const std::shared_ptr<const Graph>& graph = workload_.analysis.graph;
    const bool overrides = workload_.inputs.size() > graph->main().inputs.size();
    const int64_t start = now_ns();
    session_.emplace(graph,
                     RuntimeSessionOptions{.parameters = {options_.threads}, .override_initializers = overrides});
    return microseconds(now_ns() - start);
  }

  std::vector<double> run(int64_t runs) override {
    std::vector<double> times;
    for (int64_t i = 0; i < runs; ++i) {
      check_interrupt();
      const int64_t start = now_ns();
      session_->run(workload_.inputs, outputs_);
      times.push_back(microseconds(now_ns() - start));
    }
    return times;
  }

  ProfiledRuns run_profiled(int64_t runs) override {
    RunRecorder recorder(session_->threads(),
                         options_.counters ? RunRecorder::Detail::kCounters : RunRecorder::Detail::kRegions);
    for (int64_t i = 0; i < runs; ++i) {
      check_interrupt();
      session_->run(workload_.inputs, outputs_, &recorder);
    }
    ProfiledRuns profiled{std::move(recorder).finish()};
    profiled.attribution = attribution_from_engine(profiled.recording.timeline, workload_.analysis);
    return profiled;
  }

  Report::Engine description() const override {
    return {.name = "builtin", .version = std::string(kVersion), .threads = session_->threads()};
  }

  ProcessId process() const override { return this_process(); }

 private:
  const Workload& workload_;
  const ProfileOptions& options_;
  std::optional<RuntimeSession> session_;
  std::vector<Datum> outputs_;
};

}  // namespace

std::unique_ptr<Engine> builtin_engine(const Workload& workload, const ProfileOptions& options) {
  return std::make_unique<BuiltinEngine>(workload, options);
}

}  // namespace onnxscope
