#include "onnxscope/base/os/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/terminal.h"

namespace onnxscope {
namespace {

constexpr mode_t kNewFileMode = 0666;

Descriptor open_unnamed([[maybe_unused]] const Path& folder, [[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
  // Only /proc can give it a name later.
  if (access("/proc/self/fd", X_OK) == 0)
    return Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
#endif
  return Descriptor();
}

bool reserve_space(int file, uint64_t size) {
#ifdef __linux__
  if (size == 0 || fallocate(file, 0, 0, size) == 0) return true;
  if (errno == ENOSPC || errno == EDQUOT) return false;
#endif
  return ftruncate(file, size) == 0;
}

}  // namespace

StagedFile::StagedFile(Path destination, uint64_t size, bool durable)
    : destination_(std::move(destination)), durable_(durable) {
  struct stat old {};
  const bool replaces = stat(destination_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    errno = S_ISDIR(old.st_mode) ? EISDIR : EINVAL;
    fail_system("write", destination_.native());
  }
  if (replaces && access(destination_.c_str(), W_OK) != 0) fail_system("write", destination_.native());

  const mode_t mode = replaces ? old.st_mode & 0777 : kNewFileMode;
  file_ = open_unnamed(folder_of(destination_), mode);
  if (!file_) {
    temporary_ = unique_sibling(destination_);
    file_ = Descriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  }
  if (!file_ || !reserve_space(file_.get(), size)) {
    const int cause = errno;
    if (file_) unlink(temporary_.c_str());
    errno = cause;
    fail_system("write", destination_.native());
  }
  if (replaces) {
    // Only root may keep another's ownership, and some file systems have no modes: neither is a reason to fail.
    if (fchown(file_.get(), old.st_uid, old.st_gid) != 0) std::ignore = fchown(file_.get(), -1, old.st_gid);
    fchmod(file_.get(), mode);
  }
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void StagedFile::write_at(uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file_.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("write", destination_.native());
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void StagedFile::link_as(const Path& alias) const {
  flush();
  if (!try_link(alias)) {
    // Some file systems have no hard links. They have no unnamed files either, so there is a name to copy from.
    if (temporary_.empty()) fail_system("write", destination_.native());
    std::error_code error;
    std::filesystem::copy_file(temporary_, alias, error);
    const Descriptor copy(open(alias.c_str(), O_RDONLY | O_CLOEXEC));
    if (error) errno = error.value();
    if (error || (durable_ && fsync(copy.get()) != 0)) fail_system("write", destination_.native());
  }
  flush_folder();
}

void StagedFile::close() {
  flush();
  if (temporary_.empty()) {
    const Path name = unique_sibling(destination_);
    if (!try_link(name)) fail_system("write", destination_.native());
    temporary_ = name;
  }
  file_ = Descriptor();
}

void StagedFile::commit_as(const Path& name) {
  close();
  if (std::rename(temporary_.c_str(), name.c_str()) != 0) fail_system("replace", destination_.native());
  temporary_.clear();
  flush_folder();
}

bool StagedFile::try_link(const Path& name) const {
  const std::string source = temporary_.empty() ? fmt::format("/proc/self/fd/{}", file_.get()) : temporary_.native();
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void StagedFile::flush() const {
  if (durable_ && file_ && fsync(file_.get()) != 0) fail_system("flush", destination_.native());
}

void StagedFile::flush_folder() const {
  if (!durable_) return;
  const Descriptor folder(open(folder_of(destination_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || fsync(folder.get()) != 0) fail_system("flush", folder_of(destination_).native());
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

Path unique_sibling(const Path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format("onnxscope-{:08x}{:08x}.tmp", random(), random());
}

Path link_target(const Path& path) {
  constexpr int kMostLinks = 40;
  Path target = path;
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code not_a_link;
    const Path next = std::filesystem::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  errno = ELOOP;
  fail_system("write", path.native());
}

bool is_stream(const Path& path) {
  std::error_code missing;
  return is_standard_stream(path) || std::filesystem::is_other(path, missing);
}

OutputStream::OutputStream(Path path) : path_(std::move(path)) {
  if (is_standard_stream(path_)) return;
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file_) fail_system("write", path_.native());
}

void OutputStream::write(std::span<const std::byte> bytes) const {
  if (!file_) return write_standard_output({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_system("write", path_.native());
    if (count > 0) bytes = bytes.subspan(count);
    check_interrupt();
  }
}

}  // namespace onnxscope
