#include "onnxscope/checker/data_files.h"

#include <map>
#include <vector>

#include "onnxscope/format/external_data.h"
#include "onnxscope/format/stored_tensors.h"

namespace onnxscope {
namespace {

std::map<std::string, std::vector<TensorProto*>> tensors_by_location(ModelProto& model) {
  std::map<std::string, std::vector<TensorProto*>> users;
  Problems told_elsewhere;
  for (TensorProto* tensor : stored_tensors(model)) {
    if (!awaits_external_data(*tensor)) continue;
    told_elsewhere.attempt(problem::kDataEntry, [&] {
      const std::string location = external_reference(*tensor).location;
      checked_location(location);
      users[location].push_back(tensor);
    });
  }
  return users;
}

void check_data_file(const std::string& location, std::span<TensorProto* const> users, const ModelFolder& folder,
                     Problems& problems) {
  Path file;
  std::error_code ignored;
  if (!problems.attempt(problem::kDataLocation, [&] { file = folder.file_to_read(location); }) ||
      !problems.require(exists(file, ignored), problem::kNoDataFile,
                        "the external data, {}, is missing: copy that file along with the model", file.native()) ||
      !problems.require(is_regular_file(file, ignored), problem::kDataLocation,
                        "the external data, {}, is not a regular file", file.native())) {
    return;
  }
  const auto load = [&](std::span<TensorProto* const> tensors, Problems& into) {
    return into.attempt(problem::kDataRange, [&] { load_external_data(tensors, folder, {.no_copy = true}); });
  };
  if (Problems of_any; load(users, of_any)) return;
  for (TensorProto* const& tensor : users)
    problems.within([&] { return fmt::format("tensor '{}'", tensor->name); }, [&] { load({&tensor, 1}, problems); });
}

}  // namespace

void check_data_files(ModelProto& model, const Path& path, Problems& problems) {
  const auto locations = tensors_by_location(model);
  if (locations.empty()) return;
  const ModelFolder folder = ModelFolder::of_model(file_behind(path));
  for (const auto& [location, users] : locations) check_data_file(location, users, folder, problems);
}

}  // namespace onnxscope
