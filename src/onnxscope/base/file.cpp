#include "onnxscope/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "onnxscope/base/descriptor.h"
#include "onnxscope/base/error.h"

namespace onnxscope {

Bytes map_file(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) fail_system("open", path.native());
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const size_t size = status.st_size;
    void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (address == MAP_FAILED) fail_system("map", path.native());
    return {std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); }), address, size};
  }
  std::string contents;
  std::array<char, 1 << 16> block;
  while (const ssize_t count = read(file.get(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) fail_system("read", path.native());
    if (count > 0) contents.append(block.data(), count);
  }
  return Bytes::from_string(std::move(contents));
}

void write_file(const Path& path, std::string_view contents) {
  const std::string sibling = fmt::format("{}.{}.tmp", path.native(), getpid());
  const Descriptor file(open(sibling.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) fail_system("write", path.native());
  try {
    while (!contents.empty()) {
      const ssize_t count = write(file.get(), contents.data(), contents.size());
      if (count < 0 && errno != EINTR) fail_system("write", path.native());
      if (count > 0) contents.remove_prefix(count);
    }
    if (rename(sibling.c_str(), path.c_str()) != 0) fail_system("replace", path.native());
  } catch (...) {
    unlink(sibling.c_str());
    throw;
  }
}

}  // namespace onnxscope
