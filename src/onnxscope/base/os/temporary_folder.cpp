#include "onnxscope/base/os/temporary_folder.h"

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <system_error>

#include "onnxscope/base/error.h"

namespace onnxscope {

TemporaryFolder::TemporaryFolder() {
  std::error_code unusable;
  const Path parent = std::filesystem::temp_directory_path(unusable);
  std::string name = std::filesystem::absolute(unusable ? "/tmp" : parent) / "onnxscope-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_system("make a temporary folder", name);
  path_ = name;
}

bool TemporaryFolder::is_full() const {
  constexpr uintmax_t kNextToNothing = 1 << 20;
  std::error_code unknown;
  return std::filesystem::space(path_, unknown).available < kNextToNothing;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code harmless;
  std::filesystem::remove_all(path_, harmless);
}

}  // namespace onnxscope
