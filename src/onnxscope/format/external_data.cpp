#include "onnxscope/format/external_data.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <map>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/format/data_type.h"
#include "onnxscope/format/file_kind.h"
#include "onnxscope/format/pieces.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope {
namespace {

// Below this, a gap between tensors is read rather than skipped, and a file is read rather than mapped.
constexpr uint64_t kNegligibleBytes = 64 << 10;

uint64_t parse_byte_count(const StringStringEntryProto& entry) {
  uint64_t count = 0;
  const char* end = entry.value.data() + entry.value.size();
  const auto [stop, error] = std::from_chars(entry.value.data(), end, count);
  require(error == std::errc() && stop == end, "the {} of its external data, '{}', is not a number of bytes", entry.key,
          entry.value);
  return count;
}

struct ExternalTensor {
  TensorProto* tensor;
  uint64_t offset, length;
};

uint64_t length_of(const TensorProto& tensor, const ExternalReference& reference) {
  return reference.length ? *reference.length
                          : byte_size(data_type_from(tensor.data_type), checked_product(tensor.dims));
}

bool holds_lfs_pointer(const InputFile& file) {
  return file.size() > 0 && file.size() < kNegligibleBytes && is_lfs_pointer(file.map().text());
}

// Nothing where the file is absent and may be.
std::optional<InputFile> open_data_file(const Path& path, ExternalData mode) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    if (mode == ExternalData::kLoadIfPresent) return std::nullopt;
    throw Error(ErrorKind::kSystem,
                fmt::format("its external data, {}, is missing: copy that file along with the model", path.native()),
                ENOENT);
  }
  require(error || is_regular_file(status), "its external data, {}, is not a regular file", path.native());
  InputFile file(path);
  if (!holds_lfs_pointer(file)) return file;
  if (mode == ExternalData::kLoadIfPresent) return std::nullopt;
  fail("its external data, {}, is a Git LFS pointer: fetch it with `git lfs pull`", path.native());
}

void attach_payload(TensorProto& tensor, Bytes bytes) {
  set_tensor_bytes(tensor, std::move(bytes));
  tensor.set(tensor.data_location, DataLocation::kDefault);  // present, as the onnx package leaves it
}

// Neighbours are read together, and bytes that several tensors claim only once.
void read_tensors(const InputFile& file, std::span<ExternalTensor> tensors) {
  std::ranges::sort(tensors, {}, &ExternalTensor::offset);
  while (!tensors.empty()) {
    const uint64_t begin = tensors.front().offset;
    uint64_t end = begin;
    size_t count = 0;
    for (; count < tensors.size() && tensors[count].offset <= end + kNegligibleBytes; ++count) {
      end = std::max(end, tensors[count].offset + tensors[count].length);
    }
    const Bytes run = read_in_parallel(file, begin, end - begin);
    for (const auto& [tensor, offset, length] : tensors.first(count))
      attach_payload(*tensor, run.slice(offset - begin, length));
    tensors = tensors.subspan(count);
  }
}

void load_from_file(const Path& path, std::span<ExternalTensor> tensors, const LoadOptions& options) {
  const TensorProto* current = tensors.front().tensor;
  try {
    const std::optional<InputFile> file = open_data_file(path, options.external_data);
    if (!file) return;
    for (const auto& [tensor, offset, length] : tensors) {
      current = tensor;
      require(offset <= file->size() && length <= file->size() - offset,
              "its {} bytes at offset {} lie beyond the end of {}, which has {}: that file is cut short, or belongs to "
              "another model",
              length, offset, path.native(), file->size());
    }
    if (!options.no_copy || file->size() < kNegligibleBytes) return read_tensors(*file, tensors);
    const Bytes mapping = file->map();
    for (const auto& [tensor, offset, length] : tensors) attach_payload(*tensor, mapping.slice(offset, length));
  } catch (Error& error) {
    error.at_tensor(current->name);
    throw;
  }
}

// A caller that gives the location names the first of the shards, and the others keep their suffixes.
Path file_for_location(std::string_view location, std::string_view first_location, const ModelFolder& folder,
                       const LoadOptions& options) {
  if (options.location.empty()) return folder.file_to_read(location);
  require(location.starts_with(first_location) && location.find('/', first_location.size()) == std::string_view::npos,
          "one location cannot stand for both '{}' and '{}'", first_location, location);
  return folder.file_meant_by(options.location).concat(location.substr(first_location.size()));
}

}  // namespace

ExternalReference external_reference(const TensorProto& tensor) {
  try {
    ExternalReference reference;
    for (const StringStringEntryProto& entry : tensor.external_data) {
      if (entry.key == "location") reference.location = entry.value;
      if (entry.key == "offset") reference.offset = parse_byte_count(entry);
      if (entry.key == "length") reference.length = parse_byte_count(entry);
    }
    require(!reference.location.empty(), "its data is external, but it names no location");
    return reference;
  } catch (Error& error) {
    error.at_tensor(tensor.name);
    throw;
  }
}

void set_external_reference(TensorProto& tensor, const ExternalReference& reference) {
  set_tensor_bytes(tensor, {});
  tensor.reset(tensor.raw_data);
  tensor.data_location = DataLocation::kExternal;
  tensor.origin = nullptr;
  const auto add = [&](std::string_view key, std::string value) {
    StringStringEntryProto& entry = tensor.external_data.add();
    entry.key = key;
    entry.value = std::move(value);
  };
  add("location", reference.location);
  add("offset", std::to_string(reference.offset));
  if (reference.length) add("length", std::to_string(*reference.length));
}

bool awaits_external_data(const TensorProto& tensor) {
  return tensor.data_location == DataLocation::kExternal && !is_loaded(tensor);
}

void load_external_data(std::span<TensorProto* const> tensors, const ModelFolder& folder, const LoadOptions& options) {
  std::map<std::string, std::vector<ExternalTensor>> by_location;
  std::map<Path, std::vector<ExternalTensor>> by_file;  // a file may go by many names
  const TensorProto* current = nullptr;
  try {
    for (TensorProto* tensor : tensors) {
      if (!awaits_external_data(*tensor)) continue;
      current = tensor;
      const ExternalReference reference = external_reference(*tensor);
      by_location[reference.location].push_back({tensor, reference.offset, length_of(*tensor, reference)});
    }
    for (const auto& [location, users] : by_location) {
      current = users.front().tensor;
      const Path file = file_for_location(location, by_location.begin()->first, folder, options);
      for (const ExternalTensor& user : users) {
        if (!options.skip_raw_data || std::cmp_less(user.length, options.raw_data_threshold))
          by_file[file].push_back(user);
      }
    }
  } catch (Error& error) {
    error.at_tensor(current->name);
    throw;
  }
  for (auto& [file, users] : by_file) load_from_file(file, users, options);
}

void note_origins(std::span<TensorProto* const> tensors, const ModelFolder& folder, const LoadOptions& options) {
  std::map<std::string_view, std::vector<TensorProto*>> by_location;
  for (TensorProto* tensor : tensors) {
    for (const StringStringEntryProto& entry : tensor->external_data) {
      if (entry.key == "location" && awaits_external_data(*tensor)) by_location[entry.value].push_back(tensor);
    }
  }
  for (const auto& [location, users] : by_location) {
    try {
      const Path file = file_for_location(location, by_location.begin()->first, folder, options);
      const auto origin = std::make_shared<const DataOrigin>(DataOrigin{std::string(location), file, stamp_of(file)});
      for (TensorProto* tensor : users) tensor->origin = origin;
    } catch (const Error&) {
      continue;  // whoever loads the data is told why
    }
  }
}

Bytes read_in_parallel(const InputFile& file, uint64_t offset, size_t size) {
  const Buffer buffer(size);
  Pieces whole;
  whole.append(buffer.bytes());
  whole.for_each_slice(
      [&](size_t at, const Bytes& slice) { file.read_at(offset + at, buffer.span().subspan(at, slice.size())); });
  return buffer.bytes();
}

}  // namespace onnxscope
