#pragma once

#include <string>
#include <string_view>

#include "onnxscope/base/file.h"

namespace onnxscope {

// Throws where a location that a tensor names would lead out of any folder.
Path checked_location(std::string_view location);

// The folder of a model's file, which external data may not leave.
class ModelFolder {
 public:
  explicit ModelFolder(const Path& folder);
  static ModelFolder of_model(const Path& model);

  // The file to read for a location that a tensor names. It may be missing. Throws where it lies outside.
  Path file_to_read(std::string_view location) const;

  // The same for writing, where a link in the last place would be replaced and so is not followed.
  Path file_to_write(std::string_view location) const;

  // The file that a caller's own `location` means: one that leads into the folder as it stands, or else is taken from
  // it.
  Path file_meant_by(const Path& argument) const;

  // What tensors must name to reach that file. Throws where it lies outside.
  std::string location_meant_by(const Path& argument) const;

  const Path& path() const { return folder_; }

 private:
  bool is_in_hub_cache(const Path& named, const Path& real) const;

  Path folder_;
  Path blobs_;  // in Hugging Face's cache, the folder that a model and its data both link into
};

}  // namespace onnxscope
