#include "onnxscope/format/stored_tensors.h"

#include <utility>

namespace onnxscope {
namespace {

struct TensorCollector {
  std::vector<const TensorProto*> initializers, others;

  void add(const SparseTensorProto& sparse) {
    if (sparse.values) others.push_back(&*sparse.values);
    if (sparse.indices) others.push_back(&*sparse.indices);
  }

  void add(const AttributeProto& attribute) {
    if (attribute.t) others.push_back(&*attribute.t);
    for (const TensorProto& tensor : attribute.tensors) others.push_back(&tensor);
    if (attribute.sparse_tensor) add(*attribute.sparse_tensor);
    add(attribute.sparse_tensors);
    if (attribute.g) add(*attribute.g);
    add(attribute.graphs);
  }

  void add(const NodeProto& node) { add(node.attribute); }

  void add(const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializer) initializers.push_back(&tensor);
    add(graph.sparse_initializer);
    add(graph.node);
  }

  void add(const FunctionProto& function) {
    add(function.node);
    add(function.attribute_proto);
  }

  void add(const TrainingInfoProto& training) {
    add(*training.initialization);
    add(*training.algorithm);
  }

  template <class T>
  void add(const Repeated<T>& list) {
    for (const T& element : list) add(element);
  }
};

}  // namespace

std::vector<const TensorProto*> stored_tensors(const ModelProto& model, TensorScope scope) {
  TensorCollector collector;
  collector.add(*model.graph);
  collector.add(model.functions);
  collector.add(model.training_info);
  std::vector<const TensorProto*> tensors = std::move(collector.initializers);
  if (scope == TensorScope::kAll) tensors.insert(tensors.end(), collector.others.begin(), collector.others.end());
  return tensors;
}

std::vector<TensorProto*> stored_tensors(ModelProto& model, TensorScope scope) {
  std::vector<TensorProto*> tensors;
  for (const TensorProto* tensor : stored_tensors(std::as_const(model), scope)) {
    tensors.push_back(const_cast<TensorProto*>(tensor));
  }
  return tensors;
}

}  // namespace onnxscope
