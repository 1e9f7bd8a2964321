#include "onnxscope/engines/driver/model_file.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <vector>

#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/wire_writer.h"

namespace onnxscope {
namespace {

constexpr size_t kSmallestWeight = 64 << 10;  // an engine may need what is smaller at hand, to infer shapes
constexpr size_t kMostCopiedBytes = 256 << 20;

// The encoding shares large payloads with the mapping, so those need only lie at the right offsets.
std::optional<Path> unchanged_source(const ModelProto& model) {
  const Pieces encoded = encode(model);
  if (encoded.size() > kProtobufLimit) return std::nullopt;
  std::optional<Path> source;
  std::vector<const Pieces::Piece*> unmapped;
  for (const Pieces::Piece& piece : encoded.pieces()) {
    const std::optional<FilePlace> place = place_in_file(piece.bytes);
    if (place && (place->offset != piece.offset || place->file != source.value_or(place->file))) return std::nullopt;
    place ? void(source = place->file) : unmapped.push_back(&piece);
  }
  // An engine may tell formats apart by the extension, and takes paths as UTF-8.
  if (!source || source->extension() == ".ort" || well_formed_utf8(source->native()) != source->native())
    return std::nullopt;
  const Bytes contents = map_file(*source);
  const bool same = contents.size() == encoded.size() && std::ranges::all_of(unmapped, [&](const Pieces::Piece* piece) {
                      return contents.text().substr(piece->offset).starts_with(piece->bytes.text());
                    });
  return same ? source : std::nullopt;
}

// Locations start from the root. For an engine that can only start them from the model's folder, that gets a link to
// each of the root's entries that they pass through. Returns whether there are any.
bool point_to_mapped_weights(ModelProto& model, const Path& folder) {
  const bool too_many_to_copy = encode(model).size() > kMostCopiedBytes;
  bool pointed = false;
  for (TensorProto* tensor : stored_tensors(model)) {
    const size_t size = tensor->raw_data.size();
    if (size < kSmallestWeight || !(too_many_to_copy || tensor->has(tensor->data_location))) continue;
    const std::optional<FilePlace> place = place_in_file(tensor->raw_data);
    if (!place) continue;
    const Path location = place->file.relative_path(), top = *location.begin();
    std::error_code linked_already;
    std::filesystem::create_symlink(place->file.root_path() / top, folder / top, linked_already);
    set_external_reference(*tensor, {location.native(), place->offset, size});
    pointed = true;
  }
  return pointed;
}

}  // namespace

ModelFile file_for(const ModelProto& model, const Path& folder) {
  if (const std::optional<Path> source = unchanged_source(model)) return {*source};
  const Path path = folder / "onnxscope-model.onnx";
  ModelProto pointing = model;
  if (point_to_mapped_weights(pointing, folder) && encode(pointing).size() <= kProtobufLimit) {
    write_file(path, serialize(pointing).text());
    return {path, "/"};
  }
  const bool large = encode(model).size() > kProtobufLimit / 2;
  save_model(model, path, {.external_data = large, .convert_attribute = true, .convert_typed_data = true});
  return {path};
}

}  // namespace onnxscope
