#include "onnxscope/format/model_folder.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

// Absolute, and without links as far as it exists.
Path real_path(const Path& path) {
  std::error_code error;
  Path real = std::filesystem::absolute(path.empty() ? "." : path, error);
  if (!error) real = std::filesystem::weakly_canonical(real, error);
  if (error) {
    errno = error.value();
    fail_system("resolve", path.native());
  }
  return real.has_filename() ? real : real.parent_path();
}

Path with_real_folder(const Path& file) { return real_path(file.parent_path()) / file.filename(); }

bool lies_within(const Path& file, const Path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

[[noreturn]] void refuse_link(std::string_view location, const Path& file) {
  fail("its external data '{}' is refused: a link leads out of the model's folder, to {}", location, file.native());
}

}  // namespace

Path checked_location(std::string_view location) {
  require(location.find('\0') == std::string_view::npos, "the location of its external data holds a null character");
  Path path(location);
  require(
      path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end(),
      "its external data '{}' is refused: a location must stay in the model's folder, without '..' or an absolute path",
      location);
  require(path.has_filename() && path.filename() != ".", "the location of its external data, '{}', names no file",
          location);
  return path;
}

ModelFolder::ModelFolder(const Path& folder) : folder_(real_path(folder)) {}

ModelFolder ModelFolder::of_model(const Path& model) {
  ModelFolder folder(model.parent_path());
  std::error_code error;
  const Path real_folder = std::filesystem::canonical(model, error).parent_path();
  if (real_folder.filename() == "blobs") folder.blobs_ = real_folder;
  return folder;
}

Path ModelFolder::file_to_read(std::string_view location) const {
  Path file = real_path(folder_ / checked_location(location));
  if (!lies_within(file, folder_) && file.parent_path() != blobs_) refuse_link(location, file);
  return file;
}

Path ModelFolder::file_to_write(std::string_view location) const {
  Path file = with_real_folder(folder_ / checked_location(location));
  if (!lies_within(file, folder_)) refuse_link(location, file);
  return file;
}

Path ModelFolder::file_meant_by(const Path& argument) const {
  const bool leads_in = argument.has_parent_path() && lies_within(with_real_folder(argument), folder_);
  return with_real_folder(leads_in ? argument : folder_ / argument);
}

std::string ModelFolder::location_meant_by(const Path& argument) const {
  const Path file = file_meant_by(argument);
  require(lies_within(file, folder_),
          "the location '{}' is outside the model's folder, {}, where external data must stay", argument.native(),
          folder_.native());
  return file.lexically_relative(folder_).native();
}

}  // namespace onnxscope
