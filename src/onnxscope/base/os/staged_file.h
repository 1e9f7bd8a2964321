#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "onnxscope/base/file.h"
#include "onnxscope/base/os/descriptor.h"

namespace onnxscope {

// A new file, written out of sight, that takes its destination's place in one step and keeps its permissions. A link at
// the destination is replaced, not followed. Without `commit`, nothing changes.
class StagedFile {
 public:
  // Reserves all `size` bytes, which read as zeros. `durable` makes each step reach the disk before it returns.
  StagedFile(Path destination, uint64_t size, bool durable = false);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  // Several threads may write at once.
  void write_at(uint64_t offset, std::span<const std::byte> bytes) const;

  // Where the file is durable, waits for its contents to reach the disk. The steps below do so too.
  void flush() const;

  // Makes the finished contents visible under a second, unused name in the same folder.
  void link_as(const Path& alias) const;

  // Gives up the descriptor of a finished file, for callers that stage more files than a process may hold open.
  void close();

  void commit() { commit_as(destination_); }

  // Leaves the destination as it is, and takes another name in the same folder.
  void commit_as(const Path& name);

 private:
  bool try_link(const Path& name) const;
  void flush_folder() const;

  Path destination_;
  Path temporary_;  // empty while the file has no name, so that a kill leaves nothing behind
  Descriptor file_;
  bool durable_;
};

// "." for a bare name.
Path folder_of(const Path& file);

// A name beside `path` that nothing has, nor will.
Path unique_sibling(const Path& path);

// Where writing to `path` leads, through any links.
Path link_target(const Path& path);

// A pipe, terminal or device, or "-", which must be written in order and in place.
bool is_stream(const Path& path);

class OutputStream {
 public:
  explicit OutputStream(Path path);
  void write(std::span<const std::byte> bytes) const;

 private:
  Path path_;
  Descriptor file_;
};

}  // namespace onnxscope
