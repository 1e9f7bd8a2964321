#include "onnxscope/base/file.h"

#include <span>

#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/staged_file.h"

namespace onnxscope {

Bytes map_file(const Path& path) { return InputFile(path).map(); }

void write_file(const Path& path, std::string_view contents) {
  const auto bytes = std::as_bytes(std::span(contents));
  if (is_stream(path)) return OutputStream(path).write(bytes);
  StagedFile file(link_target(path), bytes.size());
  file.write_at(0, bytes);
  file.commit();
}

}  // namespace onnxscope
