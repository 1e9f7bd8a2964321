#include "onnxscope/format/model_files.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/stored_tensors.h"

namespace onnxscope {
namespace {

// Enough of a tensor to tell a copy of its file from another model's.
constexpr uint64_t kComparedBytes = 4096;

std::string start_of_payload(const Path& file, const ExternalReference& reference) {
  const InputFile input(file);
  const uint64_t available = input.size() - std::min<uint64_t>(reference.offset, input.size());
  std::string start(std::min({kComparedBytes, available, reference.length.value_or(available)}), '\0');
  input.read_at(reference.offset, std::as_writable_bytes(std::span(start)));
  return start;
}

std::optional<std::string_view> why_unfit(const Path& file, const ExternalReference& reference,
                                          const DataOrigin* origin) {
  const std::optional<FileStamp> stamp = stamp_of(file);
  if (!stamp) return "is missing";
  if (reference.offset > stamp->size || reference.length > stamp->size - reference.offset) return "is too short";
  if (origin == nullptr || origin->location != reference.location || !origin->stamp || origin->stamp == stamp)
    return std::nullopt;
  const std::optional<FileStamp> origin_now = stamp_of(origin->file);
  if (origin_now == stamp) return "has changed since the model was loaded";
  if (origin_now == origin->stamp && start_of_payload(file, reference) != start_of_payload(origin->file, reference))
    return "holds other weights";
  return std::nullopt;
}

}  // namespace

std::vector<Path> files_of_model(const Path& path) {
  const Path file = file_behind(path);
  if (is_standard_stream(file) || !stamp_of(file)) return {file};
  try {
    const Bytes contents = map_file(file);
    // Text is slow to parse, and rarely has external data.
    const bool is_text = model_format_of(path, contents.text()) != ModelFormat::kBinary;
    if (is_text && as_utf8(contents).text().find("location") == std::string_view::npos) return {file};
    return files_of_model(*load_model(contents, path, {.no_copy = true, .external_data = ExternalData::kLeave}), path);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return {file};
  }
}

std::vector<Path> files_of_model(const ModelProto& model, const Path& path) {
  std::vector<Path> files{file_behind(path)};
  std::set<Path> listed;
  for (const TensorProto* tensor : stored_tensors(model)) {
    if (tensor->origin && listed.insert(tensor->origin->file).second) files.push_back(tensor->origin->file);
  }
  return files;
}

std::optional<std::string> describe_weights_left_behind(const ModelProto& model, const Path& path) {
  for (const TensorProto* tensor : stored_tensors(model)) {
    if (!awaits_external_data(*tensor)) continue;
    try {
      const ExternalReference reference = external_reference(*tensor);
      const Path file = path.parent_path() / checked_location(reference.location);
      if (const auto cause = why_unfit(file, reference, tensor->origin.get())) {
        return fmt::format(
            "{} is saved without its weights: tensor '{}' was not loaded, and refers to {}, which {}. Put the model's "
            "own weights there, or load them before saving",
            path.native(), tensor->name, file.native(), *cause);
      }
    } catch (const Error& error) {
      return fmt::format("{} is saved with a reference that cannot be followed: {}", path.native(), error.what());
    }
  }
  return std::nullopt;
}

std::optional<std::string> describe_replaced_weights(std::span<TensorProto* const> tensors, const Path& folder) {
  for (const TensorProto* tensor : tensors) {
    const DataOrigin* origin = tensor->origin.get();
    if (origin == nullptr || !origin->stamp) continue;
    const std::optional<FileStamp> now = stamp_of(origin->file);
    if (now && now != origin->stamp && now == stamp_of(folder / origin->location)) {
      return fmt::format("tensor '{}' may hold another model's weights: {} has changed since the model was loaded",
                         tensor->name, origin->file.native());
    }
  }
  return std::nullopt;
}

}  // namespace onnxscope
