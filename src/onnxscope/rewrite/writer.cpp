#include "onnxscope/rewrite/writer.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnxscope/base/json_writer.h"
#include "onnxscope/rewrite/declarations.h"

namespace onnxscope {
namespace {

constexpr int64_t kFirstIrWithPlainInitializers = 4;  // before it, each had to be an input too
constexpr int64_t kFirstIrWithNodeMetadata = 10;

// Which fields are present, and those that the schema does not know.
void copy_marks(Message& to, const Message& from) { to = from; }

class ModelWriter {
 public:
  ModelWriter(const Editor& editor, Detail detail)
      : editor_(editor), is_whole_(detail == Detail::kWhole), written_{std::make_shared<ModelProto>()} {
    written_.graphs.resize(editor.scope_count());
  }

  WrittenModel write() && {
    const ModelProto& source = *editor_.original();
    ModelProto& model = *written_.model;
    copy_marks(model, source);
    model.ir_version = source.ir_version;
    model.model_version = source.model_version;
    model.producer_name = source.producer_name;
    model.producer_version = source.producer_version;
    model.domain = source.domain;
    model.doc_string = source.doc_string;
    model.opset_import = source.opset_import;
    model.metadata_props = source.metadata_props;
    model.configuration = source.configuration;
    for (const FunctionProto* function : editor_.functions()) model.functions.add(*function);
    write_graph(kMainScope, model.graph.edit());
    return std::move(written_);
  }

 private:
  std::string name_of_value(ValueId id) const { return id == kAbsent ? "" : std::string(editor_.value(id).name); }

  void write_graph(ScopeId id, GraphProto& graph) {
    const EditedScope& scope = editor_.scope(id);
    written_.graphs[id] = &graph;
    copy_marks(graph, *scope.proto);
    graph.name = scope.proto->name;
    graph.doc_string = scope.proto->doc_string;
    graph.metadata_props = scope.proto->metadata_props;
    for (const Port& port : scope.inputs) {
      // The model's own inputs are where all that is known comes from.
      if (id == kMainScope) graph.input.add(*port.info);
      if (id != kMainScope) declare(graph.input, port.value, *port.info);
    }
    for (const Port& port : scope.outputs) declare(graph.output, port.value, *port.info);
    for (const ValueId value : scope.initializers) {
      if (editor_.value(value).scope == id) write_initializer(value, graph);
    }
    for (const NodeId node : scope.nodes) {
      if (!editor_.node(node).removed) write_node(editor_.node(node), graph);
    }
    if (!is_whole_) return;
    settle_node_names(scope, graph);
    write_annotations(*scope.proto, graph);
  }

  void declare(Repeated<ValueInfoProto>& list, ValueId value, const ValueInfoProto& before) {
    ValueInfoProto& info = list.add(before);
    info.name = editor_.value(value).name;
    if (is_whole_) refresh_declaration(editor_, value, info);
  }

  void declare_inside(GraphProto& graph, ValueId id) {
    const EditedValue& value = editor_.value(id);
    if (value.info != nullptr && value.listings == 0 && !value.is_input) declare(graph.value_info, id, *value.info);
  }

  void write_initializer(ValueId id, GraphProto& graph) {
    const EditedValue& value = editor_.value(id);
    if (!value.is_initializer()) return;
    if (value.initializer != nullptr) graph.initializer.add(*value.initializer).name = value.name;
    if (value.initializer == nullptr)
      graph.sparse_initializer.add(*value.sparse_initializer).values.edit().name = value.name;
    declare_inside(graph, id);
    int64_t& version = written_.model->ir_version;
    if (!value.is_input && version > 0) version = std::max(version, kFirstIrWithPlainInitializers);
  }

  void write_node(const EditedNode& node, GraphProto& graph) {
    NodeProto& proto = graph.node.add();
    proto.op_type = node.op_type;
    proto.domain = node.domain;
    proto.input.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) proto.input.push_back(name_of_value(input));
    for (const ValueId output : node.outputs) {
      proto.output.push_back(name_of_value(output));
      if (output != kAbsent) declare_inside(graph, output);
    }
    for (const Attribute& attribute : node.attributes) write_attribute(attribute, proto.attribute.add());
    if (node.moved) import_domain(node);
    if (node.proto != nullptr && node.origins.empty()) proto.overload = node.proto->overload;
    proto.name = node.name;
    if (!is_whole_ || node.proto == nullptr) return;
    copy_marks(proto, *node.proto);
    proto.doc_string = node.proto->doc_string;
    proto.metadata_props = node.proto->metadata_props;
    // These speak of the node's tensors by name.
    if (proto.input == node.proto->input && proto.output == node.proto->output)
      proto.device_configurations = node.proto->device_configurations;
  }

  void write_attribute(const Attribute& attribute, AttributeProto& proto) {
    if (attribute.subgraph == kAbsent) {
      proto = *attribute.proto;
    } else {
      proto.type = attribute.proto->type;
      proto.doc_string = attribute.proto->doc_string;
      write_graph(attribute.subgraph, proto.g.edit());
    }
    proto.name = attribute.name;
  }

  // A function may import what its model does not.
  void import_domain(const Node& node) {
    Repeated<OperatorSetIdProto>& imports = written_.model->opset_import;
    const auto has_it = [&](const OperatorSetIdProto& opset) {
      return opset.domain == node.domain || (node.domain.empty() && opset.domain == "ai.onnx");
    };
    if (node.opset == kUnstatedOpset || std::ranges::any_of(imports, has_it)) return;
    OperatorSetIdProto& opset = imports.add();
    opset.domain = node.domain;
    opset.version = node.opset;
  }

  // onnxruntime refuses two nodes of one name in a graph. Those that were there before keep theirs.
  void settle_node_names(const EditedScope& scope, GraphProto& graph) {
    std::vector<std::pair<const EditedNode*, NodeProto*>> newcomers;
    std::unordered_set<std::string_view> taken;
    auto proto = graph.node.begin();
    for (const NodeId id : scope.nodes) {
      const EditedNode& node = editor_.node(id);
      if (node.removed) continue;
      if (node.moved || !node.origins.empty()) {
        newcomers.emplace_back(&node, &*proto);
      } else if (!node.name.empty()) {
        taken.insert(node.name);
      }
      ++proto;
    }
    std::unordered_map<std::string_view, int> suffixes;
    for (const auto& [node, written] : newcomers) {
      while (taken.contains(written->name)) written->name = fmt::format("{}_{}", node->name, ++suffixes[node->name]);
      if (!written->name.empty()) taken.insert(written->name);
      if (!node->origins.empty()) write_origins(*node, *written);
    }
  }

  void write_origins(const EditedNode& node, NodeProto& proto) {
    std::vector<NodeId> sources = node.origins;
    std::ranges::sort(sources);
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
    Rewritten::NodeOrigins& origins = written_.origins.emplace_back();
    origins.node = label_of(proto.name, proto.output.empty() ? "" : proto.output[0], proto.op_type, node.id);
    const Graph& original = editor_.original_graph();
    std::string list = "[";
    for (const NodeId id : sources) {
      if (!origins.sources.empty()) list += ", ";
      append_json_string(list, origins.sources.emplace_back(label_of(original, original.node(id))));
    }
    if (written_.model->ir_version < kFirstIrWithNodeMetadata) return;
    const auto earlier = std::ranges::find(proto.metadata_props, kOriginsKey, &StringStringEntryProto::key);
    StringStringEntryProto& entry = earlier != proto.metadata_props.end() ? *earlier : proto.metadata_props.add();
    entry.key = kOriginsKey;
    entry.value = list + "]";
  }

  static void write_annotations(const GraphProto& source, GraphProto& graph) {
    if (source.quantization_annotation.empty()) return;
    std::unordered_set<std::string_view> names;
    for (const ValueInfoProto& input : graph.input) names.insert(input.name);
    for (const TensorProto& tensor : graph.initializer) names.insert(tensor.name);
    for (const NodeProto& node : graph.node) names.insert(node.output.begin(), node.output.end());
    for (const TensorAnnotation& annotation : source.quantization_annotation) {
      if (names.contains(annotation.tensor_name)) graph.quantization_annotation.add(annotation);
    }
  }

  const Editor& editor_;
  bool is_whole_;
  WrittenModel written_;
};

}  // namespace

WrittenModel write_model(Editor& editor, Detail detail) {
  editor.settle_names();
  return ModelWriter(editor, detail).write();
}

}  // namespace onnxscope
