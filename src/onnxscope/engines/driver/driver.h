#pragma once

#include <simdjson.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/os/child_process.h"
#include "onnxscope/base/os/temporary_folder.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

// What drives one engine from Python.
struct DriverScript {
  std::string_view engine;               // its name, for messages
  std::string_view source;               // builds on driver.py, which describes the protocol
  std::vector<std::string> environment;  // "NAME=VALUE", for variables that the user has not set
  std::vector<std::pair<std::string_view, std::string_view>> modules;  // files that it imports, and their sources
};

// A script in a child process, with a temporary folder of its own. There a crash or a hang is only an error, threads
// that spin can be stopped, and any environment's Python will do.
class Driver {
 public:
  using Answer = simdjson::dom::element;  // valid until the next call

  Driver(const DriverScript& script, const Path& python, std::optional<double> timeout_s);

  // Throws what the script refused or failed at. After a crash or a timeout, the driver is of no further use.
  Answer call(
      std::string_view method, FunctionRef<void(JsonWriter&)> write_arguments = [](JsonWriter&) {});

  // Imports the engine, and returns its version.
  std::string start();

  // A call whose `model` and `weights_folder` tell where to read `model`. A file that was written for it is gone
  // afterwards.
  Answer load(
      std::string_view method, const ModelProto& model, FunctionRef<void(JsonWriter&)> write_more = [](JsonWriter&) {});

  // Inputs are sent only when they differ from the last.
  void feed(const NamedValues& inputs);

  // These need a session to be open.
  std::vector<Datum> evaluate(const NamedValues& inputs, std::span<const std::string> names);
  std::vector<double> time(const NamedValues& inputs, int64_t runs);
  std::string python_code(const Path& model);

  void pause() { child_->pause(); }
  bool is_alive() const { return alive_; }
  ProcessId process() const { return child_->id(); }
  const TemporaryFolder& folder() const { return folder_; }

  // Where a full folder may be why something failed, throws that.
  void require_space() const;
  // The same for `write`, which writes temporary files.
  void with_space(FunctionRef<void()> write) const;

 private:
  std::string next_line();
  [[noreturn]] void report_crash();
  [[noreturn]] void report_full_folder() const;

  std::string_view engine_;
  std::optional<double> timeout_s_;
  TemporaryFolder folder_;
  std::optional<ChildProcess> child_;  // after the folder, so that it ends first
  bool alive_ = true;
  simdjson::dom::parser parser_;
  std::optional<NamedValues> fed_;
};

// The first of `interpreters` that has the script's package.
std::optional<Path> interpreter_for(const DriverScript& script, std::span<const Path> interpreters,
                                    std::optional<double> timeout_s);

// `given` if it is not empty. Otherwise `preferred`, or without that the one beside this program and python3 on the
// path.
std::vector<Path> interpreters_to_try(const Path& given, const Path& preferred);

}  // namespace onnxscope
