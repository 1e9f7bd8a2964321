#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/model_folder.h"

namespace onnxscope {

// What a tensor's external_data says.
struct ExternalReference {
  std::string location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

// Where a location led when the model was loaded.
struct DataOrigin {
  std::string location;
  Path file;
  std::optional<FileStamp> stamp;  // nothing if the file was missing
};

// Throws, naming the tensor, where the entries are malformed.
ExternalReference external_reference(const TensorProto& tensor);

// Drops the tensor's payload, and points it at a file instead.
void set_external_reference(TensorProto& tensor, const ExternalReference& reference);

// Whether the payload is in a file, and has not been read from it.
bool awaits_external_data(const TensorProto& tensor);

// Loads those of `tensors` that await it, as `options` say. After an error, some may be loaded and others not.
void load_external_data(std::span<TensorProto* const> tensors, const ModelFolder& folder, const LoadOptions& options);

// Gives each of `tensors` that awaits its data the origin from which load_external_data would take it. A location that
// would be refused gets none.
void note_origins(std::span<TensorProto* const> tensors, const ModelFolder& folder, const LoadOptions& options);

// Part of a file, read by all threads.
Bytes read_in_parallel(const InputFile& file, uint64_t offset, size_t size);

}  // namespace onnxscope
