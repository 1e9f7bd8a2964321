#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/file.h"
#include "onnxscope/format/file_kind.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

enum class ExternalData {
  kLoad,
  kLoadIfPresent,  // tensors whose file is missing stay unloaded
  kLeave,
};

struct LoadOptions {
  // Maps the files instead of reading them: no weight is touched, but the files must not change while the model lives.
  bool no_copy = false;
  ExternalData external_data = ExternalData::kLoad;
  // The weights file, in place of the one that the tensors name.
  Path location;
  // Drops payloads of `raw_data_threshold` bytes or more, without reading them.
  bool skip_raw_data = false;
  int64_t raw_data_threshold = 1024;
  bool require_graph = true;
  std::optional<ModelFormat> format;  // by default, as the extension says, or without one the contents
};

// Reads a model in any ModelFormat. A file that is something else is named for what it is. "-" is standard input.
// Beside a save, this gives the old model or the new one.
std::shared_ptr<ModelProto> load_model(const Path& path, const LoadOptions& options = {});

// The same for contents that were already read from `path`. That is empty where they came from no file.
std::shared_ptr<ModelProto> load_model(const Bytes& contents, const Path& path, const LoadOptions& options);

// The same for contents read through `descriptor`, which is still open. If a save has since replaced the model's
// external data, this loads the new model instead.
std::shared_ptr<ModelProto> load_opened_model(int descriptor, const Bytes& contents, const Path& path,
                                              const LoadOptions& options);

// What analysis wants: mapped, and content with a missing weights file.
inline std::shared_ptr<ModelProto> map_model(const Path& path) {
  return load_model(path, {.no_copy = true, .external_data = ExternalData::kLoadIfPresent});
}

// A binary model, whose payloads are views of `bytes`. External data is left unloaded.
inline std::shared_ptr<ModelProto> parse_model(const Bytes& bytes) { return load_model(bytes, {}, {}); }

}  // namespace onnxscope
