#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/data_type.h"

namespace onnxscope {

struct TensorProto;
struct SparseTensorProto;

using Shape = std::vector<int64_t>;

// Dense and row-major. Copies share the elements. Those narrower than a byte are packed as in a file, and strings are
// an array of std::string.
class Tensor {
 public:
  Tensor() = default;
  // Numbers are left uninitialised. Throws past limits::kTensorBytes.
  Tensor(DataType type, Shape shape);
  // A view, which need not be aligned. Throws where `bytes` is too short.
  Tensor(DataType type, Shape shape, const Bytes& bytes);

  // A view where the payload allows it, so that no weight is touched.
  static Tensor from_proto(const TensorProto& proto);
  static Tensor from_proto(const SparseTensorProto& proto);
  static Tensor from_ints(std::span<const int64_t> values, Shape shape, DataType type = DataType::kInt64);
  static Tensor from_doubles(std::span<const double> values, Shape shape, DataType type = DataType::kFloat32);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t size() const { return size_; }
  // Counts from the end when negative.
  int64_t dim(int64_t axis) const { return shape_[axis < 0 ? axis + rank() : axis]; }
  Bytes bytes() const;  // of numbers

  template <class T = std::byte>
  const T* data() const {
    return static_cast<const T*>(data_.get());
  }
  // Only for whoever is filling the tensor.
  template <class T = std::byte>
  T* mutable_data() {
    return static_cast<T*>(data_.get());
  }

  // These convert from any real type, at any alignment. They are for shapes, axes and settings, not for hot loops.
  int64_t int_at(int64_t index) const;
  double double_at(int64_t index) const;
  std::vector<int64_t> to_ints() const;
  std::vector<double> to_doubles() const;

  Tensor reshaped(Shape shape) const;
  Tensor clone() const;
  // Itself, or a copy where its elements are not aligned, as weights in a file rarely are.
  Tensor aligned() const { return is_aligned() ? *this : clone(); }
  bool is_aligned() const;

  // For the runtime, which places a tensor's elements without allocating. The memory must be large enough.
  const std::shared_ptr<void>& storage() const { return data_; }
  void set_storage(std::shared_ptr<void> memory) { data_ = std::move(memory); }

 private:
  DataType type_ = DataType::kUndefined;
  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<void> data_;
};

// "[1, 3, 224, 224]"
std::string text_of(const Shape& shape);

// What travels along an edge at run time.
struct Datum {
  enum class Kind { kNone, kTensor, kSequence };  // an optional is kNone, or what it holds

  Datum() = default;
  Datum(Tensor value) : kind(Kind::kTensor), tensor(std::move(value)) {}
  Datum(std::vector<Tensor> values) : kind(Kind::kSequence), sequence(std::move(values)) {}

  Kind kind = Kind::kNone;
  Tensor tensor;
  std::vector<Tensor> sequence;
};

}  // namespace onnxscope
