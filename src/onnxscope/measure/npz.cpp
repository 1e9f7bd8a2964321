#include "onnxscope/measure/npz.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <memory>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/graph/tensor_file.h"

namespace onnxscope {
namespace {

// Of the archive's current entry.
Bytes unpacked_entry(unzFile archive, uint64_t size) {
  constexpr size_t kStep = 1 << 26;
  if (size > limits::kDecompressedBytes)
    fail(ErrorKind::kLimit, "it unpacks to more than {} bytes", limits::kDecompressedBytes);
  const Buffer contents(size);
  require(unzOpenCurrentFile(archive) == UNZ_OK, "it is packed in a way that NumPy does not use");
  for (size_t done = 0; done < size;) {
    check_interrupt();
    const int count = unzReadCurrentFile(archive, contents.data() + done, std::min<size_t>(size - done, kStep));
    require(count > 0, "it is damaged");
    done += count;
  }
  require(unzCloseCurrentFile(archive) == UNZ_OK, "it is damaged: its checksum is wrong");
  return contents.bytes();
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> load_npz(const Path& path) {
  constexpr std::string_view kSuffix = ".npy";
  const InputFile can_be_opened(path);
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  require(archive != nullptr, "this is not a whole .npz file, as numpy.savez writes it");
  std::vector<std::pair<std::string, Tensor>> arrays;
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 entry{};
    std::string name(UINT16_MAX, '\0');
    require(status == UNZ_OK && unzGetCurrentFileInfo64(archive.get(), &entry, name.data(), name.size(), nullptr, 0,
                                                        nullptr, 0) == UNZ_OK,
            "the .npz file is empty or damaged");
    name.resize(entry.size_filename);
    if (!name.ends_with(kSuffix) || name.starts_with("__MACOSX/")) continue;
    name.resize(name.size() - kSuffix.size());
    try {
      arrays.emplace_back(name, parse_npy(unpacked_entry(archive.get(), entry.uncompressed_size)));
    } catch (Error& error) {
      error.at_tensor(name);
      throw;
    }
  }
  return arrays;
}

}  // namespace onnxscope
