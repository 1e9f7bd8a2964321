#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/format/data_type.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/graph/fact.h"

// What the standard says of each version of each operator. The facts are in schemas.txt.
namespace onnxscope {

// As schemas spell it: "tensor(float)", "seq(map(int64, float))". Nothing unless all of it is known.
std::optional<std::string> schema_type_of(const Fact& fact);

struct TypeSet {
  std::vector<std::string> names;
  std::bitset<kDataTypeCount> tensors;  // the plain tensors among them

  bool excludes(const Fact& fact) const;  // never a type that is unknown
};

struct OperatorSchema {
  // These three have the onnx package's numbers.
  enum class Presence { kSingle, kOptional, kVariadic };
  enum class Differentiable { kUnknown, kYes, kNo };
  enum class Deterministic { kUnknown, kNo, kYes };

  // An input or output. A variadic one is the last, and stands for all from there on.
  struct Parameter {
    std::string_view name;
    std::string_view type;  // a variable, such as "T", or a type
    const TypeSet* types = nullptr;
    Presence presence = Presence::kSingle;
    int least = 1;            // of a variadic one
    bool homogeneous = true;  // whether it binds its variable
    Differentiable differentiable = Differentiable::kUnknown;
  };

  struct Parameters {
    std::vector<Parameter> list;
    int least = 0, most = 0;

    const Parameter* at(size_t position) const;  // null past the end
  };

  struct Variable {
    std::string_view name;
    const TypeSet* types;
  };

  struct Attribute {
    std::string_view name;
    AttributeType type;
    bool required = false;
    std::optional<std::string_view> default_text;

    AttributeProto default_value() const;  // empty where it has none
  };

  std::string_view domain, name;
  int since = 0;
  Parameters inputs, outputs;
  std::vector<Variable> variables;
  std::vector<Attribute> attributes;
  std::vector<int64_t> output_counts;  // where not every count in the range is allowed
  bool deprecated = false, experimental = false;
  bool open = false;  // to attributes that it does not list
  Deterministic deterministic = Deterministic::kYes;
};

// By domain, name and version.
std::span<const OperatorSchema> all_schemas();
// From the oldest. The domain of ai.onnx is empty.
std::span<const OperatorSchema> versions_of(std::string_view domain, std::string_view name);
// The version that is in force in that opset, or null.
const OperatorSchema* find_schema(std::string_view domain, std::string_view name, int64_t opset);
// Nothing for a domain that is not the standard's.
std::optional<int> newest_standard_opset(std::string_view domain);

}  // namespace onnxscope
