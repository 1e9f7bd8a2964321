#include "onnxscope/commands/onnxruntime_job.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/os/cores.h"
#include "onnxscope/format/file_kind.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/wire_writer.h"

namespace onnxscope {
namespace {

std::string json_text(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

std::string json_list(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

std::string json_settings(const std::map<std::string, std::string>& settings) {
  std::vector<std::string> pairs;
  pairs.reserve(settings.size());
  for (const auto& [key, value] : settings) pairs.push_back(json_list({json_text(key), json_text(value)}));
  return json_list(pairs);
}

class JobWriter {
 public:
  explicit JobWriter(const TemporaryFolder& folder) : folder_(folder) {}

  // The original, where onnxruntime can read that.
  Path model_file(const ModelProto& model, const Path& path) const {
    std::error_code not_a_file;
    if (model_format_of(path) == ModelFormat::kBinary && std::filesystem::file_size(path, not_a_file) <= kProtobufLimit)
      return path;
    const bool large = encode(model).size() > kProtobufLimit / 2;
    Path copy = folder_ / "model.onnx";
    save_model(model, copy, {.external_data = large, .convert_attribute = true, .convert_typed_data = true});
    return copy;
  }

  std::string inputs(const NamedValues& values) {
    std::vector<std::string> entries;
    for (const auto& [name, datum] : values) {
      if (datum.kind == Datum::Kind::kNone) continue;
      std::vector<std::string> items;
      items.reserve(datum.sequence.size());
      for (const Tensor& item : datum.sequence) items.push_back(tensor(item));
      entries.push_back(
          json_list({json_text(name), datum.kind == Datum::Kind::kTensor ? tensor(datum.tensor) : json_list(items)}));
    }
    return json_list(entries);
  }

 private:
  std::string tensor(const Tensor& value) {
    std::string contents;
    if (value.type() == DataType::kString) {
      std::vector<std::string> strings;
      for (int64_t i = 0; i < value.size(); ++i) strings.push_back(json_text(value.data<std::string>()[i]));
      contents = json_list(strings);
    } else {
      const Path file = folder_ / fmt::format("input-{}", files_++);
      write_file(file, value.bytes().text());
      contents = json_text(file.native());
    }
    return fmt::format(R"({{"dtype":"{}","onnx_type":{},"bits":{},"shape":[{}],"contents":{}}})", name_of(value.type()),
                       static_cast<int>(value.type()), bit_width(value.type()), fmt::join(value.shape(), ","),
                       contents);
  }

  const TemporaryFolder& folder_;
  int files_ = 0;
};

// Left to itself, onnxruntime takes every physical core, even those that this process may not use.
int threads_to_ask_for(int threads) {
  return threads == 0 && usable_cores() < std::thread::hardware_concurrency() ? usable_cores() : threads;
}

}  // namespace

OnnxruntimeJob write_job(const TemporaryFolder& folder, const Graph& graph, const Path& path, const NamedValues& inputs,
                         const ProfileOptions& options) {
  const OnnxruntimeOptions& given = options.onnxruntime;
  const bool keeps_optimized = !given.save_optimized.empty();
  OnnxruntimeJob job{folder / "job.json", keeps_optimized ? given.save_optimized : folder / "optimized.onnx",
                     folder / "trace.json"};
  std::vector<std::string> libraries;
  libraries.reserve(given.custom_op_libraries.size());
  for (const Path& library : given.custom_op_libraries)
    libraries.push_back(json_text(std::filesystem::absolute(library).native()));
  JobWriter writer(folder);
  const std::vector<std::pair<std::string_view, std::string>> fields{
      {"model", json_text(writer.model_file(graph.model(), path).native())},
      {"inputs", writer.inputs(inputs)},
      {"threads", std::to_string(threads_to_ask_for(options.threads))},
      {"provider", json_text(given.provider)},
      {"opt_level", json_text(given.opt_level)},
      {"provider_options", json_settings(given.provider_options)},
      {"session_options", json_settings(given.session_options)},
      {"custom_op_libraries", json_list(libraries)},
      {"optimized", json_text(job.optimized.native())},
      {"keeps_optimized", keeps_optimized ? "true" : "false"},
      {"trace", json_text(job.trace.native())},
  };
  std::vector<std::string> pairs;
  pairs.reserve(fields.size());
  for (const auto& [key, value] : fields) pairs.push_back(fmt::format("{}:{}", json_text(key), value));
  write_file(job.description, fmt::format("{{{}}}", fmt::join(pairs, ",")));
  return job;
}

}  // namespace onnxscope
