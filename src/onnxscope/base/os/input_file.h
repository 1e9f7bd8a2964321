#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/os/descriptor.h"

namespace onnxscope {

class InputFile {
 public:
  explicit InputFile(Path path);

  // 0 for a pipe, a device or anything else that only `map` can read.
  size_t size() const { return size_; }

  // Fills all of `into`. Several threads may read at once.
  void read_at(uint64_t offset, std::span<std::byte> into) const;

  // What cannot be mapped is read to its end instead.
  Bytes map() const;

 private:
  Path path_;
  Descriptor file_;
  size_t size_ = 0;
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
