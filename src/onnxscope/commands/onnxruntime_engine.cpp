#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/child_process.h"
#include "onnxscope/commands/engine.h"
#include "onnxscope/commands/onnxruntime_job.h"
#include "onnxscope/engines/onnxruntime/node_names.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/format/load.h"

namespace onnxscope {
namespace {

constexpr std::string_view kDriverScript =
#include "embedded/onnxruntime_driver.py.inc"
    ;

// One request to the script, and one answer, for each step.
class OnnxruntimeEngine final : public Engine {
 public:
  OnnxruntimeEngine(const Workload& workload, Path path, const ProfileOptions& options)
      : workload_(workload), path_(std::move(path)), options_(options) {
    write_file(folder_ / "driver.py", kDriverScript);
  }

  // Whether that interpreter has onnxruntime.
  bool start(const Path& python) {
    // Paths reach it as UTF-8, which it must not spell anew for the locale.
    child_.emplace(python, std::vector<std::string>{"-Xutf8", (folder_ / "driver.py").native()}, folder_ / "log");
    version_ = ask("version");
    return !version_.empty();
  }

  double open_session() override {
    ran_ = with_traceable_names(workload_.analysis.graph);
    job_ = write_job(folder_, *ran_, ran_ == workload_.analysis.graph ? path_ : Path(), workload_.inputs, options_);
    provider_ = ask("prepare");
    return times_in(ask("open"), 1).front();
  }

  std::vector<double> run(int64_t runs) override { return times_in(ask(fmt::format("run {}", runs)), runs); }

  ProfiledRuns run_profiled(int64_t runs) override {
    const int64_t warmup_runs = options_.warmup == 0 ? 0 : 1;
    const bool saved_optimized = ask(fmt::format("profile {}", warmup_runs + runs)) == "optimized";
    child_.reset();
    const Bytes trace = map_file(job_.trace);
    if (!options_.onnxruntime.save_trace.empty()) write_file(options_.onnxruntime.save_trace, trace.text());
    ProfiledRuns profiled{.recording = {parse_trace(trace)}, .warmup_runs = warmup_runs, .starts_cold = true};
    threads_ = profiled.recording.timeline.pool_threads;

    std::optional<Graph> optimized;
    if (saved_optimized)
      optimized.emplace(load_model(job_.optimized, {.no_copy = true, .external_data = ExternalData::kLeave}));
    profiled.attribution =
        attribute(profiled.recording.timeline, workload_.analysis, *ran_, optimized ? &*optimized : nullptr);
    if (!optimized) {
      profiled.attribution.warnings.push_back(
          {"no-optimized-model",
           "onnxruntime could not save its optimised model, so kernels are matched by name and order"});
    }
    return profiled;
  }

  Report::Engine description() const override {
    Report::Engine engine{"onnxruntime", version_, provider_, options_.threads > 0 ? options_.threads : threads_};
    const OnnxruntimeOptions& given = options_.onnxruntime;
    if (!given.opt_level.empty()) engine.options.push_back({"opt_level", given.opt_level});
    for (const auto* settings : {&given.provider_options, &given.session_options}) {
      for (const auto& [key, value] : *settings) engine.options.push_back({key, value});
    }
    return engine;
  }

  ProcessId process() const override { return child_->id(); }

 private:
  std::string ask(std::string_view request) {
    child_->send(request);
    const std::optional<std::string> answer = child_->receive();
    if (!answer) report_crash();
    const size_t space = std::min(answer->find(' '), answer->size());
    const std::string_view verdict = std::string_view(*answer).substr(0, space);
    std::string text = answer->substr(std::min(space + 1, answer->size()));
    if (verdict != "ok") fail(verdict == "refused" ? ErrorKind::kBadInput : ErrorKind::kEngine, "{}", text);
    return text;
  }

  [[noreturn]] void report_crash() {
    constexpr size_t kQuotedBytes = 600;
    const std::string end = child_->describe_end();
    check_interrupt();
    const Bytes log = map_file(folder_ / "log");
    std::string_view last = log.text().substr(0, log.text().find_last_not_of(" \r\n") + 1);
    last.remove_prefix(last.size() - std::min(last.size(), kQuotedBytes));
    fail(ErrorKind::kEngine, "the process that runs onnxruntime {}{}{}", end,
         last.empty() ? "" : ". It last said: ", last);
  }

  // The script counts in nanoseconds.
  static std::vector<double> times_in(std::string_view text, int64_t expected) {
    std::vector<double> times;
    for (const char *at = text.data(), *end = at + text.size(); at < end; ++at) {
      Nanoseconds time = 0;
      at = std::from_chars(at, end, time).ptr;
      times.push_back(microseconds(time));
    }
    if (std::ssize(times) != expected)
      fail(ErrorKind::kEngine, "onnxruntime gave {} times for {} runs", times.size(), expected);
    return times;
  }

  const Workload& workload_;
  Path path_;
  const ProfileOptions& options_;
  TemporaryFolder folder_;
  std::optional<ChildProcess> child_;  // after the folder, so that it ends first
  std::shared_ptr<const Graph> ran_;
  OnnxruntimeJob job_;
  std::string version_, provider_;
  std::optional<int> threads_;
};

std::vector<Path> interpreters_to_try(const ProfileOptions& options) {
  if (const Path& given = options.onnxruntime.python; !given.empty()) {
    const std::optional<Path> found = find_program(given);
    require(found.has_value(), "--python: '{}' is not a program", given.native());
    return {*found};
  }
  std::vector<Path> names{options.default_python};
  if (options.default_python.empty()) names = {own_executable().parent_path() / "python3", "python3"};
  std::vector<Path> found;
  for (const Path& name : names) {
    const std::optional<Path> program = find_program(name);
    if (program && std::ranges::count(found, *program) == 0) found.push_back(*program);
  }
  return found;
}

}  // namespace

std::unique_ptr<Engine> onnxruntime_engine(const Workload& workload, const Path& path, const ProfileOptions& options,
                                           bool required) {
  auto engine = std::make_unique<OnnxruntimeEngine>(workload, path, options);
  const std::vector<Path> interpreters = interpreters_to_try(options);
  for (const Path& python : interpreters) {
    if (engine->start(python)) return engine;
  }
  if (!required) return nullptr;
  const std::string python = interpreters.empty() ? "python3" : interpreters.front().native();
  fail(ErrorKind::kEngine,
       "onnxruntime is not installed for {0}. Install it with `{0} -m pip install onnxruntime`, name a Python that has "
       "it "
       "with --python, or use --engine builtin",
       python);
}

}  // namespace onnxscope
