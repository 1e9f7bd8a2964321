#include "onnxscope/checker/values.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/model_folder.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope {
namespace {

// Types are numbered in the order of their arrival.
int64_t first_ir_version_with(DataType type) {
  constexpr std::pair<DataType, int64_t> kArrivals[] = {{DataType::kFloat6E2M3, 14}, {DataType::kUint2, 13},
                                                        {DataType::kFloat8E8M0, 12}, {DataType::kFloat4E2M1, 11},
                                                        {DataType::kUint4, 10},      {DataType::kFloat8E4M3FN, 9},
                                                        {DataType::kBfloat16, 4}};
  for (const auto& [first, version] : kArrivals) {
    if (type >= first) return version;
  }
  return 0;
}

bool check_element_type(int32_t number, int64_t ir_version, Problems& problems) {
  if (!problems.attempt(problem::kInvalidType, [&] { data_type_from(number); })) return false;
  const DataType type = data_type_from(number);
  problems.require(ir_version >= first_ir_version_with(type), problem::kTypeNeedsNewerIr,
                   "{} came with IR version {}, but the model has {}", name_of(type), first_ir_version_with(type),
                   ir_version);
  return true;
}

void check_six_bit_padding(const TensorProto& tensor) {
  constexpr int kBits = 6;
  if (bit_width(data_type_from(tensor.data_type)) != kBits) return;
  require(std::ranges::all_of(tensor.int32_data, [](int32_t entry) { return entry >> kBits == 0; }),
          "an entry of its int32_data has more than {} bits", kBits);
  const int64_t used_in_last_byte = checked_product(tensor.dims) % 8 * kBits % 8;
  if (tensor.raw_data.empty() || used_in_last_byte == 0) return;
  require(std::to_integer<int>(tensor.raw_data.span().back()) >> used_in_last_byte == 0,
          "its raw_data ends in non-zero padding bits");
}

// The elements that a segment holds, as a tensor of their own.
TensorProto segment_of(TensorProto tensor) {
  const TensorProto::Segment& segment = *tensor.segment;
  const int64_t elements = checked_product(tensor.dims);
  require(segment.has(segment.begin) && segment.has(segment.end), "its segment needs a begin and an end");
  require(0 <= segment.begin && segment.begin <= segment.end && segment.end <= elements,
          "its segment, {} to {}, does not lie within its {} elements", segment.begin, segment.end, elements);
  tensor.dims = {segment.end - segment.begin};
  tensor.segment.reset();
  return tensor;
}

void check_payload(const TensorProto& tensor) {
  if (tensor.segment) return check_payload(segment_of(tensor));
  checked_product(tensor.dims);
  const bool typed[] = {!tensor.float_data.empty(), !tensor.double_data.empty(), !tensor.int32_data.empty(),
                        !tensor.int64_data.empty(), !tensor.uint64_data.empty(), !tensor.string_data.empty()};
  const bool is_external = tensor.data_location == DataLocation::kExternal;
  require(std::ranges::count(typed, true) <= (is_external || !tensor.raw_data.empty() ? 0 : 1),
          "its values are in more than one field");
  require(!is_external || data_type_from(tensor.data_type) != DataType::kString,
          "strings cannot be stored as external data");
  if (!is_loaded(tensor)) return;
  check_payload_size(tensor);
  check_six_bit_padding(tensor);
}

// A model travels, so its locations must hold on Windows too, which also parts at a backslash and drops trailing dots.
void check_location_anywhere(std::string location) {
  std::ranges::replace(location, '\\', '/');
  const Path name = checked_location(location).filename();
  require(name.native().find_first_not_of(". ") != std::string::npos,
          "the location of its external data, '{}', names a folder on Windows", location);
}

void check_reference(const TensorProto& tensor, Problems& problems) {
  ExternalReference reference;
  if (!problems.attempt(problem::kDataEntry, [&] { reference = external_reference(tensor); })) return;
  problems.attempt(problem::kDataLocation, [&] { check_location_anywhere(reference.location); });
  if (tensor.segment || is_loaded(tensor)) return;
  problems.attempt(problem::kDataRange, [&] {
    const int64_t needed = byte_size(data_type_from(tensor.data_type), checked_product(tensor.dims));
    const uint64_t length = reference.length.value_or(needed);
    require(length <= INT64_MAX && reference.offset <= INT64_MAX - length,
            "its external data would end beyond any file");
    require(std::cmp_greater_equal(length, needed), "its external data has {} bytes, but it needs {}", length, needed);
  });
}

void check_dense(const TensorProto& tensor, int64_t ir_version, Problems& problems) {
  if (problems.require(tensor.data_type != 0, problem::kMissingField, "its element type is undefined") &&
      check_element_type(tensor.data_type, ir_version, problems) &&
      problems.attempt(problem::kInvalidTensor, [&] { check_payload(tensor); }) &&
      tensor.data_location == DataLocation::kExternal) {
    check_reference(tensor, problems);
  }
}

// An index is a position in the flattened tensor, or a row of coordinates.
void check_sparse_indices(const TensorProto& indices, int64_t count, const std::vector<int64_t>& dims) {
  require(indices.data_type == static_cast<int>(DataType::kInt64), "its indices must be int64");
  const bool flat = indices.dims == std::vector{count};
  require(flat || indices.dims == std::vector<int64_t>{count, std::ssize(dims)},
          "its indices must have the shape [{0}] or [{0},{1}]", count, dims.size());
  if (!is_loaded(indices)) return;
  const std::vector<int64_t> bounds = flat ? std::vector{checked_product(dims)} : dims;
  const Bytes bytes = tensor_bytes(indices);
  std::vector<int64_t> previous, index(bounds.size());
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(index.data(), bytes.data() + i * index.size() * sizeof(int64_t), index.size() * sizeof(int64_t));
    const auto inside = [](int64_t at, int64_t bound) { return at >= 0 && at < bound; };
    require(std::ranges::equal(index, bounds, inside), "its index {} is out of range", i);
    require(previous < index, "its index {} is not in ascending order", i);
    previous = index;
  }
}

void check_sparse_layout(const SparseTensorProto& sparse) {
  require(sparse.values->dims.size() == 1, "a sparse tensor's values must have one dimension");
  require(!sparse.dims.empty() && std::ranges::min(sparse.dims) > 0, "a sparse tensor's dimensions must be positive");
  const int64_t count = sparse.values->dims[0];
  const double elements = std::reduce(sparse.dims.begin(), sparse.dims.end(), 1.0, std::multiplies<double>());
  require(static_cast<double>(count) <= elements, "it has {} values, which is more than the number of elements", count);
  if (sparse.indices || count > 0) check_sparse_indices(*sparse.indices, count, sparse.dims);
}

void check_types_within(const TypeProto& type, int64_t ir_version, Problems& problems) {
  for (const int32_t number :
       {type.tensor_type->elem_type, type.sparse_tensor_type->elem_type, type.map_type->key_type})
    check_element_type(number, ir_version, problems);
  for (const Child<TypeProto>* inner :
       {&type.sequence_type->elem_type, &type.optional_type->elem_type, &type.map_type->value_type}) {
    if (*inner) check_types_within(**inner, ir_version, problems);
  }
}

void check_type_is_stated(const ValueInfoProto& value, Problems& problems) {
  const TypeProto& type = *value.type;
  const auto need = [&](bool present, std::string_view what) {
    problems.require(present, problem::kMissingField, "'{}' has no {}", value.name, what);
  };
  need(type.tensor_type || type.sparse_tensor_type || type.sequence_type || type.optional_type || type.map_type ||
           type.opaque_type,
       "type");
  const auto check_tensor_type = [&](const auto& tensor) {
    need(tensor.has(tensor.elem_type), "element type");
    need(static_cast<bool>(tensor.shape), "shape");
  };
  if (type.tensor_type) check_tensor_type(*type.tensor_type);
  if (type.sparse_tensor_type) check_tensor_type(*type.sparse_tensor_type);
  if (type.sequence_type) need(static_cast<bool>(type.sequence_type->elem_type), "element type");
  if (type.optional_type) need(static_cast<bool>(type.optional_type->elem_type), "element type");
  if (type.map_type) need(type.map_type->key_type != 0 && type.map_type->value_type, "key or value type");
  if (type.opaque_type) need(!type.opaque_type->name.empty(), "name for its opaque type");
}

std::string place_of_tensor(const TensorProto& tensor) {
  return tensor.name.empty() ? "a tensor" : fmt::format("tensor '{}'", tensor.name);
}

}  // namespace

void check_tensor(const TensorProto& tensor, int64_t ir_version, Problems& problems) {
  problems.within([&] { return place_of_tensor(tensor); }, [&] { check_dense(tensor, ir_version, problems); });
}

void check_sparse_tensor(const SparseTensorProto& sparse, int64_t ir_version, Problems& problems) {
  const auto check = [&] {
    const size_t before = problems.size();
    check_dense(*sparse.values, ir_version, problems);
    if (sparse.indices) check_dense(*sparse.indices, ir_version, problems);
    if (problems.size() == before) problems.attempt(problem::kInvalidTensor, [&] { check_sparse_layout(sparse); });
  };
  problems.within([&] { return place_of_tensor(*sparse.values); }, check);
}

void check_value_info(const ValueInfoProto& value, Typing typing, int64_t ir_version, Problems& problems) {
  problems.require(!value.name.empty(), problem::kEmptyField, "an input, output or value_info has no name");
  if (typing == Typing::kRequired) check_type_is_stated(value, problems);
  problems.within([&] { return fmt::format("value '{}'", value.name); },
                  [&] { check_types_within(*value.type, ir_version, problems); });
}

}  // namespace onnxscope
