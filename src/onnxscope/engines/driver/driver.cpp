#include "onnxscope/engines/driver/driver.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/engines/driver/model_file.h"
#include "onnxscope/engines/driver/values.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {
namespace {

constexpr std::string_view kSharedScript =
#include "embedded/driver.py.inc"
    ;

// Tensors never change once they are filled, so the same memory means the same values.
bool is_same_tensor(const Tensor& a, const Tensor& b) {
  return a.storage() == b.storage() && a.type() == b.type() && a.shape() == b.shape();
}

bool is_same_input(const NamedValues::value_type& a, const NamedValues::value_type& b) {
  return a.first == b.first && a.second.kind == b.second.kind && is_same_tensor(a.second.tensor, b.second.tensor) &&
         std::ranges::equal(a.second.sequence, b.second.sequence, is_same_tensor);
}

}  // namespace

Driver::Driver(const DriverScript& script, const Path& python, std::optional<double> timeout_s)
    : engine_(script.engine), timeout_s_(timeout_s) {
  with_space([&] {
    write_file(folder_ / "driver.py", kSharedScript);
    write_file(folder_ / "__main__.py", script.source);
    for (const auto& [name, source] : script.modules) write_file(folder_ / name, source);
  });
  // Run as a folder, the scripts find each other whatever the environment. Paths reach them as UTF-8 in any locale.
  const std::vector<std::string> arguments{"-Xutf8", "-B", folder_.path().native()};
  child_.emplace(python, arguments, folder_ / "log", script.environment);
}

Driver::Answer Driver::call(std::string_view method, FunctionRef<void(JsonWriter&)> write_arguments) {
  if (!alive_) fail(ErrorKind::kEngine, "the process that runs {} was given up", engine_);
  JsonWriter json;
  json.member("method", method);
  write_arguments(json);
  std::string request = std::move(json).finish();
  std::erase(request, '\n');
  child_->send(request);
  while (true) {
    Answer answer, result;
    std::string_view text;
    if (parser_.parse(next_line()).get(answer) != simdjson::SUCCESS)
      fail(ErrorKind::kEngine, "the process that runs {} gave an answer that is not JSON", engine_);
    if (answer["ok"].get(result) == simdjson::SUCCESS) return result;
    if (answer["refused"].get(text) == simdjson::SUCCESS) fail("{}", text);
    if (answer["failed"].get(text) != simdjson::SUCCESS) continue;  // a heartbeat
    require_space();
    fail(ErrorKind::kEngine, "{}", text);
  }
}

std::string Driver::start() {
  // Between the runs of a long series it says that it is working, so that the timeout is one for each run.
  constexpr double kHeartbeatsPerTimeout = 20;
  const auto heartbeat_s = timeout_s_ ? std::optional(*timeout_s_ / kHeartbeatsPerTimeout) : std::nullopt;
  return std::string(
      answer_as<std::string_view>(call("start", [&](JsonWriter& json) { json.member("heartbeat_s", heartbeat_s); })));
}

Driver::Answer Driver::load(std::string_view method, const ModelProto& model,
                            FunctionRef<void(JsonWriter&)> write_more) {
  const TemporaryFolder folder;
  ModelFile file;
  with_space([&] { file = file_for(model, folder.path()); });
  return call(method, [&](JsonWriter& json) {
    json.member("model", file.path.native());
    json.member("weights_folder", file.weights_folder.native());
    write_more(json);
  });
}

std::vector<Datum> Driver::evaluate(const NamedValues& inputs, std::span<const std::string> names) {
  feed(inputs);
  const Answer answer =
      call("evaluate", [&](JsonWriter& json) { json.member("names", std::vector(names.begin(), names.end())); });
  std::vector<Datum> outputs;
  for (const Answer output : answer_as<simdjson::dom::array>(answer))
    outputs.push_back(receive_value(output, folder_.path()));
  if (outputs.size() != names.size())
    fail(ErrorKind::kEngine, "{} gave {} of {} outputs", engine_, outputs.size(), names.size());
  return outputs;
}

std::vector<double> Driver::time(const NamedValues& inputs, int64_t runs) {
  feed(inputs);
  const Answer answer = call("time", [&](JsonWriter& json) { json.member("runs", runs); });
  std::vector<double> times;
  for (const Answer time : answer_as<simdjson::dom::array>(answer))
    times.push_back(microseconds(answer_as<int64_t>(time)));
  if (std::ssize(times) != runs) fail(ErrorKind::kEngine, "{} gave {} times for {} runs", engine_, times.size(), runs);
  return times;
}

std::string Driver::python_code(const Path& model) {
  const Answer lines = call("python_code", [&](JsonWriter& json) { json.member("model", model.native()); });
  std::string code;
  for (const Answer line : answer_as<simdjson::dom::array>(lines))
    code.append(answer_as<std::string_view>(line)) += '\n';
  return code;
}

void Driver::require_space() const {
  if (folder_.is_full()) report_full_folder();
}

void Driver::with_space(FunctionRef<void()> write) const {
  try {
    write();
  } catch (const Error& error) {
    if (error.system_code() == ENOSPC || error.system_code() == EDQUOT) report_full_folder();
    throw;
  }
}

void Driver::report_full_folder() const {
  throw Error(ErrorKind::kSystem,
              fmt::format("the temporary folder {} is full: free some space, or name another folder with TMPDIR",
                          folder_.path().parent_path().native()),
              ENOSPC);
}

void Driver::feed(const NamedValues& inputs) {
  if (fed_ && std::ranges::equal(*fed_, inputs, is_same_input)) return;
  fed_.reset();
  call("feed", [&](JsonWriter& json) { with_space([&] { send_values(json.key("inputs"), inputs, folder_.path()); }); });
  fed_ = inputs;
}

std::string Driver::next_line() {
  alive_ = false;  // until it answers
  std::optional<std::string> line;
  try {
    const TimeLimit limit(timeout_s_);
    line = child_->receive();
  } catch (const Error&) {
    child_->pause();  // it may be spinning, and others are still being measured
    throw;
  }
  if (!line) report_crash();
  alive_ = true;
  return std::move(*line);
}

void Driver::report_crash() {
  constexpr size_t kQuotedBytes = 600;
  const std::string end = child_->describe_end();
  check_interrupt();
  require_space();
  const Bytes log = map_file(folder_ / "log");
  std::string_view last = log.text().substr(0, log.text().find_last_not_of(" \r\n") + 1);
  last.remove_prefix(last.size() - std::min(last.size(), kQuotedBytes));
  fail(ErrorKind::kEngine, "the process that runs {} {}{}{}", engine_, end,
       last.empty() ? "" : ". It last said: ", last);
}

std::optional<Path> interpreter_for(const DriverScript& script, std::span<const Path> interpreters,
                                    std::optional<double> timeout_s) {
  for (const Path& python : interpreters) {
    if (answer_as<bool>(Driver(script, python, timeout_s).call("is_installed"))) return python;
  }
  return std::nullopt;
}

std::vector<Path> interpreters_to_try(const Path& given, const Path& preferred) {
  if (!given.empty()) {
    const std::optional<Path> found = find_program(given);
    require(found.has_value(), "--python: '{}' is not a program", given.native());
    return {*found};
  }
  std::vector<Path> names{preferred};
  if (preferred.empty()) names = {own_executable().parent_path() / "python3", "python3"};
  std::vector<Path> found;
  for (const Path& name : names) {
    const std::optional<Path> program = find_program(name);
    if (program && std::ranges::count(found, *program) == 0) found.push_back(*program);
  }
  return found;
}

}  // namespace onnxscope
