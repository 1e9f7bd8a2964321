#include "onnxscope/engines/onnxruntime/onnxruntime_engine.h"

#include <functional>
#include <map>
#include <system_error>
#include <thread>
#include <utility>

#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/text.h"
#include "onnxscope/engines/driver/driver.h"
#include "onnxscope/engines/driver/values.h"
#include "onnxscope/engines/onnxruntime/generation/bound_generation.h"
#include "onnxscope/engines/onnxruntime/habits.h"
#include "onnxscope/engines/onnxruntime/matching/attribute.h"
#include "onnxscope/engines/onnxruntime/node_names.h"
#include "onnxscope/engines/onnxruntime/providers.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/wire_writer.h"

namespace onnxscope {
namespace {

constexpr std::string_view kGenerationScript =
#include "embedded/generation.py.inc"
    ;

DriverScript onnxruntime_script() {
  return {kOnnxruntime,
#include "embedded/onnxruntime_driver.py.inc"
          ,
          {"ORT_DISABLE_TELEMETRY=1"},
          {{"generation.py", kGenerationScript}}};
}

// Left to itself, onnxruntime takes every physical core, even those that this process may not use.
int threads_to_ask_for(int threads) {
  return threads == 0 && usable_cores() < std::thread::hardware_concurrency() ? usable_cores() : threads;
}

void write_settings(JsonWriter& json, const SessionSettings& settings) {
  const OnnxruntimeOptions& given = settings.onnxruntime;
  const auto write_map = [&](std::string_view name, const std::map<std::string, std::string>& entries) {
    json.key(name).object([&] {
      for (const auto& [key, value] : entries) json.member(key, value);
    });
  };
  json.member("threads", threads_to_ask_for(settings.threads));
  json.member("provider", given.provider);
  json.member("opt_level", given.opt_level);
  write_map("provider_options", given.provider_options);
  write_map("session_options", given.session_options);
  json.key("custom_op_libraries").list([&] {
    for (const Path& library : given.custom_op_libraries) json.value(std::filesystem::absolute(library).native());
  });
}

// onnxruntime profiles a session from its start to an end, once. So tracing puts another session in this one's place,
// and this one is opened again when it is next needed.
class OnnxruntimeSession final : public Session {
 public:
  OnnxruntimeSession(const Path& python, std::shared_ptr<const Graph> model, SessionSettings settings)
      : model_(std::move(model)),
        settings_(std::move(settings)),
        driver_(onnxruntime_script(), python, settings_.timeout_s) {
    version_ = driver_.start();
    const Driver::Answer found = driver_.call("configure", [&](JsonWriter& json) { write_settings(json, settings_); });
    for (const Driver::Answer provider : answer_as<simdjson::dom::array>(found))
      providers_.emplace_back(answer_as<std::string_view>(provider));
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
    const int64_t warmup_runs = plan.warm_up ? 1 : 0;
    TracedRuns traced = profile([&] { driver_.time(inputs, warmup_runs + plan.runs); }, analysis);
    traced.warmup_runs = warmup_runs;
    return traced;
  }

  std::unique_ptr<Generation> start_generation(const GenerationSetup& setup) override {
    const auto reopen = [this] { is_open_ ? void() : void(open()); };
    return bound_generation({driver_, *model_, reopen, std::bind_front(&OnnxruntimeSession::profile, this)}, setup);
  }

  TracedRuns profile(FunctionRef<void()> run, const Analysis& analysis) {
    const std::shared_ptr<const Graph> ran = with_traceable_names(model_);
    const std::unique_ptr<const Graph> optimized = open_profiling(*ran);
    TracedRuns traced{.starts_cold = true};
    run();
    const Timeline& timeline = traced.recording.timeline = end_profiling();
    require_use_of_first(providers_, timeline);
    pool_threads_ = timeline.pool_threads;
    traced.attribution = attribute(timeline, analysis, *ran, optimized.get());
    if (!optimized) {
      traced.attribution.warnings.push_back(
          {"no-optimized-model",
           "onnxruntime could not save its optimised model, so kernels are matched by name and order"});
    }
    return traced;
  }

  void rest() override { driver_.pause(); }

  Report::Engine description() const override {
    Report::Engine engine{.name = std::string(kOnnxruntime),
                          .version = version_,
                          .provider = list_of(providers_),
                          .threads = settings_.threads > 0 ? settings_.threads : pool_threads_,
                          .device = device_of_provider(providers_.at(0))};
    const OnnxruntimeOptions& given = settings_.onnxruntime;
    if (!given.opt_level.empty()) engine.options.push_back({"opt_level", given.opt_level});
    for (const auto* options : {&given.provider_options, &given.session_options}) {
      for (const auto& [key, value] : *options) engine.options.push_back({key, value});
    }
    return engine;
  }

  std::string python_code(const Path& model) override { return driver_.python_code(model); }

  double startup_us() const override { return startup_us_; }

  Report::Count peak_resident_bytes() const override {
    const std::optional<ResidentMemory> memory = resident_memory(process());
    return memory && before_opening_ ? Report::Count(memory->peak - before_opening_->now) : std::nullopt;
  }

  ProcessId process() const override { return driver_.process(); }

  std::string_view spinning_note() const override {
    const auto& given = settings_.onnxruntime.session_options;
    const auto spinning = given.find("session.intra_op.allow_spinning");
    if (spinning != given.end() && spinning->second == "0") return "";
    return "onnxruntime's threads spin while they wait, which counts as busy: --session-option "
           "session.intra_op.allow_spinning=0 leaves only work";
  }

 private:
  static constexpr std::string_view kOptimized = "optimized.onnx", kTrace = "trace.json";

  double open() {
    const double took_us = microseconds(answer_as<int64_t>(driver_.load("open", model_->model())));
    is_open_ = true;
    return took_us;
  }

  // Returns the graph that onnxruntime made of `ran`; null where it cannot save that, as with providers that compile
  // nodes.
  std::unique_ptr<const Graph> open_profiling(const Graph& ran) {
    is_open_ = false;
    const Path& kept = settings_.onnxruntime.save_optimized;
    const Path saved = driver_.folder() / kOptimized;
    // Matching reads no weight, so they are written to nowhere.
    std::error_code linked_already;
    if (kept.empty()) std::filesystem::create_symlink("/dev/null", Path(saved).concat(".data"), linked_already);
    try {
      driver_.load("open_profiling", ran.model(), [](JsonWriter& json) { json.member("optimized", kOptimized); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kEngine || !kept.empty() || !driver_.is_alive()) throw;
      driver_.load("open_profiling", ran.model(), [](JsonWriter& json) { json.member("optimized", ""); });
      return nullptr;
    }
    if (!kept.empty()) {
      const std::shared_ptr<const ModelProto> whole = load_model(saved, {.no_copy = true});
      save_model(
          *whole, kept,
          {.external_data = encode(*whole).size() > kProtobufLimit, .sources = files_of_model(model_->model(), {})});
    }
    return std::make_unique<const Graph>(load_model(saved, {.external_data = ExternalData::kLeave}));
  }

  Timeline end_profiling() {
    driver_.call("end_profiling", [](JsonWriter& json) { json.member("trace", kTrace); });
    driver_.require_space();  // onnxruntime does not notice that it could not write
    const Bytes trace = map_file(driver_.folder() / kTrace);
    if (!settings_.onnxruntime.save_trace.empty()) write_file(settings_.onnxruntime.save_trace, trace.text());
    return parse_trace(trace);
  }

  std::shared_ptr<const Graph> model_;
  SessionSettings settings_;
  Driver driver_;
  std::string version_;
  std::vector<std::string> providers_;
  std::optional<ResidentMemory> before_opening_;
  double startup_us_ = 0;
  bool is_open_ = false;
  std::optional<int> pool_threads_;
};

class OnnxruntimeEngine final : public Engine {
 public:
  explicit OnnxruntimeEngine(Path python) : python_(std::move(python)) {}

  std::string_view name() const override { return kOnnxruntime; }
  EngineHabits habits() const override { return onnxruntime_habits(); }

  std::unique_ptr<Session> open(std::shared_ptr<const Graph> model, const SessionSettings& settings) const override {
    return std::make_unique<OnnxruntimeSession>(python_, std::move(model), settings);
  }

 private:
  Path python_;
};

}  // namespace

std::shared_ptr<const Engine> find_onnxruntime(const EngineWishes& wishes, bool required) {
  const std::string& level = wishes.onnxruntime.opt_level;
  require(level.empty() || level == "disable" || level == "basic" || level == "extended" || level == "all",
          "the optimisation level is disable, basic, extended or all, not '{}'", level);
  const std::vector<Path> interpreters = interpreters_to_try(wishes.onnxruntime.python, wishes.default_python);
  if (const auto python = interpreter_for(onnxruntime_script(), interpreters, wishes.timeout_s))
    return std::make_shared<OnnxruntimeEngine>(*python);
  if (!required) return nullptr;
  fail(ErrorKind::kEngine,
       "onnxruntime is not installed for {0}. Install it with `{0} -m pip install onnxruntime`, name a Python that has "
       "it "
       "with --python, or use --engine builtin",
       interpreters.empty() ? "python3" : interpreters.front().native());
}

}  // namespace onnxscope
