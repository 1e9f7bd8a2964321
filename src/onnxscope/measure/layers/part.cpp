#include "onnxscope/measure/layers/part.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

std::string private_name(std::string_view name, std::string_view role) {
  return fmt::format("{}/onnxscope_{}", name, role);
}

void declare_port(ValueInfoProto& info, std::string name, DataType type) {
  info.name = std::move(name);
  info.type.edit().tensor_type.edit().elem_type = static_cast<int32_t>(type);
}

class PartBuilder {
 public:
  PartBuilder(const Analysis& analysis, const Reach& reach)
      : analysis_(analysis), graph_(*analysis.graph), reach_(reach), fed_(reach.fed.begin(), reach.fed.end()) {}

  Part build(std::span<const Probe> targets) && {
    Part part;
    for (const Probe& target : targets) {
      targets_[target.value] = &target;
      declare_port(proto_.output.add(), part.outputs.emplace_back(result_name(target.value)),
                   analysis_.fact(target.value).type);
    }
    for (const NodeId id : reach_.nodes) add_node(graph_.node(id));
    add_sources();
    for (const ValueId value : reach_.fed) add_input(value);

    const ModelProto& whole = graph_.model();
    auto model = std::make_shared<ModelProto>();
    model->ir_version = whole.ir_version;
    model->opset_import = whole.opset_import;
    model->producer_name = whole.producer_name;
    proto_.name = "part";
    model->graph.edit() = std::move(proto_);
    part.graph = std::make_shared<const Graph>(std::move(model));
    return part;
  }

 private:
  std::string result_name(ValueId value) const {
    const std::string_view name = graph_.value(value).name;
    return fed_.contains(value) ? private_name(name, "own") : std::string(name);
  }

  void add_node(const Node& node) {
    NodeProto& copy = proto_.node.add(*node.proto);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      const ValueId value = node.outputs[i];
      copy.output[i] = result_name(value);
      const auto target = targets_.find(value);
      if (target == targets_.end()) {
        inner_names_.insert(copy.output[i]);
      } else if (target->second->quantizer != kAbsent) {
        copy.output[i] = add_rounding(*target->second);
      }
    }
  }

  // An engine fuses a pair with the nodes on both sides of it, unless the pair has other readers. So the producer gets
  // a pair of its own, and its result goes through the original one again, which changes no value. Returns the name
  // that the producer must write to.
  std::string add_rounding(const Probe& probe) {
    const Node& quantizer = graph_.node(probe.quantizer);
    const std::string_view name = graph_.value(probe.value).name;
    const auto add_copy = [&](NodeId id, std::string_view role, std::string input, std::string output) {
      NodeProto& copy = proto_.node.add(*graph_.node(id).proto);
      copy.name = private_name(name, role);
      copy.input[0] = std::move(input);
      copy.output[0] = std::move(output);
    };
    std::string exact = private_name(name, "exact");
    const std::string quantized = private_name(name, "quantized");
    add_copy(probe.quantizer, "quantizer", exact, quantized);
    const std::string rounded = private_name(name, "rounded");
    add_copy(probe.dequantizer, "dequantizer", quantized, rounded);
    // A sum of one term keeps the pair to one reader. Engines would remove an Identity.
    NodeProto& sum = proto_.node.add();
    sum.name = private_name(name, "sum");
    sum.op_type = "Sum";
    sum.input = {rounded};
    sum.output = {result_name(probe.value)};
    if (is_shared(quantizer.outputs[0]))
      declare_port(proto_.output.add(), quantized, analysis_.fact(quantizer.outputs[0]).type);
    return exact;
  }

  bool is_shared(ValueId quantized) const {
    const std::span<const NodeId> readers = graph_.consumers(quantized);
    return readers.size() > 1 || graph_.consumers(graph_.node(readers[0]).outputs[0]).size() > 1;
  }

  void add_sources() {
    std::unordered_set<std::string_view> names;
    for (const ValueId id : reach_.sources) {
      const Value& value = graph_.value(id);
      names.insert(value.name);
      if (value.initializer != nullptr) proto_.initializer.add(*value.initializer);
      if (value.sparse_initializer != nullptr) proto_.sparse_initializer.add(*value.sparse_initializer);
    }
    for (const ValueInfoProto& input : graph_.main().proto->input) {
      if (names.contains(input.name)) proto_.input.add(input);
    }
    for (const ValueInfoProto& info : graph_.main().proto->value_info) {
      if (inner_names_.contains(info.name)) proto_.value_info.add(info);
    }
  }

  // Engines fuse by what they know of shapes, so sizes stay as open, and as equal, as they were.
  void add_input(ValueId value) {
    const Fact& fact = analysis_.fact(value);
    ValueInfoProto& input = proto_.input.add();
    declare_port(input, std::string(graph_.value(value).name), fact.type);
    const bool has_formulas = analysis_.symbolic && analysis_.symbolic->inference.facts[value].shape;
    const std::optional<Dims>& sizes = has_formulas ? analysis_.symbolic->inference.facts[value].shape : fact.shape;
    if (!sizes) return;
    TensorShapeProto& shape = input.type.edit().tensor_type.edit().shape.edit();
    for (const Dim& size : *sizes) {
      TensorShapeProto::Dimension& dim = shape.dim.add();
      if (size.is_constant()) dim.set(dim.dim_value, *size.constant());
      if (!size.is_constant() && !size.is_unknown()) dim.dim_param = size.text();
    }
  }

  const Analysis& analysis_;
  const Graph& graph_;
  const Reach& reach_;
  std::unordered_set<ValueId> fed_;
  std::unordered_map<ValueId, const Probe*> targets_;
  std::unordered_set<std::string> inner_names_;
  GraphProto proto_;
};

}  // namespace

Part part_of(const Analysis& analysis, std::span<const Probe> targets, const Reach& reach) {
  return PartBuilder(analysis, reach).build(targets);
}

}  // namespace onnxscope
