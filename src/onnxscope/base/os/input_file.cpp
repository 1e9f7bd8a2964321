#include "onnxscope/base/os/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"

namespace onnxscope {
namespace {

Descriptor open_to_read(const Path& path) {
  return Descriptor(is_standard_stream(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

struct Unmap {
  const void* start;
  size_t size;
  Path file;
  std::optional<FileStamp> stamp;

  void operator()(void* mapping) const { munmap(mapping, size); }
};

}  // namespace

Path file_behind(const Path& path) {
  if (!is_standard_stream(path) || !InputFile(path).stamp()) return path;
  constexpr std::string_view kUnlinked = " (deleted)";  // as it is, too, once a save has replaced it
  std::error_code unknown;
  std::string name = std::filesystem::read_symlink("/proc/self/fd/0", unknown);
  if (name.ends_with(kUnlinked) && !stamp_of(name)) name.resize(name.size() - kUnlinked.size());
  return stamp_of(name) ? Path(name) : path;
}

InputFile::InputFile(Path path) : path_(std::move(path)), file_(open_to_read(path_)) {
  if (!file_) fail_system("open", path_.native());
  // Of standard input that was partly read, only the rest counts.
  if (!is_standard_stream(path_) || lseek(file_.get(), 0, SEEK_CUR) == 0) stamp_ = stamp_of(file_.get());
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
  if (size() > 0) {
    void* address = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, file_.get(), 0);
    if (address == MAP_FAILED) fail_system("map", path_.native());
    std::error_code nameless;
    Unmap mapped{address, size(), std::filesystem::canonical(file_behind(path_), nameless), stamp_};
    return {std::shared_ptr<void>(address, std::move(mapped)), address, size()};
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
  if (mapped == nullptr || stamp_of(mapped->file) != mapped->stamp) return std::nullopt;
  return FilePlace{mapped->file, static_cast<uint64_t>(bytes.data() - static_cast<const std::byte*>(mapped->start))};
}

void release_mapped_pages(const Bytes& bytes) {
  if (std::get_deleter<Unmap>(bytes.owner()) == nullptr) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data() - into_page), into_page + bytes.size(), MADV_DONTNEED);
}

}  // namespace onnxscope
