#pragma once

#include <string_view>

#include "onnxscope/base/file.h"

namespace onnxscope {

// A new, private folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  Path operator/(std::string_view name) const { return path_ / name; }
  const Path& path() const { return path_; }

  // Whether its file system has next to no space left.
  bool is_full() const;

 private:
  Path path_;
};

}  // namespace onnxscope
