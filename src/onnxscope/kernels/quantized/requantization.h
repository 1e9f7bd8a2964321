#pragma once

#include <optional>
#include <vector>

#include "onnxscope/kernels/contraction/contraction.h"
#include "onnxscope/kernels/simd/sums.h"

namespace onnxscope {

inline bool is_byte(DataType type) { return type == DataType::kUint8 || type == DataType::kInt8; }

// A byte stands for the number (byte - zero_point) * scale.
struct ByteScale {
  bool is_signed() const { return type == DataType::kInt8; }
  // The vector code reads a signed byte as an unsigned one that is 128 larger.
  int32_t unsigned_zero() const { return zero_point + (is_signed() ? 128 : 0); }
  // Of numbers that pass through `clamp` first, which is Relu, Clip or nothing.
  simd::Rounding rounding(simd::Activation clamp = {}) const;

  bool operator==(const ByteScale&) const = default;

  DataType type = DataType::kUint8;
  float scale = 1;
  int32_t zero_point = 0;
};

// What a quantised kernel makes of its integer sums.
struct Requantization {
  // An input of bytes that has the result's shape. It is added to the rounded result, as a residual connection does.
  struct Addend {
    int input;
    ByteScale scale;
    simd::Activation clamp;
    ByteScale sum;
  };

  DataType type() const { return addend ? addend->sum.type : result ? result->type : DataType::kFloat32; }

  Fused real;                       // which has a scale for each channel
  std::vector<int32_t> bias;        // empty, or one for each channel: added to the sums before all else
  std::optional<ByteScale> result;  // with one, `real` has no residual, and no activation but Relu or Clip
  std::optional<Addend> addend;
};

// A Requantization in the terms of the vector code.
class SumFinisher {
 public:
  explicit SumFinisher(Requantization requantization);

  const int32_t* bias() const { return given_.bias.empty() ? nullptr : given_.bias.data(); }
  // The channels of `y`, and of the call's residual or addend, come last.
  simd::SumSink sink(const KernelCall& call, Tensor& y) const;

 private:
  Requantization given_;
  std::vector<float> scales_, shifts_;
};

}  // namespace onnxscope
