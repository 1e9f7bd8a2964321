#pragma once

#include "onnxscope/base/file.h"

namespace onnxscope {

// An advisory lock on a folder itself, between threads and between processes. It makes no file, and needs no right to
// write. It ends with the process, and a forked child does not inherit it. Where the system refuses such locks, none is
// held and nothing waits.
class FolderLock {
 public:
  enum class Mode {
    kExclusive,     // waits, until Ctrl-C
    kSharedIfFree,  // never waits
  };

  FolderLock(const Path& folder, Mode mode);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  bool is_held() const { return is_held_; }

 private:
  bool is_held_ = false;
};

}  // namespace onnxscope
