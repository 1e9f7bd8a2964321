#include "onnxscope/format/save.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/folder_lock.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/output_path.h"
#include "onnxscope/base/os/staged_file.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/save_layout.h"
#include "onnxscope/format/skipped_data.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/format/text_forms.h"
#include "onnxscope/format/text_printer.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

constexpr int64_t kLargestAlignment = 1 << 30;
constexpr size_t kMostOpenFiles = 64;

void check_save_options(const SaveOptions& options) {
  require(options.alignment >= 0 && options.alignment <= kLargestAlignment &&
              (options.alignment & (options.alignment - 1)) == 0,
          "the alignment must be a power of two, at most {}, not {}", kLargestAlignment, options.alignment);
  require(options.max_external_file_size >= 0, "the size of a data file cannot be limited to {} bytes",
          options.max_external_file_size);
}

// Whether any tensor holds its payload and also names a file for it.
bool has_marked_tensors(const ModelProto& model) {
  bool marked = false;
  for (const TensorProto* tensor : stored_tensors(model)) {
    const bool external = tensor->data_location == DataLocation::kExternal;
    require(external || is_loaded(*tensor), "tensor '{}' would be lost: the model was loaded with skip_raw_data",
            tensor->name);
    marked |= external && is_loaded(*tensor);
  }
  return marked;
}

// For a model whose skipped tensors have all been filled again.
ModelProto without_skip_marks(ModelProto model) {
  for (TensorProto* tensor : stored_tensors(model)) remove_skip_mark(*tensor);
  return model;
}

PendingSave::ModelFile model_file_contents(const ModelProto& model, const SaveOptions& options) {
  if (std::ranges::any_of(stored_tensors(model), [](const TensorProto* tensor) { return has_skip_mark(*tensor); }))
    return model_file_contents(without_skip_marks(model), options);
  if (options.format == ModelFormat::kText) {
    fields_lost_in_text(model);  // which refuses to lose what matters
    return model;
  }
  if (options.format != ModelFormat::kBinary) {
    Pieces text;
    text.append(Bytes::from_string(to_text_form(*options.format, model)));
    return text;
  }
  Pieces contents = encode(model);
  if (!options.allow_large) check_protobuf_limit(contents.size());
  return contents;
}

void point_at_interim_name(const DataFileLayout& file, const Path& interim_path) {
  const Path location = Path(file.location).replace_filename(interim_path.filename());
  for (TensorProto* tensor : file.tensors) {
    ExternalReference reference = external_reference(*tensor);
    reference.location = location;
    set_external_reference(*tensor, reference);
  }
}

struct StagedTwins {
  StagedFile* file;
  StagedFile* twin;  // a second file with the same contents, if one was asked for
};

// Writes files out of sight, and keeps count for the progress report.
class Stage {
 public:
  Stage(const SaveOptions& options, int64_t total) : options_(options), total_(total) {}

  // A file system takes one write to a file at a time, so threads fill a twin while they would otherwise wait.
  StagedTwins add(const Path& path, const Pieces& contents, bool with_twin) {
    const auto stage = [&] { return &files_.emplace_back(path, contents.size(), options_.durable); };
    const StagedTwins staged{stage(), with_twin ? stage() : nullptr};
    contents.for_each_slice([&](size_t offset, const Bytes& slice) {
      staged.file->write_at(offset, slice.span());
      if (with_twin) staged.twin->write_at(offset, slice.span());
      release_mapped_pages(slice);
      report(slice.size());
    });
    finish(*staged.file);
    if (with_twin) finish(*staged.twin);
    return staged;
  }

  StagedFile& add_model(const Path& path, const PendingSave::ModelFile& model) {
    if (const auto* binary = std::get_if<Pieces>(&model)) return *add(path, *binary, false).file;
    StagedFile& file = files_.emplace_back(path, 0, options_.durable);
    size_t size = 0;
    print_text(std::get<ModelProto>(model), [&](std::string_view part) {
      file.write_at(std::exchange(size, size + part.size()), std::as_bytes(std::span(part)));
      report(part.size());
    });
    finish(file);
    return file;
  }

  std::vector<StagedTwins> add(std::span<const PendingSave::DataFile> data_files, bool with_twins) {
    std::vector<StagedTwins> staged;
    for (const PendingSave::DataFile& file : data_files) {
      std::error_code reported_by_add;
      std::filesystem::create_directories(file.path.parent_path(), reported_by_add);
      staged.push_back(add(file.path, file.contents, with_twins));
    }
    return staged;
  }

 private:
  void finish(StagedFile& file) const { files_.size() > kMostOpenFiles ? file.close() : file.flush(); }

  void report(int64_t bytes) {
    if (!options_.progress) return;
    const std::scoped_lock lock(mutex_);
    options_.progress(written_ += bytes, total_);
  }

  const SaveOptions& options_;
  std::deque<StagedFile> files_;
  std::mutex mutex_;
  int64_t written_ = 0, total_;
};

int64_t payload_size(std::span<const PendingSave::DataFile> files) {
  int64_t size = 0;
  for (const PendingSave::DataFile& file : files) {
    for (const Pieces::Piece& piece : file.contents.pieces()) size += std::ssize(piece.bytes.span());
  }
  return size;
}

bool has_room_for_twins(const Path& folder, std::span<const PendingSave::DataFile> files) {
  constexpr uint64_t kSlackPerFile = 64 << 10;
  uint64_t needed = 0;
  for (const PendingSave::DataFile& file : files) needed += 2 * (file.contents.size() + kSlackPerFile);
  std::error_code unknown;  // which reads as all the room there could be
  return std::filesystem::space(folder, unknown).available >= needed;
}

bool replaces_data(const Path& model, std::span<const PendingSave::DataFile> files) {
  return stamp_of(model) &&
         std::ranges::any_of(files, [](const auto& file) { return stamp_of(file.path).has_value(); });
}

void remove_interim_names(std::span<const PendingSave::DataFile> files) {
  std::error_code harmless;
  for (const PendingSave::DataFile& file : files) std::filesystem::remove(file.interim_path, harmless);
}

// A link to the model is followed, unless that would part the model from its data.
Path model_destination(const Path& path, bool has_data_files) {
  Path target = link_target(path);
  std::error_code missing;
  const bool beside = std::filesystem::equivalent("." / target.parent_path(), "." / path.parent_path(), missing);
  return beside || !has_data_files ? target : path;
}

std::span<const Path> files_to_spare(const Path& path, const SaveOptions& options) {
  if (options.sources.empty() || is_standard_stream(path)) return options.sources;
  // By name, since a second hard link is another model, with the same weights.
  std::error_code missing;
  const Path target = std::filesystem::canonical(path, missing);
  const bool in_place = !missing && target == std::filesystem::canonical(options.sources.front(), missing);
  return in_place ? std::span<const Path>() : options.sources;
}

}  // namespace

void check_save_path(const Path& path, const SaveOptions& options) {
  check_save_options(options);
  check_output_path(path, files_to_spare(path, options));
}

PendingSave::PendingSave(const ModelProto& model, Path path, SaveOptions options)
    : path_(std::move(path)), options_(std::move(options)) {
  check_save_options(options_);
  if (!options_.format) options_.format = model_format_of(path_);
  options_.external_data |= !options_.location.empty();
  const std::span<const Path> spared = files_to_spare(path_, options_);
  check_inputs_are_spared({&path_, 1}, spared);
  if (!has_marked_tensors(model) && !options_.external_data) {
    model_ = model_file_contents(model, options_);
    return;
  }
  require(!path_.empty() && !is_stream(path_), "external data needs a model file to lie beside");
  ModelProto copy = model;
  std::vector<DataFileLayout> layout = move_to_data_files(copy, path_, options_);
  model_ = model_file_contents(copy, options_);
  std::vector<Path> data_paths;
  for (DataFileLayout& file : layout) {
    data_paths.push_back(file.path);
    data_files_.push_back({file.path, unique_sibling(file.path), std::move(file.contents)});
    point_at_interim_name(file, data_files_.back().interim_path);
  }
  check_inputs_are_spared(data_paths, spared);
  if (!layout.empty()) interim_model_ = model_file_contents(copy, options_);
}

void PendingSave::commit() const {
  if (is_stream(path_)) {
    const OutputStream stream(path_);
    return write_model([&](const Bytes& part) { stream.write(part.span()); });
  }
  const Path destination = model_destination(path_, !data_files_.empty());
  if (!try_commit(destination, endangers_old_model(destination))) try_commit(destination, true);
}

// An old model whose weights are missing must not find the new ones either.
bool PendingSave::endangers_old_model(const Path& destination) const {
  return !data_files_.empty() && (replaces_data(destination, data_files_) || files_of_model(destination).size() > 1);
}

// Two files cannot be replaced in one step. So the new data first appears under interim names, and a model that uses
// those replaces the old one. Nothing then refers to the old data, which can be replaced in turn. The interim files are
// copies, room permitting, because the onnx package refuses data that has a second link of any kind.
//
// Other saves are locked out for the renames only. If one has come first, and interim names turn out to be needed after
// all, this changes nothing and returns false.
bool PendingSave::try_commit(const Path& destination, bool by_interim_names) const {
  int64_t total = 0;
  if (const auto* binary = std::get_if<Pieces>(&model_)) {
    total =
        payload_size(data_files_) + binary->size() + (by_interim_names ? std::get<Pieces>(interim_model_).size() : 0);
  }
  Stage stage(options_, total);
  StagedFile& model = stage.add_model(destination, model_);
  StagedFile* interim_model = by_interim_names ? &stage.add_model(destination, interim_model_) : nullptr;
  const std::vector<StagedTwins> data =
      stage.add(data_files_, by_interim_names && has_room_for_twins(folder_of(destination), data_files_));

  std::optional<FolderLock> lock;
  if (!data.empty()) lock.emplace(folder_of(destination), FolderLock::Mode::kExclusive);
  if (by_interim_names) {
    try {
      for (size_t i = 0; i < data.size(); ++i) {
        const Path& name = data_files_[i].interim_path;
        data[i].twin != nullptr ? data[i].twin->commit_as(name) : data[i].file->link_as(name);
      }
      interim_model->close();
    } catch (...) {
      remove_interim_names(data_files_);
      throw;
    }
    interim_model->commit();
  } else if (replaces_data(destination, data_files_)) {
    return false;
  }
  for (const StagedTwins& staged : data) staged.file->commit();
  model.commit();
  lock.reset();
  if (by_interim_names) remove_interim_names(data_files_);
  return true;
}

void PendingSave::commit_data_files() const {
  Stage stage(options_, payload_size(data_files_));
  for (const StagedTwins& staged : stage.add(data_files_, false)) staged.file->commit();
}

void PendingSave::write_model(FunctionRef<void(const Bytes&)> sink) const {
  if (const auto* model = std::get_if<ModelProto>(&model_)) {
    return print_text(*model, [&](std::string_view part) { sink(Bytes::from_string(std::string(part))); });
  }
  const ThreadLimit in_order(1);
  std::get<Pieces>(model_).for_each_slice([&](size_t /*offset*/, const Bytes& slice) {
    sink(slice);
    release_mapped_pages(slice);
  });
}

void save_model(const ModelProto& model, const Path& path, const SaveOptions& options) {
  PendingSave(model, path, options).commit();
}

}  // namespace onnxscope
