#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "onnxscope/base/file.h"

namespace onnxscope {

// The same under all of a file's names. Once the file is gone and closed, another may get it.
struct FileId {
  uint64_t device = 0, inode = 0;

  auto operator<=>(const FileId&) const = default;
};

// Tells a file from one that has replaced it, and from itself after a write.
struct FileStamp {
  FileId id;
  uint64_t size = 0;
  int64_t modified_seconds = 0, modified_nanoseconds = 0;

  bool operator==(const FileStamp&) const = default;
};

// Of a regular file, through any links. Nothing for what is missing, or of another kind.
std::optional<FileStamp> stamp_of(const Path& path);
std::optional<FileStamp> stamp_of(int descriptor);

}  // namespace onnxscope
