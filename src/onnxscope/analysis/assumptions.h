#pragma once

#include <span>

#include "onnxscope/analysis/inputs.h"

// Sensible sizes for the dimensions that the user left open, from their names and places.
namespace onnxscope {

// Where a dimension first occurs.
struct OpenAxis {
  std::string name;
  std::string_view input;
  DataType type;
  size_t axis, rank;
};

// Whether the name is that of a cache's length, which is zero at first.
bool may_be_empty(std::string_view name);

// One for each of `axes`, in their order. `assumptions` is below kAssumptionSets.
std::vector<InputDimension> assume_dimensions(std::span<const OpenAxis> axes, const NamedDims& given, int assumptions);

}  // namespace onnxscope
