#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/graph/graph.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// Reads a node's attributes, and remembers which it was asked for. A getter without a fallback throws where the
// attribute is missing, and every getter throws where it has another type.
class Attributes {
 public:
  explicit Attributes(const Node& node) : node_(&node) {}

  const AttributeProto* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  float real(std::string_view name, std::optional<float> fallback = std::nullopt) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = std::nullopt) const;
  DataType type(std::string_view name, std::optional<DataType> fallback = std::nullopt) const;
  Tensor tensor(std::string_view name) const;  // aligned

  // Empty where the attribute is missing.
  const std::vector<int64_t>& integers(std::string_view name) const;
  const std::vector<float>& reals(std::string_view name) const;
  const std::vector<std::string>& texts(std::string_view name) const;

  // The position of its text among `choices`, of which the first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  // For those that cannot change a result.
  void ignore(std::initializer_list<std::string_view> names) const;
  std::vector<std::string_view> unread() const;

 private:
  const Node* node_;
  mutable uint64_t read_ = 0;
};

}  // namespace onnxscope
