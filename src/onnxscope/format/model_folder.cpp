#include "onnxscope/format/model_folder.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"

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

// The files that `path` passes through, from itself to the first that is no link.
std::vector<Path> link_chain(const Path& path) {
  constexpr size_t kLongestChain = 40;
  std::vector<Path> chain{with_real_folder(path)};
  while (chain.size() < kLongestChain) {
    std::error_code not_a_link;
    const Path next = std::filesystem::read_symlink(chain.back(), not_a_link);
    if (not_a_link) break;
    chain.push_back(with_real_folder(chain.back().parent_path() / next));
  }
  return chain;
}

// For a folder in models--OWNER--NAME/snapshots, the blobs beside that. Empty for any other.
Path blobs_of_snapshot(const Path& folder) {
  for (Path above = folder.parent_path(); above.has_filename(); above = above.parent_path()) {
    const Path repository = above.parent_path();
    if (above.filename() == "snapshots" && contains_any(repository.filename().native(), {"--"}))
      return repository / "blobs";
  }
  return {};
}

// An entry is STORE/ab/ab01...ef, named by its hash. A marker tells the store from any other folder.
bool is_in_shared_store(const Path& file, const Path& store) {
  constexpr size_t kHashDigits = 64;
  const std::string hash = file.filename();
  std::error_code missing;
  return hash.size() == kHashDigits && hash.find_first_not_of("0123456789abcdef") == std::string::npos &&
         file == store / hash.substr(0, 2) / hash &&
         is_regular_file(std::filesystem::symlink_status(store / ".huggingface-shared-blobs", missing));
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

ModelFolder::ModelFolder(const Path& folder) : folder_(real_path(folder)), blobs_(blobs_of_snapshot(folder_)) {}

ModelFolder ModelFolder::of_model(const Path& model) {
  ModelFolder folder(model.parent_path());
  for (const Path& file : link_chain(model)) {
    if (file.parent_path().filename() == "blobs") folder.blobs_ = file.parent_path();
  }
  return folder;
}

// A snapshot's files link to CACHE/REPOSITORY/blobs. Each blob is a file, or links on to the store in CACHE/blobs.
bool ModelFolder::is_in_hub_cache(const Path& named, const Path& real) const {
  const auto is_blob = [this](const Path& file) { return file.parent_path() == blobs_; };
  return is_blob(real) || (std::ranges::any_of(link_chain(named), is_blob) &&
                           is_in_shared_store(real, blobs_.parent_path().parent_path() / "blobs"));
}

Path ModelFolder::file_to_read(std::string_view location) const {
  const Path named = folder_ / checked_location(location);
  Path file = real_path(named);
  if (!lies_within(file, folder_) && !is_in_hub_cache(named, file)) refuse_link(location, file);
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
