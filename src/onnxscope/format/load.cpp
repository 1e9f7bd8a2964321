#include "onnxscope/format/load.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/folder_lock.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/os/staged_file.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/file_kind.h"
#include "onnxscope/format/json_form.h"
#include "onnxscope/format/model_folder.h"
#include "onnxscope/format/skipped_data.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/text_forms.h"
#include "onnxscope/format/wire_reader.h"

namespace onnxscope {
namespace {

bool is_a_tensor(const Bytes& bytes) {
  TensorProto tensor;
  try {
    parse_message(bytes, tensor);
  } catch (const Error&) {
    return false;
  }
  return tensor.data_type != 0 && tensor.unknown_fields.empty();
}

void reject_if_other_file(const Bytes& bytes) {
  if (const auto description = describe_other_file(bytes.text())) fail("{}", *description);
  require(!is_a_tensor(bytes), "the file holds a single tensor, not an ONNX model");
}

// Drops a large payload. A small one is copied, unless it may stay in the mapped file.
void skip_payload(TensorProto& tensor, const LoadOptions& options) {
  const size_t size = tensor.raw_data.size() + tensor.float_data.span().size() + tensor.double_data.span().size();
  if (size > 0 && std::cmp_greater_equal(size, options.raw_data_threshold)) {
    skip_data(tensor);
  } else if (!options.no_copy) {
    if (!tensor.raw_data.empty()) tensor.raw_data = Bytes::copy_of(tensor.raw_data.span());
    tensor.float_data.edit();
    tensor.double_data.edit();
  }
}

std::shared_ptr<ModelProto> parse_text_model(const Bytes& bytes, ModelFormat format, bool require_graph) {
  if ((bytes.empty() && (require_graph || format == ModelFormat::kText)) || is_lfs_pointer(bytes.text()))
    reject_if_other_file(bytes);
  require(!starts_like_a_model(bytes.text()), "the file is a binary model, not text: give it the extension .onnx");
  const Bytes text = as_utf8(bytes);
  auto model = std::make_shared<ModelProto>();
  try {
    parse_text_form(format, text.text(), *model);
  } catch (const Error& error) {
    // Most JSON files are something else, such as a trace.
    const bool is_other_json =
        format == ModelFormat::kJson && opens_like_json(text.text()) && !looks_like_json_model(text.text());
    if (error.kind() == ErrorKind::kBadInput && is_other_json)
      fail("the file is JSON, not an ONNX model ({})", error.cause());
    throw;
  }
  if (model->graph || !require_graph) return model;
  require(format != ModelFormat::kJson, "the file is JSON, not an ONNX model: it has no graph");
  fail("the model has no graph: the file may be cut short");
}

Bytes read_model_file(const InputFile& file, const LoadOptions& options) {
  if (options.no_copy || options.skip_raw_data || file.size() == 0) return file.map();
  return read_in_parallel(file, 0, file.size());
}

std::shared_ptr<ModelProto> parse_binary_model(const Bytes& bytes, bool require_graph) {
  auto model = std::make_shared<ModelProto>();
  try {
    parse_message(bytes, *model);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    reject_if_other_file(bytes);
    require(starts_like_a_model(bytes.text()), "this is not an ONNX model ({})", error.what());
    throw;
  }
  if (model->graph) return model;
  if (!model->unknown_fields.empty()) {
    reject_if_other_file(bytes);
    fail("this is not an ONNX model: it is a protobuf message of another kind, such as a TensorFlow graph");
  }
  if (require_graph) reject_if_other_file(bytes);
  require(!require_graph, "the model has no graph: the file may be cut short");
  return model;
}

// A save replaces the model's own file before any weights that it uses. So if `opened` is still the file at `path` once
// the weights have been read, they were its own. Returns false where it is not.
bool attach_external_data(std::span<TensorProto* const> tensors, const Path& path,
                          const std::optional<FileStamp>& opened, const LoadOptions& options) {
  const auto was_replaced = [&] {
    const std::optional<FileStamp> now = stamp_of(path);
    return opened && !is_standard_stream(path) && (!now || now->id != opened->id);
  };
  try {
    const ModelFolder folder = ModelFolder::of_model(path);
    note_origins(tensors, folder, options);
    if (options.external_data != ExternalData::kLeave) load_external_data(tensors, folder, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted || !was_replaced()) throw;
    return false;
  }
  return !was_replaced();
}

// Null where a save came between the model and its external data.
std::shared_ptr<ModelProto> try_to_load(const Bytes& contents, const Path& path, const std::optional<FileStamp>& opened,
                                        const LoadOptions& options) {
  return naming_file(path, [&] {
    const bool require_graph = options.require_graph || (contents.empty() && !path.empty());
    const ModelFormat format = options.format.value_or(model_format_of(path, contents.text()));
    auto model = format == ModelFormat::kBinary ? parse_binary_model(contents, require_graph)
                                                : parse_text_model(contents, format, require_graph);
    const std::vector<TensorProto*> tensors = stored_tensors(*model);
    if (options.skip_raw_data) {
      for (TensorProto* tensor : tensors) skip_payload(*tensor, options);
    }
    const auto awaits = [](const TensorProto* tensor) { return awaits_external_data(*tensor); };
    const bool can_be_found = !path.empty() || !options.location.empty();
    if (!can_be_found || std::ranges::none_of(tensors, awaits)) return model;
    return attach_external_data(tensors, file_behind(path), opened, options) ? model : nullptr;
  });
}

// Holds saves off where it can, so that a slow reader is not overtaken for ever. It never waits for one, which may have
// been suspended half way.
std::shared_ptr<ModelProto> load_among_saves(const Path& path, const LoadOptions& options) {
  std::shared_ptr<ModelProto> model;
  while (!model) {
    check_interrupt();
    const FolderLock lock(folder_of(path), FolderLock::Mode::kSharedIfFree);
    const InputFile file(path);
    model = try_to_load(read_model_file(file, options), path, lock.is_held() ? std::nullopt : file.stamp(), options);
  }
  return model;
}

}  // namespace

std::shared_ptr<ModelProto> load_model(const Path& path, const LoadOptions& options) {
  const InputFile file(path);
  const auto model = try_to_load(read_model_file(file, options), path, file.stamp(), options);
  return model ? model : load_among_saves(file_behind(path), options);
}

std::shared_ptr<ModelProto> load_model(const Bytes& contents, const Path& path, const LoadOptions& options) {
  return try_to_load(contents, path, std::nullopt, options);
}

std::shared_ptr<ModelProto> load_opened_model(int descriptor, const Bytes& contents, const Path& path,
                                              const LoadOptions& options) {
  const auto model = try_to_load(contents, path, path.empty() ? std::nullopt : stamp_of(descriptor), options);
  return model ? model : load_among_saves(path, options);
}

}  // namespace onnxscope
