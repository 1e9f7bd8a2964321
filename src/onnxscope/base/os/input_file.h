#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/os/descriptor.h"
#include "onnxscope/base/os/file_stamp.h"

namespace onnxscope {

// "-" stands for standard input where a path is read, and for standard output where one is written.
inline bool is_standard_stream(const Path& path) { return path == "-"; }

// For "-", the file that standard input was redirected from, if there is one. Otherwise `path` itself.
Path file_behind(const Path& path);

class InputFile {
 public:
  explicit InputFile(Path path);

  // As it was when it was opened. Nothing for a pipe or a device.
  const std::optional<FileStamp>& stamp() const { return stamp_; }

  // 0 for a pipe, a device or anything else that only `map` can read.
  size_t size() const { return stamp_ ? stamp_->size : 0; }

  // Fills all of `into`. Several threads may read at once.
  void read_at(uint64_t offset, std::span<std::byte> into) const;

  // What cannot be mapped is read to its end instead.
  Bytes map() const;

 private:
  Path path_;
  Descriptor file_;
  std::optional<FileStamp> stamp_;
};

struct FilePlace {
  Path file;  // absolute, and without links
  uint64_t offset = 0;
};

// Where another process would find `bytes`. Nothing unless they lie in a mapped file that is still at its path,
// unchanged.
std::optional<FilePlace> place_in_file(const Bytes& bytes);

// Where `bytes` lie in a mapped file, takes their pages out of this process's resident memory. They stay readable.
void release_mapped_pages(const Bytes& bytes);

}  // namespace onnxscope
