#include "onnxscope/format/checker.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/format/attribute_kinds.h"
#include "onnxscope/format/external_data.h"
#include "onnxscope/format/model_folder.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/format/text_names.h"

namespace onnxscope {
namespace {

using NameSet = std::unordered_set<std::string_view>;

void check_stored_tensor(const TensorProto& tensor) {
  try {
    require(data_type_from(tensor.data_type) != DataType::kUndefined, "its element type is undefined");
    checked_product(tensor.dims);
    const bool used[] = {!tensor.raw_data.empty(),   !tensor.float_data.empty(), !tensor.double_data.empty(),
                         !tensor.int32_data.empty(), !tensor.int64_data.empty(), !tensor.uint64_data.empty(),
                         !tensor.string_data.empty()};
    require(std::ranges::count(used, true) <= 1, "its values are in more than one field");
    if (tensor.data_location == DataLocation::kExternal) checked_location(external_reference(tensor).location);
    if (is_loaded(tensor)) check_payload_size(tensor);
  } catch (Error& error) {
    error.at_tensor(tensor.name);
    throw;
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

void check_sparse(const SparseTensorProto& sparse) {
  try {
    require(sparse.values && sparse.values->dims.size() == 1, "a sparse tensor's values must have one dimension");
    require(!sparse.dims.empty() && checked_product(sparse.dims) > 0, "a sparse tensor's dimensions must be positive");
    check_stored_tensor(*sparse.values);
    if (!sparse.indices && sparse.values->dims[0] == 0) return;
    check_sparse_indices(*sparse.indices, sparse.values->dims[0], sparse.dims);
  } catch (Error& error) {
    error.at_tensor(sparse.values->name);
    throw;
  }
}

// Only the main graph's inputs and outputs need a type.
void check_value(const ValueInfoProto& value, bool needs_type) {
  require(!value.name.empty(), "an input or output has no name");
  if (!needs_type) return;
  const TypeProto& type = *value.type;
  const auto need = [&](bool present, std::string_view what) { require(present, "'{}' has no {}", value.name, what); };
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
}

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

class StructureChecker {
 public:
  void check(const ModelProto& model) {
    require(model.ir_version > 0, "the model has no ir_version");
    require(model.ir_version <= kIrVersion, "its ir_version, {}, is newer than {}", model.ir_version, kIrVersion);
    require(model.ir_version < 3 || !model.opset_import.empty(), "the model imports no operator set");
    require(model.ir_version >= 3 || model.opset_import.empty(), "operator sets need an ir_version of 3 or more");
    NameSet keys;
    for (const auto& entry : model.metadata_props)
      require(keys.insert(entry.key).second, "metadata_props has '{}' twice", entry.key);
    ir_version_ = model.ir_version;
    import_domains(model.opset_import);
    check(*model.graph);

    std::set<std::tuple<std::string_view, std::string_view, std::string_view>> known;
    for (const FunctionProto& function : model.functions) {
      require(known.emplace(function.domain, function.name, function.overload).second, "function '{}' is defined twice",
              function.name);
      check(function);
    }
  }

  void check(const GraphProto& graph) {
    require(!graph.name.empty(), "a graph has no name");
    const bool is_main = scopes_.empty();
    scopes_.emplace_back();
    for (const ValueInfoProto& input : graph.input) {
      check_value(input, is_main);
      require(scopes_.back().insert(input.name).second, "graph '{}' has two inputs named '{}'", graph.name, input.name);
    }
    check_initializers(graph);
    check_nodes(graph.node);
    for (const ValueInfoProto& output : graph.output) {
      check_value(output, is_main);
      require(scopes_.back().contains(output.name), "nothing in graph '{}' makes its output '{}'", graph.name,
              output.name);
    }
    scopes_.pop_back();
  }

  void check(const FunctionProto& function) {
    require(!function.name.empty(), "a function has no name");
    const auto distinct = [&](const std::vector<std::string>& names, std::string_view what) {
      NameSet set;
      for (const std::string& name : names)
        require(set.insert(name).second, "function '{}' has two {} named '{}'", function.name, what, name);
      return set;
    };
    distinct(function.output, "outputs");
    distinct(function.attribute, "attributes");
    import_domains(function.opset_import);
    scopes_.push_back(distinct(function.input, "inputs"));
    check_nodes(function.node);
    scopes_.pop_back();
  }

  void check(const NodeProto& node) {
    require(!node.op_type.empty(), "it has no op_type");
    require(!node.input.empty() || !node.output.empty(), "it has neither inputs nor outputs");
    require(domains_.empty() || domains_.contains(canonical_domain(node.domain)),
            "its domain, '{}', is not in opset_import", node.domain);
    NameSet names;
    for (const AttributeProto& attribute : node.attribute) {
      require(names.insert(attribute.name).second, "it has two attributes named '{}'", attribute.name);
      check(attribute);
    }
  }

  void check(const AttributeProto& attribute) {
    require(!attribute.name.empty(), "an attribute has no name");
    require(ir_version_ < 2 || attribute.type != AttributeType::kUndefined, "attribute '{}' has no type",
            attribute.name);
    const std::vector<AttributeType> held = held_types(attribute);
    require(held.size() <= 1, "attribute '{}' has more than one value", attribute.name);
    require(held.empty() || attribute.ref_attr_name.empty(), "attribute '{}' is a reference, yet has a value",
            attribute.name);
    if (!held.empty() && attribute.type != AttributeType::kUndefined && held[0] != attribute.type) {
      fail("attribute '{}' is of type {}, but holds {}", attribute.name, text_name_of(attribute.type),
           text_name_of(held[0]));
    }
    if (attribute.t) check_stored_tensor(*attribute.t);
    std::ranges::for_each(attribute.tensors, check_stored_tensor);
    if (attribute.sparse_tensor) check_sparse(*attribute.sparse_tensor);
    std::ranges::for_each(attribute.sparse_tensors, check_sparse);
    scopes_.emplace_back();  // so that these are subgraphs even where the attribute is checked on its own
    if (attribute.g) check(*attribute.g);
    for (const GraphProto& graph : attribute.graphs) check(graph);
    scopes_.pop_back();
  }

 private:
  void import_domains(const Repeated<OperatorSetIdProto>& imports) {
    domains_.clear();
    for (const OperatorSetIdProto& opset : imports) domains_.insert(canonical_domain(opset.domain));
  }

  bool is_defined(std::string_view name) const {
    return std::ranges::any_of(scopes_, [&](const NameSet& scope) { return scope.contains(name); });
  }

  void check_initializers(const GraphProto& graph) {
    NameSet names;
    const auto define = [&](const std::string& name) {
      require(!name.empty(), "an initializer of graph '{}' has no name", graph.name);
      require(names.insert(name).second, "graph '{}' has two initializers named '{}'", graph.name, name);
      const bool is_input = !scopes_.back().insert(name).second;
      require(is_input || ir_version_ > 3, "initializer '{}' is no input, which needs an ir_version of 4 or more",
              name);
    };
    for (const TensorProto& tensor : graph.initializer) {
      define(tensor.name);
      check_stored_tensor(tensor);
    }
    for (const SparseTensorProto& sparse : graph.sparse_initializer) {
      define(sparse.values->name);
      check_sparse(sparse);
    }
  }

  void check_in_order(const NodeProto& node) {
    for (const std::string& input : node.input) {
      require(input.empty() || is_defined(input),
              "its input '{}' is not made by any node before it: nodes must be topologically sorted", input);
    }
    check(node);
    for (const std::string& output : node.output) {
      if (output.empty()) continue;
      require(!is_defined(output), "its output '{}' is already defined: a name may be assigned only once", output);
      scopes_.back().insert(output);
    }
  }

  void check_nodes(const Repeated<NodeProto>& nodes) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      try {
        check_in_order(nodes[i]);
      } catch (Error& error) {
        const std::string name = nodes[i].name.empty() ? std::to_string(i) : fmt::format("'{}'", nodes[i].name);
        error.at_node(fmt::format("node {} ({})", name, nodes[i].op_type));
        throw;
      }
      check_interrupt();
    }
  }

  int64_t ir_version_ = kIrVersion;
  NameSet domains_;  // empty where any is allowed
  std::vector<NameSet> scopes_;
};

}  // namespace

void check_structure(const Message& message) {
  StructureChecker checker;
  switch (message.kind()) {
    case MessageKind::kModel: return checker.check(static_cast<const ModelProto&>(message));
    case MessageKind::kGraph: return checker.check(static_cast<const GraphProto&>(message));
    case MessageKind::kFunction: return checker.check(static_cast<const FunctionProto&>(message));
    case MessageKind::kNode: return checker.check(static_cast<const NodeProto&>(message));
    case MessageKind::kAttribute: return checker.check(static_cast<const AttributeProto&>(message));
    case MessageKind::kTensor: return check_stored_tensor(static_cast<const TensorProto&>(message));
    case MessageKind::kSparseTensor: return check_sparse(static_cast<const SparseTensorProto&>(message));
    case MessageKind::kValueInfo: return check_value(static_cast<const ValueInfoProto&>(message), true);
    default: unsupported("a {} cannot be checked on its own", schema_of(message.kind()).name);
  }
}

}  // namespace onnxscope
