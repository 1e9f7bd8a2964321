#include "onnxscope/base/os/output_path.h"

#include <unistd.h>

#include <cerrno>
#include <map>
#include <optional>
#include <system_error>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/file_stamp.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/staged_file.h"

namespace onnxscope {

void check_output_path(const Path& output, std::span<const Path> inputs) {
  require(!output.empty(), "the name of a file to write is empty");
  check_inputs_are_spared({&output, 1}, inputs);
  if (is_standard_stream(output)) return;
  std::error_code missing;
  if (std::filesystem::is_directory(output, missing)) {
    errno = EISDIR;
    fail_system("write", output.native());
  }
  if (access(output.c_str(), W_OK) != 0 && errno != ENOENT) fail_system("write", output.native());
  if (is_stream(output)) return;
  // A file is replaced by another, so even one that exists needs its folder to be writable.
  const Path folder = folder_of(link_target(output));
  const std::string action = fmt::format("write in the folder '{}'", folder.native());
  if (access(folder.c_str(), W_OK | X_OK) != 0) fail_system(action, output.native());
}

void check_inputs_are_spared(std::span<const Path> outputs, std::span<const Path> inputs) {
  std::map<FileId, const Path*> read;
  for (const Path& input : inputs) {
    if (const auto stamp = is_standard_stream(input) ? stamp_of(STDIN_FILENO) : stamp_of(input))
      read.emplace(stamp->id, &input);
  }
  for (const Path& output : outputs) {
    const auto stamp = is_standard_stream(output) ? stamp_of(STDOUT_FILENO) : stamp_of(output);
    const auto same = stamp ? read.find(stamp->id) : read.end();
    if (same == read.end()) continue;
    naming_file(output, [&] {
      fail("writing this would destroy {}, which is part of the input: choose another name", same->second->native());
    });
  }
}

}  // namespace onnxscope
