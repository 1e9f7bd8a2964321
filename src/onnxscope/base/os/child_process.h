#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/base/os/descriptor.h"
#include "onnxscope/base/os/this_process.h"

namespace onnxscope {

// A program that we talk with in lines of text, both ways over its standard input. It is killed with this object, and
// with this process. It leads a process group of its own, so that Ctrl-C is ours to handle.
class ChildProcess {
 public:
  // What it prints goes to `log`. Its environment is ours, and those "NAME=VALUE" of `defaults` that ours does not set.
  ChildProcess(const Path& program, const std::vector<std::string>& arguments, const Path& log,
               const std::vector<std::string>& defaults = {});
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  ProcessId id() const { return id_; }

  // Stops all of its threads, spinning or not, until the next `send`.
  void pause();

  // A child that has gone shows in the next `receive`.
  void send(std::string_view line);
  // Nothing once it has hung up.
  std::optional<std::string> receive();

  // After it has hung up: "exited with status 1", "was killed by signal 11 (Segmentation fault)".
  std::string describe_end();

 private:
  ProcessId id_ = -1;
  bool paused_ = false;
  Descriptor channel_;
  std::string received_;
};

// A name without a slash is looked for on PATH.
std::optional<Path> find_program(const Path& name);

}  // namespace onnxscope
