#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/graph/dim.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

struct Container;
struct TypeProto;

// What is known of a value without running the model: its type, its shape, perhaps its contents, or why it is unknown.
struct Fact {
  enum class Kind { kTensor, kSequence, kOptional, kMap };

  // The contents of a small tensor that is computed from shapes. Element i is numerators[i] / denominator, which lets a
  // size pass through floating point on its way to Resize. Single elements may be unknown.
  struct Symbolic {
    Dims numerators;
    int64_t denominator = 1;
  };

  Kind kind = Kind::kTensor;
  DataType type = DataType::kUndefined;      // of a tensor
  std::optional<Dims> shape;                 // of a tensor; absent where even the rank is unknown
  std::shared_ptr<const Tensor> constant;    // its contents, which need not be aligned
  std::shared_ptr<const Symbolic> symbolic;  // where `constant` is null
  std::shared_ptr<const Container> container;
  std::shared_ptr<const std::string> why_unknown;

  static Fact tensor(DataType type, std::optional<Dims> shape = std::nullopt);
  static Fact of(const Tensor& tensor);
  static Fact of(const Datum& datum);  // kNone becomes an empty optional
  static Fact of(Kind kind, Container container);
  // A sequence whose items are each known.
  static Fact sequence(std::vector<Fact> items, DataType type_if_empty = DataType::kUndefined);
  // A declared type. `dim_named` says what a name stands for; a dimension without one is unknown.
  static Fact declared(const TypeProto& type, FunctionRef<Dim(std::string_view name)> dim_named);
  static Fact stored(const TensorProto& tensor);

  // Its contents as integers, from either source. Nothing for fractions and for large tensors.
  std::optional<Dims> values() const;
  // Sets the contents, given the type and shape: as `constant` when every element is a number.
  void set_values(Dims values, int64_t denominator = 1);

  Dim elements() const;  // of all that it holds
  Dim bytes() const;
};

struct Container {
  Fact element;                              // what all of the items have in common
  Dim length = Dim::unknown();               // of an optional, 0 or 1
  std::vector<Fact> items;                   // of a sequence: empty unless each is known
  DataType key_type = DataType::kUndefined;  // of a map
};

// What holds for a value that is either `a` or `b`.
Fact either(const Fact& a, const Fact& b);

// "float32", "sequence<map<int64, float32>>"
std::string type_text(const Fact& fact);

}  // namespace onnxscope
