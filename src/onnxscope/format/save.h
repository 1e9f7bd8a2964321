#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/format/file_kind.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/pieces.h"

namespace onnxscope {

struct SaveOptions {
  std::optional<ModelFormat> format;  // by default, as the extension says

  // Moves large weights to a file of their own. Giving a location is enough to turn this on.
  bool external_data = false;
  Path location;  // by default, the model's name and ".data"
  bool all_tensors_to_one_file = true;
  int64_t size_threshold = 1024;
  bool convert_attribute = false;   // also those that are no initializers
  bool convert_typed_data = false;  // also those that are not in raw_data
  int64_t alignment = 0;
  int64_t max_external_file_size = 0;  // past this, weights go on in LOCATION.1, LOCATION.2, ...

  bool allow_large = false;  // a model file of 2 GiB or more
  bool durable = false;
  std::function<void(int64_t written, int64_t total)> progress;  // the total of a text is unknown, and given as 0

  // What the model was made from, as files_of_model lists it. Replacing any of these is refused, unless the model is
  // saved in place of the first.
  std::vector<Path> sources;
};

// Throws where the model's own file could not be saved at `path`. It needs no model, and so can come before the work.
void check_save_path(const Path& path, const SaveOptions& options);

// Everything that saving a model will write. Making it changes no file, and takes what it needs of the model.
class PendingSave {
 public:
  PendingSave(const ModelProto& model, Path path, SaveOptions options);

  // Whenever this is stopped, `path` holds the old model or the new one, whole, with its own weights. Of two saves
  // at once, one wins.
  void commit() const;

  // For a caller that writes the model's own bytes itself, and so gives up that promise.
  void commit_data_files() const;
  void write_model(FunctionRef<void(const Bytes&)> sink) const;

  // Bytes that are ready, or a model to print: its text is several times its size, and so is never held whole.
  using ModelFile = std::variant<Pieces, ModelProto>;

  struct DataFile {
    Path path;
    Path interim_path;  // by which the new model finds it until the old one is gone
    Pieces contents;
  };

 private:
  bool endangers_old_model(const Path& destination) const;
  bool try_commit(const Path& destination, bool by_interim_names) const;

  Path path_;
  SaveOptions options_;
  std::vector<DataFile> data_files_;
  ModelFile model_, interim_model_;
};

// The model may be mapped from the very files that are replaced.
void save_model(const ModelProto& model, const Path& path, const SaveOptions& options = {});

}  // namespace onnxscope
