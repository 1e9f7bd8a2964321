#pragma once

#include <filesystem>
#include <string_view>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/error.h"

namespace onnxscope {

using Path = std::filesystem::path;

// The file's contents, mapped. What cannot be mapped, such as a pipe, is read to its end instead.
Bytes map_file(const Path& path);

// Replaces the file with `contents` in one step: a reader, or a crash, sees the old contents or the new.
void write_file(const Path& path, std::string_view contents);

// Returns what `work` does, and names the file, if there is one, in what it throws.
template <class Work>
auto naming_file(const Path& path, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.kind() != ErrorKind::kInterrupted) error.in_file(path.native());
    throw;
  }
}

}  // namespace onnxscope
