#include "onnxscope/format/save_layout.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/staged_file.h"
#include "onnxscope/format/data_type.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/model_folder.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope {
namespace {

class DataFilePlanner {
 public:
  DataFilePlanner(const Path& model_path, const SaveOptions& options)
      : options_(options),
        folder_(model_path.parent_path()),
        model_name_(model_path.filename()),
        model_target_(link_target(model_path)),
        first_location_(options.location.empty() ? model_name_ + ".data"
                                                 : folder_.location_meant_by(options.location)) {}

  void move_if_large(TensorProto& tensor) {
    const std::optional<Bytes> payload = movable_payload(tensor);
    if (!payload || std::cmp_less(payload->size(), options_.size_threshold)) return;
    place(tensor, *payload, options_.all_tensors_to_one_file ? shard_for(payload->size()) : own_location(tensor));
  }

  // For a tensor that holds its payload and names a file, as external_data_helper leaves it.
  void move_if_marked(TensorProto& tensor) {
    if (tensor.data_location != DataLocation::kExternal || !is_loaded(tensor)) return;
    place(tensor, tensor.raw_data, external_reference(tensor).location);
  }

  // A tensor that was never loaded keeps its reference, so its bytes must be carried over when that file is replaced.
  void rescue(const std::vector<TensorProto*>& unloaded) {
    std::vector<std::pair<TensorProto*, std::string>> moves;
    std::vector<TensorProto*> endangered;
    for (TensorProto* tensor : unloaded) {
      const std::optional<size_t> replaced = replaced_file(external_reference(*tensor).location);
      if (!replaced) continue;
      moves.emplace_back(tensor, files_[*replaced].location);
      endangered.push_back(tensor);
    }
    load_external_data(endangered, ModelFolder::of_model(folder_.path() / model_name_), {.no_copy = true});
    for (const auto& [tensor, location] : moves) place(*tensor, tensor->raw_data, location);
  }

  std::vector<DataFileLayout> finish() { return std::move(files_); }

 private:
  // The new file that will lie where `location` leads, directly or through a link.
  std::optional<size_t> replaced_file(const std::string& location) const {
    const Path named = folder_.path() / location;
    std::error_code unreachable;
    for (const Path& path : {std::filesystem::weakly_canonical(named.parent_path(), unreachable) / named.filename(),
                             std::filesystem::weakly_canonical(named, unreachable)}) {
      if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    }
    return std::nullopt;
  }

  std::optional<Bytes> movable_payload(const TensorProto& tensor) const {
    if (tensor.has(tensor.raw_data)) return tensor.raw_data;
    const bool typed = is_loaded(tensor) && tensor.data_type != static_cast<int>(DataType::kString);
    if (typed && options_.convert_typed_data) return tensor_bytes(tensor);
    return std::nullopt;
  }

  int64_t alignment() const { return std::max<int64_t>(options_.alignment, 1); }

  std::string shard_location() const {
    return shard_ == 0 ? first_location_ : fmt::format("{}.{}", first_location_, shard_);
  }

  std::string shard_for(size_t size) {
    const int64_t used = file_at(shard_location()).contents.size();
    const int64_t limit = options_.max_external_file_size;
    if (limit > 0 && used > 0 && checked_add(round_up(used, alignment()), size) > limit) ++shard_;
    return shard_location();
  }

  std::string own_location(const TensorProto& tensor) const {
    const bool usable = is_plain_file_name(tensor.name) && tensor.name != model_name_;
    return usable ? tensor.name : fmt::format("{}.{}", first_location_, files_.size());
  }

  DataFileLayout& file_at(const std::string& location) {
    if (const auto known = by_location_.find(location); known != by_location_.end()) return files_[known->second];
    const Path path = folder_.file_to_write(location);
    std::error_code missing;
    const bool is_model =
        path == folder_.path() / model_name_ || std::filesystem::equivalent(path, model_target_, missing);
    require(!is_model, "the location '{}' is the model's own file", location);
    const auto [entry, is_new] = by_path_.emplace(path, files_.size());
    if (is_new) files_.push_back({.path = path, .location = location});
    by_location_.emplace(location, entry->second);
    return files_[entry->second];
  }

  void place(TensorProto& tensor, Bytes payload, const std::string& location) {
    try {
      DataFileLayout& file = file_at(location);
      const size_t length = payload.size();
      set_external_reference(tensor, {file.location, file.contents.append(std::move(payload), alignment()), length});
      file.tensors.push_back(&tensor);
    } catch (Error& error) {
      error.at_tensor(tensor.name);
      throw;
    }
  }

  const SaveOptions& options_;
  ModelFolder folder_;
  std::string model_name_;
  Path model_target_;
  std::string first_location_;
  int shard_ = 0;
  std::vector<DataFileLayout> files_;
  std::unordered_map<std::string, size_t> by_location_;
  std::map<Path, size_t> by_path_;
};

}  // namespace

bool is_plain_file_name(std::string_view name) {
  constexpr size_t kLongestName = 200;
  const auto is_plain = [](char c) {
    return c >= ' ' && std::string_view("<>:;,?\"*|/\\").find(c) == std::string_view::npos;
  };
  return !name.empty() && name.size() <= kLongestName && name.front() != '.' && std::ranges::all_of(name, is_plain);
}

std::vector<DataFileLayout> move_to_data_files(ModelProto& model, const Path& model_path, const SaveOptions& options) {
  const std::vector<TensorProto*> tensors = stored_tensors(model);
  std::vector<TensorProto*> unloaded = tensors;
  std::erase_if(unloaded, [](const TensorProto* tensor) { return !awaits_external_data(*tensor); });

  DataFilePlanner planner(model_path, options);
  if (options.external_data) {
    const TensorScope scope = options.convert_attribute ? TensorScope::kAll : TensorScope::kInitializers;
    for (TensorProto* tensor : stored_tensors(model, scope)) planner.move_if_large(*tensor);
  }
  for (TensorProto* tensor : tensors) planner.move_if_marked(*tensor);
  planner.rescue(unloaded);
  return planner.finish();
}

}  // namespace onnxscope
