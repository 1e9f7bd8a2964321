#include "onnxscope/graph/attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "onnxscope/base/error.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

// The oldest files do not state an attribute's type.
const AttributeProto* of_type(const AttributeProto* attribute, AttributeType type, std::string_view expected) {
  if (attribute != nullptr && attribute->type != type && attribute->type != AttributeType::kUndefined) {
    fail("the attribute '{}' must be {}", attribute->name, expected);
  }
  return attribute;
}

template <class T>
T fallback_for(std::string_view name, const std::optional<T>& fallback) {
  require(fallback.has_value(), "the attribute '{}' is missing", name);
  return *fallback;
}

const AttributeProto& or_empty(const AttributeProto* attribute) {
  static const AttributeProto empty;
  return attribute != nullptr ? *attribute : empty;
}

}  // namespace

const AttributeProto* Attributes::find(std::string_view name) const {
  for (size_t i = 0; i < node_->attributes.size(); ++i) {
    if (node_->attributes[i].name != name) continue;
    if (i < 64) read_ |= uint64_t{1} << i;
    return node_->attributes[i].proto;
  }
  return nullptr;
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const AttributeProto* attribute = of_type(find(name), AttributeType::kInt, "an integer");
  return attribute != nullptr ? attribute->i : fallback_for(name, fallback);
}

float Attributes::real(std::string_view name, std::optional<float> fallback) const {
  const AttributeProto* attribute = of_type(find(name), AttributeType::kFloat, "a float");
  return attribute != nullptr ? attribute->f : fallback_for(name, fallback);
}

std::string_view Attributes::text(std::string_view name, std::optional<std::string_view> fallback) const {
  const AttributeProto* attribute = of_type(find(name), AttributeType::kString, "a string");
  return attribute != nullptr ? attribute->s : fallback_for(name, fallback);
}

DataType Attributes::type(std::string_view name, std::optional<DataType> fallback) const {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr) return fallback_for(name, fallback);
  if (attribute->s.empty()) return data_type_from(integer(name));
  const std::optional<DataType> named = data_type_named(attribute->s);  // the first Cast
  require(named.has_value(), "'{}' is not an element type", attribute->s);
  return *named;
}

Tensor Attributes::tensor(std::string_view name) const {
  const AttributeProto* attribute = of_type(find(name), AttributeType::kTensor, "a tensor");
  require(attribute != nullptr, "the attribute '{}' is missing", name);
  return Tensor::from_proto(*attribute->t).aligned();
}

const std::vector<int64_t>& Attributes::integers(std::string_view name) const {
  return or_empty(of_type(find(name), AttributeType::kInts, "a list of integers")).ints;
}

const std::vector<float>& Attributes::reals(std::string_view name) const {
  return or_empty(of_type(find(name), AttributeType::kFloats, "a list of floats")).floats;
}

const std::vector<std::string>& Attributes::texts(std::string_view name) const {
  return or_empty(of_type(find(name), AttributeType::kStrings, "a list of strings")).strings;
}

int Attributes::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string_view value = text(name, *choices.begin());
  const auto* found = std::ranges::find(choices, value);
  if (found == choices.end()) {
    unsupported("the attribute '{}' is '{}', and not one of {}", name, value,
                fmt::format("{}", fmt::join(choices.begin(), choices.end(), ", ")));
  }
  return static_cast<int>(found - choices.begin());
}

void Attributes::ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) find(name);
}

std::vector<std::string_view> Attributes::unread() const {
  ignore({"consumed_inputs"});  // a hint about memory that the first opset's operators carry
  std::vector<std::string_view> names;
  for (size_t i = 0; i < node_->attributes.size(); ++i) {
    if (i >= 64 || (read_ >> i & 1) == 0) names.push_back(node_->attributes[i].name);
  }
  return names;
}

}  // namespace onnxscope
