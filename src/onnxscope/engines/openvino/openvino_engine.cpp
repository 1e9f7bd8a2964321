#include "onnxscope/engines/openvino/openvino_engine.h"

#include <algorithm>
#include <map>
#include <utility>

#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/units.h"
#include "onnxscope/engines/driver/driver.h"
#include "onnxscope/engines/driver/values.h"
#include "onnxscope/engines/openvino/step_timeline.h"

namespace onnxscope {
namespace {

constexpr EngineHabits kOpenvinoHabits{
    .computes_qdq_in_integers = true,
    .against_reorders =
        "OpenVINO computes convolutions in a layout of its own, and leaves it around each operator that lacks it. "
        "Replace the operators between these reorders, or take inputs and give outputs channels-last",
};

DriverScript openvino_script() {
  return {kOpenvino,
#include "embedded/openvino_driver.py.inc"
          ,
          {"OPENVINO_TELEMETRY_OPTOUT=1"}};
}

struct OpenvinoSetup {
  Path python;
  std::string device = "CPU";
  std::map<std::string, std::string> properties;

  DeviceKind device_kind() const {
    return device.starts_with("GPU") || device.starts_with("NPU") ? DeviceKind::kGpu : DeviceKind::kCpu;
  }

  void configure(Driver& driver, int threads) const {
    driver.call("configure", [&](JsonWriter& json) {
      json.member("device", device);
      json.member("threads", threads);
      json.key("properties").object([&] {
        for (const auto& [key, value] : properties) json.member(key, value);
      });
    });
  }
};

std::string in_capitals(std::string text) {
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return text;
}

OpenvinoSetup setup_from(const Path& python, const std::map<std::string, std::string>& options) {
  OpenvinoSetup setup{python};
  for (const auto& [key, value] : options) {
    in_capitals(key) == "DEVICE" ? setup.device = in_capitals(value) : setup.properties[in_capitals(key)] = value;
  }
  return setup;
}

// OpenVINO's profiler is chosen when a model is compiled, and never forgets a run. So tracing compiles the model anew
// in this one's place, and this one is opened again when it is next needed.
class OpenvinoSession final : public Session {
 public:
  OpenvinoSession(OpenvinoSetup setup, std::shared_ptr<const Graph> model, const SessionSettings& settings)
      : setup_(std::move(setup)),
        model_(std::move(model)),
        threads_asked_for_(settings.threads),
        driver_(openvino_script(), setup_.python, settings.timeout_s) {
    version_ = driver_.start();
    version_.resize(std::min(version_.find('-'), version_.size()));  // its build, commit and branch follow
    setup_.configure(driver_, settings.threads);
    before_opening_ = resident_memory(process());
    startup_us_ = open();
  }

  std::vector<Datum> evaluate(const NamedValues& inputs, std::span<const std::string> names) override {
    if (!is_open_) open();
    return driver_.evaluate(inputs, names);
  }

  std::vector<double> time(const NamedValues& inputs, int64_t runs) override {
    if (!is_open_) open();
    return driver_.time(inputs, runs);
  }

  TracedRuns trace(const NamedValues& inputs, const TracePlan& plan, const Analysis& analysis) override {
    is_open_ = false;
    driver_.load("open_profiling", model_->model());
    TracedRuns traced{.warmup_runs = plan.warm_up ? 1 : 0, .starts_cold = true};
    const std::vector<double> runs_us = driver_.time(inputs, traced.warmup_runs + plan.runs);
    const CompiledModel compiled = read_compiled_model(driver_.call("end_profiling"), std::ssize(runs_us));
    std::vector<MatchedKernel> kernels = match_steps(compiled, analysis);
    traced.recording.timeline = timeline_of(compiled, kernels, runs_us, setup_.device, setup_.device_kind());
    for (MatchedKernel& kernel : kernels) traced.attribution.kernels.push_back(std::move(kernel.match));
    warn_of_threads(traced.recording.timeline.warnings);
    return traced;
  }

  void rest() override { driver_.pause(); }

  Report::Engine description() const override {
    Report::Engine engine{.name = std::string(kOpenvino),
                          .version = version_,
                          .provider = setup_.device,
                          .threads = threads_,
                          .device = setup_.device_kind()};
    for (const auto& [key, value] : setup_.properties) engine.options.push_back({key, value});
    return engine;
  }

  std::string python_code(const Path& model) override { return driver_.python_code(model); }

  double startup_us() const override { return startup_us_; }

  Report::Count peak_resident_bytes() const override {
    const std::optional<ResidentMemory> memory = resident_memory(process());
    return memory && before_opening_ ? Report::Count(memory->peak - before_opening_->now) : std::nullopt;
  }

  ProcessId process() const override { return driver_.process(); }

 private:
  double open() {
    const Driver::Answer opened = driver_.load("open", model_->model());
    is_open_ = true;
    streams_ = std::max<int64_t>(answer_as<int64_t>(opened["streams"]), 1);
    if (const auto threads = answer_as<int64_t>(opened["threads"]); threads > 0) threads_ = threads / streams_;
    return microseconds(answer_as<int64_t>(opened["took"]));
  }

  void warn_of_threads(std::vector<Warning>& warnings) const {
    if (streams_ > 1) {
      warnings.push_back(
          {"other-threads", fmt::format("OpenVINO divides its threads among {} streams, and runs that are "
                                        "made one at a time use only one of those",
                                        streams_)});
    } else if (threads_asked_for_ > 0 && threads_ != threads_asked_for_) {
      warnings.push_back(
          {"other-threads", fmt::format("OpenVINO was asked for {}, and {}", counted(threads_asked_for_, "thread"),
                                        threads_ ? fmt::format("took {}", *threads_) : "takes no such setting here")});
    }
  }

  OpenvinoSetup setup_;
  std::shared_ptr<const Graph> model_;
  int threads_asked_for_;
  Driver driver_;
  std::string version_;
  std::optional<ResidentMemory> before_opening_;
  double startup_us_ = 0;
  bool is_open_ = false;
  Report::Count threads_;  // of one run
  int64_t streams_ = 1;
};

class OpenvinoEngine final : public Engine {
 public:
  explicit OpenvinoEngine(OpenvinoSetup setup) : setup_(std::move(setup)) {}

  std::string_view name() const override { return kOpenvino; }
  EngineHabits habits() const override { return kOpenvinoHabits; }

  std::unique_ptr<Session> open(std::shared_ptr<const Graph> model, const SessionSettings& settings) const override {
    if (settings.override_initializers)
      unsupported("OpenVINO takes every initializer as a constant, so it cannot be given another value for one");
    return std::make_unique<OpenvinoSession>(setup_, std::move(model), settings);
  }

 private:
  OpenvinoSetup setup_;
};

}  // namespace

std::shared_ptr<const Engine> find_openvino(const EngineWishes& wishes, bool required) {
  const std::vector<Path> interpreters = interpreters_to_try(wishes.onnxruntime.python, wishes.default_python);
  if (const auto python = interpreter_for(openvino_script(), interpreters, wishes.timeout_s)) {
    OpenvinoSetup setup = setup_from(*python, wishes.engine_options);
    // A mistake in these is the user's to hear of at once, and no candidate's failure.
    if (!wishes.engine_options.empty()) {
      Driver driver(openvino_script(), *python, wishes.timeout_s);
      driver.start();
      setup.configure(driver, 0);
    }
    return std::make_shared<OpenvinoEngine>(std::move(setup));
  }
  if (!required) return nullptr;
  fail(ErrorKind::kEngine,
       "OpenVINO is not installed for {0}. Install it with `{0} -m pip install openvino`, as the extra "
       "onnxscope[openvino] does, or name a Python that has it with --python",
       interpreters.empty() ? "python3" : interpreters.front().native());
}

}  // namespace onnxscope
