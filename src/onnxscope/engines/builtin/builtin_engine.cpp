#include "onnxscope/engines/builtin/builtin_engine.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/base/version.h"
#include "onnxscope/engines/builtin/attribution.h"
#include "onnxscope/engines/builtin/builtin_generation.h"
#include "onnxscope/format/stored_tensors.h"

namespace onnxscope {
namespace {

Tensor columns_by_rising_key(const Tensor& matrix, const Tensor& keys) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return keys.type() == DataType::kString ? keys.data<std::string>()[a] < keys.data<std::string>()[b]
                                            : keys.int_at(a) < keys.int_at(b);
  });
  require(!order.empty() && matrix.size() % keys.size() == 0, "{} values do not fill maps of {} keys", matrix.size(),
          keys.size());
  std::vector<double> values(matrix.size());
  for (int64_t i = 0; i < matrix.size(); ++i)
    values[i] = matrix.double_at(i - i % keys.size() + order[i % keys.size()]);
  return Tensor::from_doubles(values, {matrix.size() / keys.size(), keys.size()});
}

// The process is shared, so its high-water mark tells of a session only where the session raised it. Otherwise what is
// resident after a run stands in: a session keeps its weights and its arena.
class ResidentGrowth {
 public:
  explicit ResidentGrowth(const ModelProto& model) {
    for (const TensorProto* tensor : stored_tensors(model)) release_mapped_pages(tensor->raw_data);
    release_free_memory();
    start_ = resident_memory(this_process());
  }

  Report::Count bytes() const {
    const std::optional<ResidentMemory> end = resident_memory(this_process());
    if (!start_ || !end) return std::nullopt;
    return std::max<int64_t>((end->peak > start_->peak ? end->peak : end->now) - start_->now, 0);
  }

 private:
  std::optional<ResidentMemory> start_;
};

class BuiltinSession final : public Session {
 public:
  BuiltinSession(std::shared_ptr<const Graph> model, const SessionSettings& settings)
      : timeout_s_(settings.timeout_s), growth_(model->model()) {
    if (settings.threads > 0) python_options_ = fmt::format("runtime.RuntimeParameters(threads={})", settings.threads);
    if (settings.override_initializers)
      python_options_ += python_options_.empty() ? "override_initializers=True" : ", override_initializers=True";
    const TimeLimit limit(timeout_s_);
    const int64_t start = now_ns();
    session_.emplace(std::move(model), RuntimeSessionOptions{.parameters = {settings.threads},
                                                             .override_initializers = settings.override_initializers,
                                                             .operators = settings.operators,
                                                             .kernels = settings.kernels});
    startup_us_ = microseconds(now_ns() - start);
  }

  std::vector<Datum> evaluate(const NamedValues& inputs, std::span<const std::string> names) override {
    const TimeLimit limit(timeout_s_);
    const std::vector<Datum> all = session_->run(inputs);
    std::unordered_map<std::string_view, size_t> positions;
    for (size_t position = 0; const std::string_view name : session_->output_names())
      positions.emplace(name, position++);
    std::vector<Datum> wanted;
    for (const std::string& name : names) {
      require(positions.contains(name), "the model has no output '{}'", name);
      const Datum& output = all[positions[name]];
      const std::optional<Tensor> keys = session_->map_keys(positions[name]);
      wanted.push_back(keys ? columns_by_rising_key(output.tensor, *keys) : output);
    }
    return wanted;
  }

  std::vector<double> time(const NamedValues& inputs, int64_t runs) override {
    std::vector<double> times(runs);
    for (double& time : times) time = run(inputs, nullptr);
    return times;
  }

  TracedRuns trace(const NamedValues& inputs, const TracePlan& plan, const Analysis& analysis) override {
    RunRecorder recorder(session_->threads(),
                         plan.counters ? RunRecorder::Detail::kCounters : RunRecorder::Detail::kRegions);
    for (int64_t i = 0; i < plan.runs; ++i) run(inputs, &recorder);
    TracedRuns traced{std::move(recorder).finish()};
    traced.attribution = recorded_attribution(traced.recording.timeline, analysis);
    return traced;
  }

  std::unique_ptr<Generation> start_generation(const GenerationSetup& setup) override {
    return builtin_generation(*session_, setup, timeout_s_);
  }

  void rest() override {}  // the pool's workers go to sleep by themselves, within half a millisecond

  Report::Engine description() const override {
    return {.name = std::string(kBuiltin),
            .version = std::string(kVersion),
            .threads = session_->threads(),
            .device = DeviceKind::kCpu};
  }

  std::string python_code(const Path& model) override {
    std::string arguments;
    append_json_string(arguments, model.native());
    if (!python_options_.empty()) arguments += fmt::format(", runtime.RuntimeSessionOptions({})", python_options_);
    return fmt::format(
        "from onnxscope import runtime\n"
        "session = runtime.RuntimeSession({})\n"
        "def run(inputs):\n"
        "    outputs = session.run(inputs)\n"
        "    return [outputs[name] for name in session.output_names]\n",
        arguments);
  }

  double startup_us() const override { return startup_us_; }
  Report::Count peak_resident_bytes() const override { return growth_.bytes(); }
  ProcessId process() const override { return this_process(); }

 private:
  double run(const NamedValues& inputs, RunRecorder* recorder) {
    const TimeLimit limit(timeout_s_);
    check_interrupt();
    const int64_t start = now_ns();
    session_->run(inputs, outputs_, recorder);
    return microseconds(now_ns() - start);
  }

  std::optional<double> timeout_s_;
  std::string python_options_;
  ResidentGrowth growth_;
  std::optional<RuntimeSession> session_;
  double startup_us_ = 0;
  std::vector<Datum> outputs_;
};

class BuiltinEngine final : public Engine {
 public:
  std::string_view name() const override { return kBuiltin; }
  EngineHabits habits() const override {
    return {.converts_float16_inside_kernels = true,
            .runs_onnxruntimes_operators = true,
            .computes_qdq_in_integers = true,
            .convolves_bytes_into_floats = true,
            .against_reorders =
                "The runtime turns images to channels-last for its integer convolutions, and back for other operators. "
                "Quantise or remove what stands between the convolutions, or try another engine"};
  }

  std::unique_ptr<Session> open(std::shared_ptr<const Graph> model, const SessionSettings& settings) const override {
    return std::make_unique<BuiltinSession>(std::move(model), settings);
  }
};

}  // namespace

std::shared_ptr<const Engine> builtin_engine() { return std::make_shared<BuiltinEngine>(); }

}  // namespace onnxscope
