#include "bindings/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "bindings/python_bytes.h"
#include "onnxscope/base/error.h"

namespace onnxscope::python {
namespace {

nb::object numpy_attribute(const char* name) { return nb::module_::import_("numpy").attr(name); }

nb::object with_shape(const nb::object& flat, std::span<const int64_t> shape) {
  return flat.attr("reshape")(std::vector(shape.begin(), shape.end()));
}

std::string string_element(nb::handle element) {
  if (nb::isinstance<nb::bytes>(element)) return std::string(borrow_buffer(element).text());
  if (!nb::isinstance<nb::str>(element)) {
    unsupported("an array of objects must hold str or bytes, not {}", nb::inst_name(element).c_str());
  }
  return string_element(element.attr("encode")());
}

}  // namespace

nb::object dtype_of(DataType type) {
  require(type != DataType::kUndefined, "the element type is undefined");
  if (type == DataType::kString) return numpy_attribute("dtype")("object");
  if (type >= DataType::kBfloat16) nb::module_::import_("ml_dtypes");  // which teaches NumPy the names
  return numpy_attribute("dtype")(std::string(name_of(type)));
}

DataType data_type_of(nb::handle dtype) {
  const nb::object described = numpy_attribute("dtype")(dtype);
  const char kind = nb::cast<char>(described.attr("kind"));
  if (kind == 'O' || kind == 'U' || kind == 'S' || kind == 'T') return DataType::kString;
  const auto name = nb::cast<std::string>(described.attr("name"));
  const std::optional<DataType> type = data_type_named(name);
  require(type.has_value(), "ONNX has no element type for NumPy's {}", name);
  return *type;
}

nb::object array_over(const Bytes& bytes, DataType type, std::span<const int64_t> shape, bool writable) {
  if (bytes.empty()) return with_shape(numpy_attribute("empty")(0, dtype_of(type)), shape);
  const nb::capsule owner(new Bytes(bytes), [](void* held) noexcept { delete static_cast<Bytes*>(held); });
  auto* data = const_cast<std::byte*>(bytes.data());
  nb::object flat;
  if (writable) {
    flat = nb::ndarray<nb::numpy, uint8_t>(data, {bytes.size()}, owner).cast();
  } else {
    flat = nb::ndarray<nb::numpy, const uint8_t>(data, {bytes.size()}, owner).cast();
  }
  return with_shape(flat.attr("view")(dtype_of(type)), shape);
}

nb::object array_of_strings(std::span<const std::string> strings, std::span<const int64_t> shape) {
  nb::list elements;
  for (const std::string& text : strings)
    elements.append(own_result(PyUnicode_FromStringAndSize(text.data(), text.size())));
  return with_shape(numpy_attribute("array")(elements, dtype_of(DataType::kString)), shape);
}

ArrayContents array_contents(nb::handle array) {
  const nb::object given = numpy_attribute("asarray")(array);
  ArrayContents contents{data_type_of(given.attr("dtype")), nb::cast<std::vector<int64_t>>(given.attr("shape"))};
  if (contents.type == DataType::kString) {
    for (const nb::handle element : given.attr("ravel")().attr("tolist")())
      contents.strings.push_back(string_element(element));
  } else {
    const nb::object flat = numpy_attribute("ascontiguousarray")(given, dtype_of(contents.type)).attr("ravel")();
    contents.bytes = borrow_buffer(flat.attr("view")("uint8"));
  }
  return contents;
}

}  // namespace onnxscope::python
