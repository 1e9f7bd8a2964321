#include "onnxscope/runtime/lowering.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/ops/constant.h"
#include "onnxscope/ops/control_flow.h"
#include "onnxscope/runtime/folding.h"
#include "onnxscope/runtime/fusion/fusion.h"

namespace onnxscope {
namespace {

Fact type_alone(const Fact& fact) {
  if (!fact.container) return Fact::tensor(fact.type);
  return Fact::of(fact.kind, {.element = type_alone(fact.container->element), .key_type = fact.container->key_type});
}

Fact declared_fact(const Value& value) {
  if (value.declared == nullptr) return {};
  return Fact::declared(*value.declared, [](std::string_view) { return Dim::unknown(); });
}

bool has_known_type(const Fact& fact) {
  return fact.container ? has_known_type(fact.container->element) : fact.type != DataType::kUndefined;
}

Tensor stored_tensor(const Value& value) {
  try {
    return value.initializer != nullptr ? Tensor::from_proto(*value.initializer)
                                        : Tensor::from_proto(*value.sparse_initializer);
  } catch (Error& error) {
    error.at_tensor(value.name);
    throw;
  }
}

// Kernels are made for these facts, so they rest only on what a run checks: the inputs' types, ranks and fixed sizes.
// What the file declares of other values, and that two sizes have one name, is not believed.
class Lowering {
 public:
  Lowering(Program& program, const RuntimeSessionOptions& options, Refusals& refusals)
      : program_(program),
        graph_(*program.graph),
        operators_(options.operators != nullptr ? *options.operators : OperatorTable::standard()),
        kernels_(options.kernels != nullptr ? *options.kernels : KernelTable::standard()),
        overrides_initializers_(options.override_initializers),
        fuses_(options.fuse),
        refusals_(refusals),
        folder_(graph_) {}

  void lower_main() {
    const Scope& main = graph_.main();
    load_initializers(main);
    program_.inputs = main.inputs;
    for (const ValueId input : main.inputs) declare_input(input);
    if (overrides_initializers_) {
      for (const ValueId input : main.defaulted) {
        program_.inputs.push_back(input);
        program_.defaults.emplace_back(program_.facts[input].constant->aligned());
        declare_input(input);
      }
    }
    lower_nodes(kMainScope);
  }

 private:
  void declare_input(ValueId input) {
    const Value& value = graph_.value(input);
    Fact fact = declared_fact(value);
    require(has_known_type(fact), "the input '{}' has no element type", value.name);
    if (fact.kind == Fact::Kind::kMap) unsupported("the input '{}' is a map, which no kernel takes", value.name);
    define(input, fact.container ? type_alone(fact) : std::move(fact));
  }

  void load_initializers(const Scope& scope) {
    for (const ValueId id : scope.initializers) {
      const Value& value = graph_.value(id);
      define_stored(id, value.sparse_initializer, [&] { return stored_tensor(value); });
    }
  }

  // A sparse tensor is spread out only where its elements are read.
  void define_stored(ValueId value, const SparseTensorProto* sparse, FunctionRef<Tensor()> load) {
    if (sparse != nullptr && !folder_.is_read_for_contents(value) && !overrides_initializers_) {
      program_.facts[value] = Fact::tensor(data_type_from(sparse->values->data_type), to_dims(sparse->dims));
      return;
    }
    program_.facts[value] = Fact::of(load());
    if (sparse == nullptr) folder_.note_stored(*program_.facts[value].constant);
  }

  void lower_constant(const Node& node) {
    if (!node.has_output(0)) return;
    const Attributes attributes(node);
    const AttributeProto* sparse = attributes.find("sparse_value");
    define_stored(node.outputs[0], sparse != nullptr ? &*sparse->sparse_tensor : nullptr,
                  [&] { return constant_value(attributes); });
  }

  // A size that is not known gets a symbol, so that fusion can tell where it recurs.
  void define(ValueId value, Fact fact) {
    for (size_t axis = 0; fact.shape && axis < fact.shape->size(); ++axis) {
      if ((*fact.shape)[axis].is_unknown()) (*fact.shape)[axis] = Dim::symbol(fmt::format("size{}", symbols_++));
    }
    program_.facts[value] = std::move(fact);
  }

  void lower_nodes(ScopeId scope) {
    for (const NodeId id : graph_.scope(scope).nodes) {
      check_interrupt();
      try {
        lower_node(graph_.node(id));
      } catch (Error& error) {
        if (error.kind() != ErrorKind::kUnsupported) throw error.at_node(describe(graph_.node(id)));
        refuse(graph_.node(id), error.cause());
      }
    }
  }

  void refuse(const Node& node, std::string_view reason) {
    refusals_.add(node, reason);
    for (const ValueId output : node.outputs) {
      if (output != kAbsent) program_.facts[output] = type_alone(declared_fact(graph_.value(output)));
    }
  }

  void lower_node(const Node& node) {
    if (node.is("Constant") && node.outputs.size() == 1) return lower_constant(node);
    if (is_zip_map(node)) return lower_zip_map(node);
    Step step{.node = &node, .op = operators_.find(node), .sources = {node.id}};
    if (step.op == nullptr) unsupported("the operator is unknown");
    step.control = control_of(*step.op);
    step.row = kernels_.find(*step.op);
    if (step.row == nullptr && step.control == Control::kNone) unsupported("the operator has no kernel");

    const std::vector<const Fact*> inputs = program_.input_facts(node);
    const auto is_untyped = [](const Fact* input) { return input != nullptr && !has_known_type(*input); };
    if (!refusals_.empty() && step.row != nullptr && std::ranges::any_of(inputs, is_untyped)) return;

    std::vector<Fact> outputs = step.row != nullptr ? infer_and_fold(step, inputs) : lower_control(step, inputs);
    bool folded = true;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      folded = folded && outputs[i].constant;
      define(node.outputs[i], std::move(outputs[i]));
    }
    if (folded) return folder_.forget_spent_inputs(node, program_.facts);
    for (const ValueId output : node.outputs) {
      if (output != kAbsent) program_.facts[output].constant = nullptr;
    }
    program_.blocks[node.scope].steps.push_back(std::move(step));
  }

  // The matrix passes through, and whoever takes the output pairs its columns with the keys.
  void lower_zip_map(const Node& node) {
    require(node.has_input(0) && node.outputs.size() == 1 && node.has_output(0), "it takes one input and one output");
    if (node.scope != kMainScope || !graph_.consumers(node.outputs[0]).empty()) {
      unsupported("maps can only be outputs of the model");
    }
    Node& identity = program_.made_nodes.emplace_back(node);
    identity.op_type = "Identity";
    identity.domain = kOnnx;
    identity.attributes.clear();
    lower_node(identity);
  }

  std::vector<Fact> infer_and_fold(const Step& step, std::span<const Fact* const> inputs) {
    std::vector<Fact> outputs(step.node->outputs.size());
    OpContext context(*step.node, inputs, outputs);
    try {
      infer_outputs(*step.op, context);
      if (fuses_ && dequantizes_weights(graph_, *step.node)) return outputs;
      if (!folder_.fold(step, context, inputs, outputs) && step.op->values != nullptr) step.op->values(context);
    } catch (const NotKnown&) {
      return outputs;  // with their types; a run will tell the rest
    }
    return outputs;
  }

  std::vector<Fact> lower_control(const Step& step, std::span<const Fact* const> inputs) {
    const Node& node = *step.node;
    if (step.control == Control::kIf) return lower_if(node, inputs);
    std::vector<Fact> arguments;
    size_t first_input = 0, first_result = 0;
    if (step.control == Control::kLoop) {
      require(inputs.size() >= 2 && node.outputs.size() >= inputs.size() - 2,
              "it has {} inputs and {} outputs, which do not fit together", inputs.size(), node.outputs.size());
      arguments = {Fact::tensor(DataType::kInt64), Fact::tensor(DataType::kBool)};
      first_input = 2;
      first_result = 1;
    } else if (step.control == Control::kScan && scan_layout(node, Attributes(node)).batched) {
      if (node.has_input(0)) unsupported("no kernel takes sequence_lens");
      first_input = 1;
    }
    for (size_t i = first_input; i < inputs.size(); ++i) {
      require(inputs[i] != nullptr, "input {} is missing", i);
      const bool mapped = step.control == Control::kSequenceMap && inputs[i]->kind == Fact::Kind::kSequence;
      arguments.push_back(type_alone(mapped ? inputs[i]->container->element : *inputs[i]));
    }
    std::vector<Fact> results = lower_subgraph(node, "body", arguments, first_result + node.outputs.size());
    results.erase(results.begin(), results.begin() + static_cast<int>(first_result));
    for (Fact& result : results) {
      result = type_alone(result);
      if (step.control == Control::kSequenceMap) result = Fact::of(Fact::Kind::kSequence, {result});
    }
    return results;
  }

  std::vector<Fact> lower_if(const Node& node, std::span<const Fact* const> inputs) {
    require(inputs.size() == 1 && inputs[0] != nullptr, "it takes one input, the condition");
    const Tensor* condition = inputs[0]->constant.get();
    std::optional<std::vector<Fact>> merged;
    std::exception_ptr failure;
    for (const bool is_then : {true, false}) {
      if (condition != nullptr && (condition->int_at(0) != 0) != is_then) continue;
      const std::string_view branch = is_then ? "then_branch" : "else_branch";
      Block& block = program_.blocks[subgraph_of(node, branch)];
      try {
        std::vector<Fact> results = lower_subgraph(node, branch, {}, node.outputs.size());
        for (size_t i = 0; merged && i < results.size(); ++i) results[i] = either(results[i], (*merged)[i]);
        merged = std::move(results);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kBadInput) throw;
        block = {.failure = failure = std::current_exception()};
      }
    }
    if (!merged) std::rethrow_exception(failure);
    return std::move(*merged);
  }

  std::vector<Fact> lower_subgraph(const Node& node, std::string_view attribute, const std::vector<Fact>& arguments,
                                   size_t result_count) {
    const ScopeId id = subgraph_of(node, attribute);
    const Scope& scope = graph_.scope(id);
    require(scope.inputs.size() == arguments.size() && scope.outputs.size() == result_count,
            "its {} has {} inputs and {} outputs, but {} and {} are expected", attribute, scope.inputs.size(),
            scope.outputs.size(), arguments.size(), result_count);
    load_initializers(scope);
    for (size_t i = 0; i < arguments.size(); ++i) program_.facts[scope.inputs[i]] = arguments[i];
    lower_nodes(id);
    std::vector<Fact> results;
    results.reserve(result_count);
    for (const ValueId output : scope.outputs) results.push_back(program_.facts[output]);
    return results;
  }

  Program& program_;
  const Graph& graph_;
  const OperatorTable& operators_;
  const KernelTable& kernels_;
  bool overrides_initializers_, fuses_;
  Refusals& refusals_;
  ConstantFolder folder_;
  int64_t symbols_ = 0;
};

void keep_live_steps(Program& program, ScopeId scope, std::vector<bool>& read, std::vector<bool>& reached) {
  reached[scope] = true;
  for (const ValueId output : program.graph->scope(scope).outputs) read[output] = true;
  std::vector<Step>& steps = program.blocks[scope].steps;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const auto is_read = [&](ValueId output) { return output != kAbsent && read[output]; };
    if (step->node == nullptr || std::ranges::none_of(step->node->outputs, is_read)) {
      step->node = nullptr;
      continue;
    }
    for_each_read(*step->node, [&](ValueId input) { read[input] = true; });
    for (const Attribute& attribute : step->node->attributes) {
      if (attribute.subgraph != kAbsent) keep_live_steps(program, attribute.subgraph, read, reached);
    }
  }
  std::erase_if(steps, [](const Step& step) { return step.node == nullptr; });
}

}  // namespace

Program lower(std::shared_ptr<const Graph> graph, const RuntimeSessionOptions& options, Refusals& refusals) {
  Program program{.graph = std::move(graph)};
  program.blocks.resize(program.graph->scopes().size());
  program.facts.resize(program.graph->values().size());
  Lowering(program, options, refusals).lower_main();
  return program;
}

void remove_dead_steps(Program& program) {
  std::vector<bool> read(program.facts.size()), reached(program.blocks.size());
  keep_live_steps(program, kMainScope, read, reached);
  for (size_t scope = 0; scope < program.blocks.size(); ++scope) {
    if (!reached[scope]) program.blocks[scope].steps.clear();
  }
}

}  // namespace onnxscope
