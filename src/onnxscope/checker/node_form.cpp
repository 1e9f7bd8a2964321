#include "onnxscope/checker/node_form.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "onnxscope/base/units.h"
#include "onnxscope/format/text_names.h"

namespace onnxscope {
namespace {

using problem::kSchemaMismatch;

std::string range_text(const OperatorSchema::Parameters& parameters) {
  if (parameters.least == parameters.most) return std::to_string(parameters.least);
  if (parameters.most == INT32_MAX) return fmt::format("at least {}", parameters.least);
  return fmt::format("{} to {}", parameters.least, parameters.most);
}

void check_parameters(std::string_view side, const std::vector<std::string>& names,
                      const OperatorSchema::Parameters& parameters, Problems& problems) {
  const int64_t count = std::ssize(names);
  if (count < parameters.least || count > parameters.most)
    return problems.add(kSchemaMismatch, "it has {}, but takes {}", counted(count, side), range_text(parameters));
  for (size_t i = 0; i < names.size(); ++i) {
    const OperatorSchema::Parameter& parameter = *parameters.at(i);
    problems.require(!names[i].empty() || parameter.presence != OperatorSchema::Presence::kSingle, kSchemaMismatch,
                     "its {} {} is left out, but is not optional", side, parameter.name);
  }
}

// Many attributes became inputs, so the commonest cause is a node that was written for another opset.
std::string hint_for_attribute(std::string_view name, const OperatorSchema& schema) {
  const auto has_it = [&](const OperatorSchema& version) {
    return std::ranges::count(version.attributes, name, &OperatorSchema::Attribute::name) > 0;
  };
  const std::span<const OperatorSchema> versions = versions_of(schema.domain, schema.name);
  const auto first = std::ranges::find_if(versions, has_it);
  if (first == versions.end()) return "";
  if (first->since > schema.since) return fmt::format(" before opset {}", first->since);
  return fmt::format(" since opset {}", std::find_if_not(first, versions.end(), has_it)->since);
}

void check_attribute_form(const AttributeProto& attribute, const OperatorSchema& schema, Problems& problems) {
  const auto expected = std::ranges::find(schema.attributes, attribute.name, &OperatorSchema::Attribute::name);
  if (expected == schema.attributes.end()) {
    if (schema.open || attribute.name.starts_with("__")) return;  // which tools keep for themselves
    return problems.add(kSchemaMismatch, "{} has no attribute '{}'{}", schema.name, attribute.name,
                        hint_for_attribute(attribute.name, schema));
  }
  if (attribute.type == expected->type || attribute.type == AttributeType::kUndefined) return;
  problems.add(kSchemaMismatch, "its attribute '{}' is of type {}, but must be {}", attribute.name,
               text_name_of(attribute.type), text_name_of(expected->type));
}

}  // namespace

void check_node_form(const NodeProto& node, const OperatorSchema& schema, Problems& problems) {
  if (schema.deprecated)
    return problems.add(problem::kDeprecatedOperator, "the operator was retired in opset {}", schema.since);
  check_parameters("input", node.input, schema.inputs, problems);
  if (schema.output_counts.empty() || std::ranges::count(schema.output_counts, std::ssize(node.output)) > 0) {
    check_parameters("output", node.output, schema.outputs, problems);
  } else {
    problems.add(kSchemaMismatch, "it has {}, but takes {}", counted(std::ssize(node.output), "output"),
                 fmt::to_string(fmt::join(schema.output_counts, " or ")));
  }
  for (const AttributeProto& attribute : node.attribute) check_attribute_form(attribute, schema, problems);
  for (const OperatorSchema::Attribute& expected : schema.attributes) {
    problems.require(!expected.required || std::ranges::count(node.attribute, expected.name, &AttributeProto::name) > 0,
                     kSchemaMismatch, "it lacks the attribute '{}'", expected.name);
  }
}

}  // namespace onnxscope
