#include "onnxscope/measure/samples.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <system_error>

#include "onnxscope/base/numbers.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/wire_reader.h"
#include "onnxscope/graph/tensor_file.h"
#include "onnxscope/measure/npz.h"

namespace onnxscope {
namespace {

std::string extension_of(const Path& path) { return lowercase(path.extension().native()); }

// Without hidden files, such as macOS adds to a copy.
std::vector<Path> entries_of(const Path& folder) {
  std::vector<Path> entries;
  std::error_code problem;
  for (std::filesystem::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    if (!entry->path().filename().native().starts_with('.')) entries.push_back(entry->path());
  }
  if (problem)
    throw Error(ErrorKind::kSystem, "cannot list: " + problem.message(), problem.value()).in_file(folder.native());
  std::ranges::sort(entries);
  return entries;
}

// Those named PREFIX and a number, by that number.
std::vector<Path> numbered(const std::vector<Path>& entries, std::string_view prefix) {
  std::multimap<int64_t, Path> found;
  for (const Path& entry : entries) {
    const std::string stem = entry.stem();
    const auto number = stem.starts_with(prefix) ? parse_number<int64_t>(stem.substr(prefix.size())) : std::nullopt;
    if (number) found.emplace(*number, entry);
  }
  std::vector<Path> paths;
  for (const auto& [number, path] : found) paths.push_back(path);
  return paths;
}

// A TensorProto may bear its input's name.
std::pair<std::string, Tensor> load_input(const Path& file) {
  TensorProto named;
  Tensor tensor = load_tensor(file);
  if (extension_of(file) == ".pb") parse_message(map_file(file), named);
  return {named.name, std::move(tensor)};
}

InputSample load_sample(const Path& path) {
  InputSample sample{.in_order = true, .origin = path};
  std::error_code missing;
  if (is_directory(path, missing)) {
    for (const Path& file : numbered(entries_of(path), "input_")) sample.inputs.push_back(load_input(file));
    require(!sample.inputs.empty(), "the folder holds no .npz files, no test_data_set_N and no input_K.pb");
  } else if (extension_of(path) == ".npy" || extension_of(path) == ".pb") {
    sample.inputs.push_back(load_input(path));
  } else {
    sample.inputs = load_npz(path);
    sample.in_order = !sample.inputs.empty() && sample.inputs.front().first == "arr_0";  // saved without names
  }
  return sample;
}

std::vector<Path> sample_paths(const Path& path) {
  std::error_code missing;
  if (!is_directory(path, missing)) return {path};
  const std::vector<Path> entries = entries_of(path);
  std::vector<Path> paths = numbered(entries, "test_data_set_");
  std::ranges::copy_if(entries, std::back_inserter(paths),
                       [](const Path& entry) { return extension_of(entry) == ".npz"; });
  return paths.empty() ? std::vector{path} : paths;
}

}  // namespace

std::vector<InputSample> load_samples(const Path& path, size_t most) {
  std::vector<InputSample> samples;
  for (const Path& each : sample_paths(path)) {
    if (samples.size() < most) samples.push_back(naming_file(each, [&] { return load_sample(each); }));
  }
  return samples;
}

InputOptions with_sample(InputOptions options, const InputSample& sample, const Graph& graph,
                         std::vector<Warning>& warnings) {
  std::vector<std::string> needed, unused;
  std::set<std::string_view> accepted;
  for (const ValueId id : graph.main().inputs) needed.emplace_back(graph.value(id).name);
  for (const ValueId id : graph.main().defaulted) accepted.insert(graph.value(id).name);
  accepted.insert(needed.begin(), needed.end());
  const bool by_name = !sample.in_order || std::ranges::all_of(sample.inputs, [&](const auto& input) {
    return accepted.contains(input.first);
  });
  for (size_t position = 0; const auto& [own_name, tensor] : sample.inputs) {
    const std::string& name = !by_name && position < needed.size() ? needed[position++] : own_name;
    accepted.contains(name) ? void(options.values.try_emplace(name, tensor)) : unused.push_back(name);
  }
  std::vector<std::string> missing = needed;
  std::erase_if(missing, [&](const std::string& name) { return options.values.contains(name); });
  naming_file(sample.origin, [&] {
    require(missing.empty() || (unused.empty() && !sample.inputs.empty()), "the data has {}, where the model needs {}",
            unused.empty() ? "no array" : list_of(unused), list_of(missing));
    bind_inputs(graph, options);
  });
  if (!unused.empty())
    warnings.push_back({"unused-data", fmt::format("the model has no input for {} of the data", list_of(unused))});
  if (!missing.empty())
    warnings.push_back(
        {"missing-data", fmt::format("the data lacks {}, for which values are made up", list_of(missing))});
  return options;
}

}  // namespace onnxscope
