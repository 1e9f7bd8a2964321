#include "onnxscope/base/os/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"

namespace onnxscope {
namespace {

// Tells a file from one that has replaced it, and from itself after a write.
auto identity_of(const struct stat& status) {
  return std::tuple(status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

struct Unmap {
  const void* start;
  size_t size;
  Path file;
  struct stat status;

  void operator()(void* mapping) const { munmap(mapping, size); }
};

}  // namespace

InputFile::InputFile(Path path) : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_system("open", path_.native());
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
}

void InputFile::read_at(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(file_.get(), into.data(), into.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("read", path_.native());
    require(count > 0, "{} became shorter while it was being read", path_.native());
    offset += count;
    into = into.subspan(count);
  }
}

Bytes InputFile::map() const {
  if (size_ > 0) {
    void* address = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.get(), 0);
    if (address == MAP_FAILED) fail_system("map", path_.native());
    std::error_code nameless;
    Unmap mapped{address, size_, std::filesystem::canonical(path_, nameless)};
    fstat(file_.get(), &mapped.status);
    return {std::shared_ptr<void>(address, std::move(mapped)), address, size_};
  }
  std::string contents;
  std::array<char, 1 << 16> block;
  while (const ssize_t count = read(file_.get(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) fail_system("read", path_.native());
    if (count > 0) contents.append(block.data(), count);
    if (contents.size() > limits::kStreamBytes) {
      fail(ErrorKind::kLimit, "{} has not ended after {} bytes: save it to a file first", path_.native(),
           limits::kStreamBytes);
    }
    check_interrupt();
  }
  return Bytes::from_string(std::move(contents));
}

std::optional<FilePlace> place_in_file(const Bytes& bytes) {
  const Unmap* mapped = std::get_deleter<Unmap>(bytes.owner());
  struct stat now {};
  if (mapped == nullptr || stat(mapped->file.c_str(), &now) != 0 || identity_of(now) != identity_of(mapped->status))
    return std::nullopt;
  return FilePlace{mapped->file, static_cast<uint64_t>(bytes.data() - static_cast<const std::byte*>(mapped->start))};
}

void release_mapped_pages(const Bytes& bytes) {
  if (std::get_deleter<Unmap>(bytes.owner()) == nullptr) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data() - into_page), into_page + bytes.size(), MADV_DONTNEED);
}

}  // namespace onnxscope
