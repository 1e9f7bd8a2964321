#include "onnxscope/checker/structure.h"

#include <algorithm>
#include <unordered_set>
#include <utility>
#include <vector>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/checker/functions.h"
#include "onnxscope/checker/node_form.h"
#include "onnxscope/checker/utf8.h"
#include "onnxscope/checker/values.h"
#include "onnxscope/format/attribute_kinds.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/text_names.h"

namespace onnxscope {
namespace {

using NameSet = std::unordered_set<std::string_view>;

// The standard dropped these without a schema, and still lets old models have them.
constexpr std::string_view kFormerExperiments[] = {
    "ATen",        "Affine",          "ConstantFill",       "Crop",  "DynamicSlice", "GRUUnit",
    "ImageScaler", "GivenTensorFill", "ParametricSoftplus", "Scale", "ScaledTanh"};

// A domain may be imported twice.
Opsets opsets_from(const Repeated<OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const OperatorSetIdProto& opset : imports) {
    int64_t& version = opsets[std::string(canonical_domain(opset.domain))];
    version = std::max(version, opset.version);
  }
  return opsets;
}

bool needs_value(AttributeType type) {
  using enum AttributeType;
  return type == kTensor || type == kSparseTensor || type == kGraph || type == kTypeProto;
}

class StructureChecker {
 public:
  StructureChecker(const StructureOptions& options, Problems& problems)
      : options_(options), problems_(problems), ir_version_(options.ir_version), opsets_(options.opsets) {}

  void check(const ModelProto& model) {
    check_header(model);
    check_opset_numbers(model, problems_);
    check_utf8(model, problems_);
    functions_ = check_calls(model.functions, problems_);
    opsets_ = model_opsets_ = opsets_from(model.opset_import);
    if (model.ir_version > 0 && model.ir_version < 3) opsets_.emplace(kOnnx, 1);
    check(*model.graph);
    for (const FunctionProto& function : model.functions) check(function);
  }

  void check(const GraphProto& graph) {
    problems_.require(!graph.name.empty(), problem::kEmptyField, "a graph has no name");
    const Typing typing = scopes_.empty() ? Typing::kRequired : Typing::kOptional;
    scopes_.emplace_back();
    for (const ValueInfoProto& input : graph.input) {
      check_value_info(input, typing, ir_version_, problems_);
      problems_.require(scopes_.back().insert(input.name).second, problem::kDefinedTwice,
                        "graph '{}' has two inputs named '{}'", graph.name, input.name);
    }
    check_initializers(graph);
    check_body(graph.node, graph.value_info);
    for (const ValueInfoProto& output : graph.output) {
      check_value_info(output, typing, ir_version_, problems_);
      problems_.require(scopes_.back().contains(output.name), problem::kUndefinedOutput,
                        "nothing in graph '{}' makes its output '{}'", graph.name, output.name);
    }
    scopes_.pop_back();
  }

  void check(const FunctionProto& function) {
    problems_.within([&] { return fmt::format("function '{}'", function.name); }, [&] { check_function(function); });
  }

  void check(const NodeProto& node) {
    problems_.require(!node.input.empty() || !node.output.empty(), problem::kSchemaMismatch,
                      "it has neither inputs nor outputs");
    if (problems_.require(!node.op_type.empty(), problem::kEmptyField, "it has no op_type")) check_operator(node);
    NameSet names;
    for (const AttributeProto& attribute : node.attribute) {
      problems_.require(names.insert(attribute.name).second, problem::kSchemaMismatch,
                        "it has two attributes named '{}'", attribute.name);
      check(attribute);
      if (function_ != nullptr && !attribute.ref_attr_name.empty()) check_reference(attribute);
      check_has_value(attribute);
    }
  }

  void check(const AttributeProto& attribute) {
    problems_.require(!attribute.name.empty(), problem::kEmptyField, "an attribute has no name");
    problems_.require(ir_version_ < 2 || attribute.type != AttributeType::kUndefined, problem::kMissingField,
                      "attribute '{}' has no type", attribute.name);
    const std::vector<AttributeType> held = held_types(attribute);
    problems_.require(held.size() <= 1, problem::kInvalidAttribute, "attribute '{}' has more than one value",
                      attribute.name);
    problems_.require(held.empty() || attribute.ref_attr_name.empty(), problem::kInvalidAttribute,
                      "attribute '{}' is a reference, yet has a value", attribute.name);
    if (held.size() == 1 && attribute.type != AttributeType::kUndefined && held[0] != attribute.type) {
      problems_.add(problem::kInvalidAttribute, "attribute '{}' is of type {}, but holds {}", attribute.name,
                    text_name_of(attribute.type), text_name_of(held[0]));
    }
    problems_.within([&] { return attribute.name; }, [&] { check_messages_in(attribute); });
  }

 private:
  void check_header(const ModelProto& model) {
    problems_.require(model.ir_version != 0, problem::kNoIrVersion, "the model has no ir_version");
    problems_.require(model.ir_version >= 0, problem::kInvalidIrVersion, "its ir_version, {}, is negative",
                      model.ir_version);
    problems_.require(model.ir_version <= kIrVersion, problem::kNewerIrVersion, "its ir_version, {}, is newer than {}",
                      model.ir_version, kIrVersion);
    ir_version_ = model.ir_version > 0 ? model.ir_version : kIrVersion;
    problems_.require(ir_version_ < 3 || !model.opset_import.empty(), problem::kNoOpset,
                      "the model imports no operator set");
    problems_.require(ir_version_ >= 3 || model.opset_import.empty(), problem::kInvalidIrVersion,
                      "operator sets need an ir_version of 3 or more");
    NameSet keys;
    for (const auto& entry : model.metadata_props)
      problems_.require(keys.insert(entry.key).second, problem::kRepeatedMetadata, "metadata_props has '{}' twice",
                        entry.key);
  }

  void check_initializers(const GraphProto& graph) {
    NameSet names;
    const auto define = [&](const std::string& name) {
      problems_.require(!name.empty(), problem::kEmptyField, "an initializer of graph '{}' has no name", graph.name);
      problems_.require(names.insert(name).second, problem::kDefinedTwice, "graph '{}' has two initializers named '{}'",
                        graph.name, name);
      const bool is_input = !scopes_.back().insert(name).second;
      problems_.require(is_input || ir_version_ > 3, problem::kInvalidGraph,
                        "initializer '{}' is no input, which needs an ir_version of 4 or more", name);
    };
    for (const TensorProto& tensor : graph.initializer) {
      define(tensor.name);
      check_tensor(tensor, ir_version_, problems_);
    }
    for (const SparseTensorProto& sparse : graph.sparse_initializer) {
      define(sparse.values->name);
      check_sparse_tensor(sparse, ir_version_, problems_);
    }
  }

  void check_body(const Repeated<NodeProto>& nodes, const Repeated<ValueInfoProto>& declared) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      const auto place = [&] {
        const std::string name = nodes[i].name.empty() ? std::to_string(i) : fmt::format("'{}'", nodes[i].name);
        return fmt::format("node {} ({})", name, nodes[i].op_type);
      };
      problems_.within(place, [&] { check_in_order(nodes[i]); });
      check_interrupt();
    }
    for (const ValueInfoProto& value : declared) {
      if (!value.name.empty()) check_value_info(value, Typing::kOptional, ir_version_, problems_);
    }
  }

  void check_in_order(const NodeProto& node) {
    const auto is_defined = [&](std::string_view name, size_t first_scope = 0) {
      return std::ranges::any_of(std::span(scopes_).subspan(first_scope),
                                 [&](const NameSet& scope) { return scope.contains(name); });
    };
    for (const std::string& input : node.input) {
      problems_.require(input.empty() || is_defined(input), problem::kUndefinedInput,
                        "its input '{}' is either never defined, or the nodes are not topologically sorted", input);
    }
    check(node);
    for (const std::string& output : node.output) {
      if (output.empty()) continue;
      problems_.require(!is_defined(output, hidable_scopes_), problem::kDefinedTwice,
                        "its output '{}' is already defined: a name may be assigned only once", output);
      scopes_.back().insert(output);
    }
  }

  void check_operator(const NodeProto& node) {
    const std::string_view domain = canonical_domain(node.domain);
    const auto imported = opsets_.find(domain);
    if (imported == opsets_.end() && (!opsets_.empty() || function_ != nullptr))
      return problems_.add(problem::kNoOpset, "its domain, '{}', is not in opset_import", node.domain);
    if (functions_.contains(callee_of(node))) return;
    const int64_t opset = imported != opsets_.end() ? imported->second : newest_standard_opset(domain).value_or(1);
    const OperatorSchema* schema = find_schema(domain, node.op_type, opset);
    if (schema == nullptr) return check_may_lack_schema(domain, node.op_type, opset);
    check_node_form(node, *schema, problems_);
    if (function_ == nullptr || !options_.match_function_opsets) return;
    // A domain that the model does not import is the first function's to settle.
    const int64_t models = model_opsets_.emplace(domain, opset).first->second;
    problems_.require(find_schema(domain, node.op_type, models) == schema, problem::kInvalidFunction,
                      "the function imports opset {} and the model {}, in which this operator differs", opset, models);
  }

  void check_may_lack_schema(std::string_view domain, std::string_view name, int64_t opset) {
    const bool is_built_in = OperatorTable::standard().find(domain, name, 1) != nullptr;
    if (!is_built_in && options_.operators->find(domain, name, 1) != nullptr) return;
    if (domain == kOnnx && std::ranges::count(kFormerExperiments, name) > 0) return;
    const std::optional<int> newest = newest_standard_opset(domain);
    if (newest ? opset > *newest : !options_.refuse_other_domains) return;
    if (const auto versions = versions_of(domain, name); !versions.empty()) {
      return problems_.add(problem::kNoSuchOperator, "the operator begins with opset {}, but the model imports {}",
                           versions.front().since, opset);
    }
    problems_.add(problem::kNoSuchOperator, "there is no such operator{}",
                  is_built_in ? " in the standard: only some engines, such as onnxruntime, know it" : "");
  }

  void check_has_value(const AttributeProto& attribute) {
    problems_.require(
        !needs_value(attribute.type) || !attribute.ref_attr_name.empty() || !held_types(attribute).empty(),
        problem::kSchemaMismatch, "attribute '{}' has no value", attribute.name);
  }

  void check_messages_in(const AttributeProto& attribute) {
    if (attribute.t) check_tensor(*attribute.t, ir_version_, problems_);
    for (const TensorProto& tensor : attribute.tensors) check_tensor(tensor, ir_version_, problems_);
    if (attribute.sparse_tensor) check_sparse_tensor(*attribute.sparse_tensor, ir_version_, problems_);
    for (const SparseTensorProto& sparse : attribute.sparse_tensors)
      check_sparse_tensor(sparse, ir_version_, problems_);
    scopes_.emplace_back();  // so that these are subgraphs even where the attribute is checked on its own
    if (attribute.g) check(*attribute.g);
    for (const GraphProto& graph : attribute.graphs) check(graph);
    scopes_.pop_back();
  }

  NameSet distinct(const std::vector<std::string>& names, std::string_view what) {
    NameSet set;
    for (const std::string& name : names)
      problems_.require(set.insert(name).second, problem::kDefinedTwice, "it has two {} named '{}'", what, name);
    return set;
  }

  void check_function(const FunctionProto& function) {
    problems_.require(!function.name.empty(), problem::kEmptyField, "it has no name");
    distinct(function.output, "outputs");
    arguments_.clear();
    const auto declare = [&](std::string_view name, const AttributeProto* fallback) {
      problems_.require(arguments_.emplace(name, Argument{fallback}).second, problem::kInvalidFunction,
                        "it has duplicate attributes named '{}'", name);
    };
    for (const std::string& name : function.attribute) declare(name, nullptr);
    for (const AttributeProto& fallback : function.attribute_proto) declare(fallback.name, &fallback);

    function_ = &function;
    opsets_ = opsets_from(function.opset_import);
    scopes_.push_back(distinct(function.input, "inputs"));
    check_body(function.node, function.value_info);
    hidable_scopes_ = scopes_.size();
    for (auto& [name, argument] : arguments_) check_default(argument);
    hidable_scopes_ = 0;
    scopes_.pop_back();
  }

  struct Argument {
    const AttributeProto* fallback;
    bool checked = false;
  };

  // A default that is a graph sees the names around its first use, so it is checked there.
  void check_default(Argument& argument) {
    if (argument.fallback == nullptr || std::exchange(argument.checked, true)) return;
    in_default_ = true;
    check(*argument.fallback);
    check_has_value(*argument.fallback);
    if (!argument.fallback->ref_attr_name.empty()) check_reference(*argument.fallback);
    in_default_ = false;
  }

  void check_reference(const AttributeProto& reference) {
    const std::string& name = reference.ref_attr_name;
    if (in_default_)
      return problems_.add(problem::kInvalidFunction, "a default cannot refer to an attribute, as it does to '{}'",
                           name);
    const auto found = arguments_.find(name);
    if (found == arguments_.end())
      return problems_.add(problem::kInvalidFunction,
                           "it refers to the attribute '{}', which the function does not declare", name);
    check_default(found->second);
    const AttributeProto* fallback = found->second.fallback;
    if (fallback == nullptr || fallback->type == reference.type) return;
    problems_.add(problem::kInvalidFunction, "it takes '{}' to be of type {}, but the default is {}", name,
                  text_name_of(reference.type), text_name_of(fallback->type));
  }

  const StructureOptions& options_;
  Problems& problems_;
  int64_t ir_version_;
  Opsets opsets_, model_opsets_;
  FunctionIndex functions_;
  std::vector<NameSet> scopes_;

  // Of the function that is being checked:
  const FunctionProto* function_ = nullptr;
  std::map<std::string_view, Argument> arguments_;
  bool in_default_ = false;
  size_t hidable_scopes_ = 0;  // a default that nothing uses is in no scope, so its names clash with none
};

}  // namespace

void check_structure(const Message& message, const StructureOptions& options, Problems& problems) {
  StructureChecker checker(options, problems);
  const int64_t ir_version = options.ir_version;
  switch (message.kind()) {
    case MessageKind::kModel: return checker.check(static_cast<const ModelProto&>(message));
    case MessageKind::kGraph: return checker.check(static_cast<const GraphProto&>(message));
    case MessageKind::kFunction: return checker.check(static_cast<const FunctionProto&>(message));
    case MessageKind::kNode: return checker.check(static_cast<const NodeProto&>(message));
    case MessageKind::kAttribute: return checker.check(static_cast<const AttributeProto&>(message));
    case MessageKind::kTensor: return check_tensor(static_cast<const TensorProto&>(message), ir_version, problems);
    case MessageKind::kSparseTensor:
      return check_sparse_tensor(static_cast<const SparseTensorProto&>(message), ir_version, problems);
    case MessageKind::kValueInfo:
      return check_value_info(static_cast<const ValueInfoProto&>(message), Typing::kRequired, ir_version, problems);
    default: unsupported("a {} cannot be checked on its own", schema_of(message.kind()).name);
  }
}

void check_opset_numbers(const ModelProto& model, Problems& problems) {
  const auto check = [&](const Repeated<OperatorSetIdProto>& imports) {
    for (const OperatorSetIdProto& opset : imports) {
      problems.require(opset.version >= 0 && opset.version <= INT32_MAX, problem::kInvalidOpset,
                       "the opset {} of the domain '{}' is negative or too large", opset.version, opset.domain);
    }
  };
  check(model.opset_import);
  for (const FunctionProto& function : model.functions) check(function.opset_import);
}

}  // namespace onnxscope
