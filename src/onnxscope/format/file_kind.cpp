#include "onnxscope/format/file_kind.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/format/json_form.h"
#include "onnxscope/format/textproto_parser.h"

namespace onnxscope {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSniffedBytes = 1024;

struct FileSignature {
  size_t offset;
  std::string_view magic;
  std::string_view description;
};

constexpr std::string_view kPyTorchFile = "a PyTorch file, not an ONNX model: export it with torch.onnx.export";

constexpr FileSignature kFileSignatures[] = {
    {4, "ORTM", "a model in onnxruntime's .ort format, not ONNX: use the .onnx file that it was converted from"},
    {4, "TFL3", "a TensorFlow Lite model, not an ONNX model: convert it with tf2onnx"},
    {4, "\0\0\0\0{"sv, "a safetensors file, which holds weights but no graph: export the model to ONNX"},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", kPyTorchFile},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch or Keras file, not an ONNX model: unpack it, or export to ONNX"},
    {0, "GGUF", "a GGUF file, not an ONNX model"},
    {0, "\x89HDF", "an HDF5 file, such as Keras writes, not an ONNX model: convert it with tf2onnx"},
    {0, "\x93NUMPY", "a NumPy array, not an ONNX model"},
    {0, "\x1f\x8b", "compressed with gzip: unpack it first"},
};

constexpr std::pair<std::string_view, ModelFormat> kTextExtensions[] = {
    {".onnxtxt", ModelFormat::kText},        {".onnxtext", ModelFormat::kText},
    {".json", ModelFormat::kJson},           {".onnxjson", ModelFormat::kJson},
    {".textproto", ModelFormat::kTextproto}, {".txtpb", ModelFormat::kTextproto},
    {".prototxt", ModelFormat::kTextproto},  {".pbtxt", ModelFormat::kTextproto}};

bool is_text(std::string_view head) {
  const auto is_printable = [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; };
  return !head.empty() && first_character(head).code && std::ranges::all_of(head, is_printable);
}

bool is_html(std::string_view head) { return contains_any(lowercase(head), {"<!doctype html", "<html"}); }

// A model in the text syntax opens with its header or a comment, or else with its graph's signature.
bool is_text_syntax(std::string_view head) {
  const size_t first = head.find_first_not_of(" \t\r\n");
  if (!is_text(head) || is_html(head) || first == std::string_view::npos) return false;
  return head[first] == '<' || head[first] == '#' ||
         (head[first] != '{' && head[first] != '[' && contains_any(head, {"=>"}));
}

std::string_view describe_text(std::string head) {
  head.erase(0, head.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
  if (is_html(head)) {
    return "an HTML page, not an ONNX model: download the raw file rather than the page that shows it";
  }
  if (head.starts_with('<') && contains_any(head, {"ir_version"}))
    return "in ONNX's text syntax: give it the extension .onnxtxt";
  if (looks_like_textproto(head)) return "in protobuf's text format: give it the extension .textproto";
  if (head.starts_with('{') || head.starts_with('[')) return "JSON, not an ONNX model";
  return "text, not a binary ONNX model";
}

std::optional<std::string_view> describe_contents(std::string_view head) {
  if (head.empty()) return "empty: the export or download that wrote it probably failed";
  if (is_lfs_pointer(head)) return "a Git LFS pointer, not the model itself: fetch it with `git lfs pull`";
  if (head.starts_with("PK") && head.find("data.pkl") != std::string_view::npos) return kPyTorchFile;
  for (const FileSignature& signature : kFileSignatures) {
    if (head.substr(std::min(signature.offset, head.size())).starts_with(signature.magic)) return signature.description;
  }
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return "a Python pickle, such as a PyTorch checkpoint, not an ONNX model: export it to ONNX";
  }
  if (is_text(head)) return describe_text(lowercase(head));
  return std::nullopt;
}

}  // namespace

ModelFormat model_format_of(const Path& path) {
  const std::string extension = lowercase(path.extension().native());
  for (const auto& [known, format] : kTextExtensions) {
    if (extension == known) return format;
  }
  return ModelFormat::kBinary;
}

ModelFormat model_format_of(const Path& path, std::string_view contents) {
  if (starts_like_a_model(contents) && model_format_of(path) != ModelFormat::kText) return ModelFormat::kBinary;
  if (path.empty() || path.has_extension()) return model_format_of(path);
  const Bytes head = as_utf8(Bytes::from_string(std::string(contents.substr(0, kSniffedBytes))));
  if (!is_text(head.text())) return ModelFormat::kBinary;
  if (opens_like_json(head.text())) return ModelFormat::kJson;
  if (looks_like_textproto(head.text())) return ModelFormat::kTextproto;
  return is_text_syntax(head.text()) ? ModelFormat::kText : ModelFormat::kBinary;
}

std::optional<std::string> describe_other_file(std::string_view contents) {
  if (looks_like_json_model(contents)) return "the file is a model in JSON: give it the extension .json";
  const auto description = describe_contents(contents.substr(0, kSniffedBytes));
  if (!description) return std::nullopt;
  return fmt::format("the file is {}", *description);
}

bool starts_like_a_model(std::string_view contents) { return contents.starts_with('\x08'); }

bool is_lfs_pointer(std::string_view contents) { return contents.starts_with("version https://git-lfs."); }

}  // namespace onnxscope
