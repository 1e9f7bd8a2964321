#include "bindings/data.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <optional>

#include "bindings/arrays.h"
#include "bindings/python_bytes.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope::python {
namespace {

// The commonest arrays cross without a call into Python, which a small model would notice.
std::optional<Tensor> borrow_common_array(nb::handle array) {
  Py_buffer view;
  if (PyBytes_Check(array.ptr()) || PyObject_GetBuffer(array.ptr(), &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::string_view format = view.format;
  const DataType type = format == "f"                         ? DataType::kFloat32
                        : format == "l" && view.itemsize == 8 ? DataType::kInt64
                                                              : DataType::kUndefined;
  Shape shape(view.shape, view.shape + view.ndim);
  PyBuffer_Release(&view);
  if (type == DataType::kUndefined) return std::nullopt;
  return Tensor(type, std::move(shape), borrow_buffer(array));
}

nb::object float_array_over(const Tensor& tensor) {
  const nb::capsule owner(new Bytes(tensor.bytes()), [](void* held) noexcept { delete static_cast<Bytes*>(held); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<nb::numpy, float>(static_cast<float*>(tensor.storage().get()), shape.size(), shape.data(), owner)
      .cast();
}

nb::object tensor_to_python(const Tensor& tensor) {
  const DataType type = tensor.type();
  if (type == DataType::kString)
    return array_of_strings({tensor.data<std::string>(), static_cast<size_t>(tensor.size())}, tensor.shape());
  if (type == DataType::kFloat32 && tensor.size() > 0) return float_array_over(tensor);
  if (bit_width(type) >= 8) return array_over(tensor.bytes(), type, tensor.shape(), true);
  const Buffer elements(tensor.size());
  unpack_bits(tensor.bytes().span(), bit_width(type), elements.span());
  return array_over(elements.bytes(), type, tensor.shape(), true);
}

}  // namespace

Tensor tensor_from(nb::handle array) {
  if (std::optional<Tensor> common = borrow_common_array(array)) return std::move(*common);
  ArrayContents contents = array_contents(array);
  if (bit_width(contents.type) >= 8) return {contents.type, std::move(contents.shape), contents.bytes};
  Tensor tensor(contents.type, std::move(contents.shape));
  if (contents.type == DataType::kString) {
    std::ranges::move(contents.strings, tensor.mutable_data<std::string>());
  } else {
    pack_bits(contents.bytes.span(), bit_width(contents.type), {tensor.mutable_data(), tensor.bytes().size()});
  }
  return tensor;
}

Datum datum_from(nb::handle value) {
  if (value.is_none()) return {};
  if (!nb::isinstance<nb::list>(value)) return tensor_from(value);
  std::vector<Tensor> items;
  for (const nb::handle item : value) items.push_back(tensor_from(item));
  return items;
}

nb::object datum_to_python(const Datum& datum) {
  if (datum.kind == Datum::Kind::kNone) return nb::none();
  if (datum.kind == Datum::Kind::kTensor) return tensor_to_python(datum.tensor);
  nb::list items;
  for (const Tensor& item : datum.sequence) items.append(tensor_to_python(item));
  return items;
}

}  // namespace onnxscope::python
