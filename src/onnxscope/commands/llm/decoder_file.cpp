#include <algorithm>
#include <system_error>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/base/text.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/llm.h"
#include "onnxscope/engines/onnxruntime/generation/genai_config.h"

namespace onnxscope {
namespace {

std::vector<Path> models_in(const Path& folder) {
  std::vector<Path> models;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (lowercase(entry.path().extension().native()) == ".onnx") models.push_back(entry.path());
  }
  std::ranges::sort(models);
  return models;
}

bool holds_decoder(const Path& model) {
  const std::shared_ptr<const Graph> graph = open_graph(model);
  try {
    find_decoder(*graph);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    return false;
  }
}

}  // namespace

Path decoder_file(const Path& path) {
  std::error_code missing;
  if (!is_directory(path, missing)) return path;
  if (Path named = path / read_genai_config(path).filename; is_regular_file(named, missing)) return named;
  std::vector<Path> models = models_in(path);
  if (models.empty()) models = models_in(path / "onnx");  // as on Hugging Face
  require(!models.empty(), "{}: this folder holds no .onnx file", path.native());
  if (models.size() == 1) return models.front();

  // Optimum's names: the merged model takes a whole prompt too, and a plain name is the one that is not quantised.
  for (const std::string_view usual : {"decoder_model_merged.onnx", "model.onnx"}) {
    const auto found = std::ranges::find(models, usual, &Path::filename);
    if (found != models.end() && holds_decoder(*found)) return *found;
  }
  std::erase_if(models, [](const Path& model) { return !holds_decoder(model); });
  require(!models.empty(), "{}: none of the models in this folder is a decoder with a cache", path.native());
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const Path& model : models) names.push_back(model.filename().native());
  require(models.size() == 1, "{}: this folder holds several decoders. Name one: {}", path.native(), list_of(names));
  return models.front();
}

}  // namespace onnxscope
