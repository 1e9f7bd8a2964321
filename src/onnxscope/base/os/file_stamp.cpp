#include "onnxscope/base/os/file_stamp.h"

#include <sys/stat.h>

namespace onnxscope {
namespace {

std::optional<FileStamp> stamp_from(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return std::nullopt;
#ifdef __APPLE__
  const timespec changed = status.st_mtimespec;
#else
  const timespec changed = status.st_mtim;
#endif
  const FileId id{static_cast<uint64_t>(status.st_dev), status.st_ino};
  return FileStamp{id, static_cast<uint64_t>(status.st_size), changed.tv_sec, changed.tv_nsec};
}

}  // namespace

std::optional<FileStamp> stamp_of(const Path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? stamp_from(status) : std::nullopt;
}

std::optional<FileStamp> stamp_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? stamp_from(status) : std::nullopt;
}

}  // namespace onnxscope
