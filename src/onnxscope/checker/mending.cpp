#include "onnxscope/checker/mending.h"

#include <algorithm>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "onnxscope/checker/values.h"

namespace onnxscope {
namespace {

template <class T, class Predicate>
void drop_if(Repeated<T>& list, Predicate predicate) {
  std::erase_if(list.pointers, [&](const MessagePtr& item) { return predicate(static_cast<T&>(*item)); });
}

bool finds_something(FunctionRef<void(Problems&)> check) {
  Problems problems;
  check(problems);
  return problems.size() > 0;
}

class Mender {
 public:
  void mend(GraphProto& graph) {
    scopes_.emplace_back();
    drop_if(graph.input, [&](const ValueInfoProto& input) { return !define(input.name); });
    std::unordered_set<std::string> stored;
    const auto keeps = [&](const std::string& name, FunctionRef<void(Problems&)> check) {
      if (name.empty() || finds_something(check) || !stored.insert(name).second) return false;
      define(name);
      return true;
    };
    drop_if(graph.initializer, [&](const TensorProto& tensor) {
      return !keeps(tensor.name, [&](Problems& found) { check_tensor(tensor, kIrVersion, found); });
    });
    drop_if(graph.sparse_initializer, [&](const SparseTensorProto& sparse) {
      return !keeps(sparse.values->name, [&](Problems& found) { check_sparse_tensor(sparse, kIrVersion, found); });
    });
    for (Repeated<ValueInfoProto>* values : {&graph.input, &graph.output, &graph.value_info})
      std::ranges::for_each(*values, forget_invalid_type);
    for (NodeProto& node : graph.node) define_outputs(node);
    for (NodeProto& node : graph.node) mend(node);
    drop_if(graph.output, [](const ValueInfoProto& output) { return output.name.empty(); });
    for (const ValueInfoProto& output : graph.output) use(output.name);
    scopes_.pop_back();
  }

  const std::set<std::string>& undefined() const { return undefined_; }

 private:
  static void forget_invalid_type(ValueInfoProto& value) {
    if (finds_something([&](Problems& found) { check_value_info(value, Typing::kOptional, kIrVersion, found); }))
      value.type.reset();
  }

  bool define(const std::string& name) { return !name.empty() && scopes_.back().insert(name).second; }

  void use(const std::string& name) {
    if (!name.empty() && std::ranges::none_of(scopes_, [&](const auto& scope) { return scope.contains(name); }))
      undefined_.insert(name);
  }

  void define_outputs(NodeProto& node) {
    for (std::string& output : node.output) {
      while (!output.empty() && !define(output)) output = fmt::format("{} (again, {})", output, ++redefinitions_);
    }
  }

  void mend(NodeProto& node) {
    for (const std::string& input : node.input) use(input);
    for (AttributeProto& attribute : node.attribute) {
      if (attribute.g) mend(attribute.g.edit());
    }
  }

  std::vector<std::unordered_set<std::string>> scopes_;
  std::set<std::string> undefined_;
  int64_t redefinitions_ = 0;
};

}  // namespace

std::shared_ptr<const ModelProto> mended_for_inference(const ModelProto& model) {
  const auto mended = std::make_shared<ModelProto>(model);
  GraphProto& graph = mended->graph.edit();
  Mender mender;
  mender.mend(graph);
  for (const std::string& name : mender.undefined()) graph.input.add().name = name;
  return mended;
}

}  // namespace onnxscope
