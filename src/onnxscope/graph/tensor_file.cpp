#include "onnxscope/graph/tensor_file.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/wire_reader.h"

namespace onnxscope {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  bool big_endian = false, column_major = false;
  char kind = 0;
  int64_t width = 0;  // of an element, in bytes
  Shape shape;
  bool has_byte_order = false;
};

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view npy_entry(std::string_view header, std::string_view key) {
  const size_t at = header.find(fmt::format("'{}':", key));
  require(at != std::string_view::npos, "the .npy header has no '{}'", key);
  header.remove_prefix(at + key.size() + 3);
  return header.substr(std::min(header.find_first_not_of(' '), header.size()));
}

int64_t take_npy_number(std::string_view& text) {
  int64_t number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(problem == std::errc{} && number >= 0, "the .npy header is damaged");
  text.remove_prefix(end - text.data());
  return number;
}

NpyHeader parse_npy_header(std::string_view text) {
  std::string_view type = npy_entry(text, "descr");
  require(type.size() > 3 && type[0] == '\'' && type[2] != 'O',
          "arrays of records or of Python objects cannot be read");
  NpyHeader header{type[1] == '>', npy_entry(text, "fortran_order").starts_with("True"), type[2]};
  header.has_byte_order = type[1] != '|';
  type.remove_prefix(3);
  header.width = checked_mul(take_npy_number(type), header.kind == 'U' ? 4 : 1);
  std::string_view sizes = npy_entry(text, "shape");
  sizes = sizes.substr(0, sizes.find(')'));
  for (size_t next = 0; (next = sizes.find_first_not_of("(, L")) != std::string_view::npos;) {
    sizes.remove_prefix(next);
    header.shape.push_back(take_npy_number(sizes));
  }
  require(header.width > 0 && header.shape.size() <= limits::kRank, "the .npy header is damaged");
  return header;
}

// The format has no names for the types of ml_dtypes, and most are saved as opaque bytes, 'V'. Those do state a byte
// order, which plain bytes do not, and only bfloat16 is two wide.
DataType opaque_npy_type(const NpyHeader& header) {
  require(header.has_byte_order && header.width == 2,
          "the array was saved as opaque bytes ('V{}'), which do not tell its type: save it as float32, or as a "
          "TensorProto in a .pb file",
          header.width);
  return DataType::kBfloat16;
}

DataType npy_type(const NpyHeader& header) {
  if (header.kind == 'V') return opaque_npy_type(header);
  if (header.kind == 'f' && header.width == 1) return DataType::kFloat8E5M2;  // as ml_dtypes saves it
  if (header.kind == 'U' || header.kind == 'S') return DataType::kString;
  if (header.kind == 'b' && header.width == 1) return DataType::kBool;
  const std::string_view family = header.kind == 'f'   ? "float"
                                  : header.kind == 'i' ? "int"
                                  : header.kind == 'c' ? "complex"
                                  : header.kind == 'u' ? "uint"
                                                       : "";
  const std::optional<DataType> type = data_type_named(fmt::format("{}{}", family, checked_mul(header.width, 8)));
  require(type.has_value(), "NumPy's type '{}{}' cannot be read", header.kind, header.width);
  return *type;
}

int64_t column_major_position(int64_t position, const Shape& shape) {
  int64_t transposed = 0;
  for (auto size = shape.rbegin(); size != shape.rend(); position /= *size++)
    transposed = transposed * *size + position % *size;
  return transposed;
}

std::string npy_text(std::string element, char kind) {
  std::string text;
  for (size_t at = 0; kind == 'U' && at < element.size(); at += 4) {
    char32_t character = 0;
    std::memcpy(&character, &element[at], 4);
    require(character < 0x110000, "the .npy file holds text that is not Unicode");
    append_utf8(text, character);
  }
  if (kind != 'U') text = std::move(element);
  return text.erase(text.find_last_not_of('\0') + 1);
}

}  // namespace

Tensor parse_npy(const Bytes& contents) {
  require(contents.text().starts_with(kNpyMagic) && contents.size() >= 12, "this is not a .npy file");
  const size_t length_bytes = contents.text()[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, contents.data() + 8, length_bytes);
  const size_t start = 8 + length_bytes + length;
  require(start <= contents.size(), "the .npy file is cut short inside its header");
  const NpyHeader header = parse_npy_header(contents.text().substr(8 + length_bytes, length));
  const DataType type = npy_type(header);
  const int64_t size = checked_mul(checked_product(header.shape), header.width);
  require(size <= contents.size() - start, "the .npy file is cut short: its shape needs {} bytes, and it has {}", size,
          contents.size() - start);
  const Bytes payload = contents.slice(start, size);
  const bool is_plain =
      type != DataType::kString && type != DataType::kBool && !header.big_endian && !header.column_major;
  if (is_plain) return Tensor(type, header.shape, payload).aligned();

  Tensor tensor(type, header.shape);
  const int64_t unit = header.kind == 'U' ? 4 : header.kind == 'c' ? header.width / 2 : header.width;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t source = header.column_major ? column_major_position(i, header.shape) : i;
    std::string element(payload.text().substr(source * header.width, header.width));
    for (auto at = element.begin(); header.big_endian && at != element.end(); at += unit) std::reverse(at, at + unit);
    if (type == DataType::kBool) element[0] = element[0] != 0 ? 1 : 0;
    if (type == DataType::kString) {
      tensor.mutable_data<std::string>()[i] = npy_text(std::move(element), header.kind);
    } else {
      std::ranges::copy(element, tensor.mutable_data<char>() + i * header.width);
    }
  }
  return tensor;
}

Tensor load_tensor(const Path& path) {
  return naming_file(path, [&] {
    const Bytes contents = map_file(path);
    const std::string extension = lowercase(path.extension().native());
    if (extension == ".npy" || contents.text().starts_with(kNpyMagic)) return parse_npy(contents);
    require(extension == ".pb", "expected a .npy file, or a TensorProto in a .pb file");
    TensorProto proto;
    parse_message(contents, proto);
    return Tensor::from_proto(proto).aligned();
  });
}

}  // namespace onnxscope
