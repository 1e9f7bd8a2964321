#include "onnxscope/analysis/folding.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/kernels/kernel.h"
#include "onnxscope/ops/constant.h"
#include "onnxscope/ops/generators.h"

namespace onnxscope {
namespace {

constexpr double kFreeBytes = limits::kRank * sizeof(int64_t);
constexpr double kFreeWork = 4 * limits::kRank;
constexpr double kMostWorkOfOneNode = limits::kFoldingWork / 4.0;  // which bounds a kernel's own buffers too
constexpr double kSearchSteps = 16;  // for each element, where a kernel sorts or selects to find its output's size

bool is_small_result(const Fact& fact) {
  return fact.kind == Fact::Kind::kTensor && fact.shape && surely_at_least(limits::kFoldedElements, fact.elements());
}

double at_most(const Dim& dim) {
  const std::optional<int64_t> most = dim.upper_bound();
  return most ? static_cast<double>(*most) : HUGE_VAL;
}

// An estimate from above of what it takes to run a kernel once.
class Expense {
 public:
  Expense(const Node& node, const Dim& flops, std::span<const Fact* const> inputs, std::span<const Fact> outputs)
      : work(at_most(flops)) {
    for (const Attribute& attribute : node.attributes) read_attribute(*attribute.proto);
    for (const Fact* input : inputs) {
      if (input != nullptr) read_tensor(*input->constant);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.has_output(i)) write(outputs[i]);
    }
    // Its FLOPs leave out the overlaps, of each box with each that is kept.
    if (node.is("NonMaxSuppression")) work += at_most(flops) * at_most(outputs[0].shape->front());
  }

  double bytes = 0, work;

 private:
  void read_strings(std::span<const std::string> strings) {
    size_t longest = 0;
    for (const std::string& text : strings) {
      longest = std::max(longest, text.size());
      work += static_cast<double>(text.size());
    }
    longest_string_ += static_cast<double>(longest);
  }

  void read_attribute(const AttributeProto& attribute) {
    work += static_cast<double>(attribute.ints.size() + attribute.floats.size() + attribute.strings.size());
    read_strings({&attribute.s, 1});
    read_strings(attribute.strings);
    if (attribute.t) read_strings(attribute.t->string_data);
  }

  void read_tensor(const Tensor& tensor) {
    work += static_cast<double>(tensor.size());
    if (tensor.type() == DataType::kString) read_strings(std::span(tensor.data<std::string>(), tensor.size()));
  }

  void write(const Fact& output) {
    const double elements = at_most(output.elements());
    bytes +=
        output.type == DataType::kString ? elements * (sizeof(std::string) + longest_string_) : at_most(output.bytes());
    work += elements * (output.elements().is_constant() ? 1 : kSearchSteps);
  }

  double longest_string_ = 0;  // that it can make: by joining the longest of each source
};

// Contents are a bonus: where they cannot be had, the shapes still stand.
bool succeeds(FunctionRef<bool()> step) {
  try {
    return step();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return false;
  }
}

}  // namespace

bool Folder::Budget::spend(double more_bytes, double more_work) {
  if (more_bytes <= kFreeBytes && more_work <= kFreeWork) return true;
  if (!(more_bytes <= bytes && more_work <= std::min(work, kMostWorkOfOneNode))) return false;
  bytes -= more_bytes;
  work -= more_work;
  return true;
}

Folder::Folder(const Graph& graph, Inference& inference)
    : graph_(graph),
      inference_(inference),
      deferred_(graph.values().size()),
      in_passing_{limits::kFoldedBytes / 4.0, limits::kFoldingWork / 4.0},
      on_demand_{limits::kFoldedBytes, limits::kFoldingWork},
      for_items_{limits::kFoldedBytes, 0} {}

void Folder::forget(const Node& node) {
  for (const ValueId output : node.outputs) {
    if (output != kAbsent) deferred_[output] = false;
  }
}

void Folder::fold(const Operator& row, OpContext& context, std::span<const Fact* const> inputs,
                  std::span<Fact> outputs) {
  if (outputs.empty() || outputs[0].constant) return;
  if (!draws_at_random(row, context.node(), inputs) &&
      succeeds([&] { return fold_with_kernel(context, inputs, outputs); }))
    return;
  fold_with_rule(row, context, outputs);
  limit_items(context.node(), outputs);
  // The rule for Shape needs no contents, and neither will whatever follows from it.
  if (outputs[0].constant) forget(context.node());
}

bool Folder::fold_with_kernel(const OpContext& context, std::span<const Fact* const> inputs, std::span<Fact> outputs) {
  const Node& node = context.node();
  bool small = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    if (!inputs[i]->constant && !deferred_[node.inputs[i]]) return false;
    small = small && inputs[i]->constant && inputs[i]->constant->size() <= limits::kFoldedInputElements;
  }
  const Operator& row = *inference_.rows[node.id];
  if (KernelTable::standard().find(row) == nullptr && !node.is("Constant")) return false;
  bool sized = true;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    if (outputs[i].container || !outputs[i].elements().upper_bound()) return false;
    sized = sized && outputs[i].elements().is_constant();
    small = small && is_small_result(outputs[i]);
  }
  const auto run_within = [&](Budget& budget) {
    const Cost cost = row.cost(context);
    return run_kernel(node, 2 * cost.macs + cost.other_flops, inputs, outputs, budget);
  };
  if (!sized) {  // only the kernel tells the size
    const auto is_there = [&](ValueId input) { return input == kAbsent || demand(input) != nullptr; };
    return std::ranges::all_of(node.inputs, is_there) && run_within(on_demand_);
  }
  if (small && run_within(in_passing_)) return true;
  for (const ValueId output : node.outputs) {
    if (output != kAbsent) deferred_[output] = true;
  }
  return false;
}

// What a rule makes is known only afterwards, so the budget may be overdrawn once.
void Folder::fold_with_rule(const Operator& row, OpContext& context, std::span<Fact> outputs) {
  if (row.values == nullptr || !(outputs[0].container || is_small_result(outputs[0]))) return;
  if (in_passing_.bytes < 0 && surely_less(limits::kRank, outputs[0].elements())) return;
  succeeds([&] {
    row.values(context);
    return true;
  });
  const size_t made = outputs[0].symbolic ? outputs[0].symbolic->numerators.size() : 0;
  if (made > limits::kRank) in_passing_.bytes -= static_cast<double>(made * sizeof(Dim));
}

// A sequence holds a fact for each item. Past the budget, it keeps only what they have in common.
void Folder::limit_items(const Node& node, std::span<Fact> outputs) {
  const auto bytes_of = [](const Fact& fact) {
    return fact.container ? static_cast<double>(2 * sizeof(Fact) * fact.container->items.size()) : 0;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].container || !node.has_output(i)) continue;
    if (for_items_.spend(bytes_of(outputs[i]) - bytes_of(inference_.facts[node.outputs[i]]), 0)) continue;
    outputs[i] = Fact::of(outputs[i].kind, {outputs[i].container->element, outputs[i].container->length});
  }
}

bool Folder::run_kernel(const Node& node, const Dim& flops, std::span<const Fact* const> inputs,
                        std::span<Fact> outputs, Budget& budget) const {
  const Expense expense(node, flops, inputs, outputs);
  if (!budget.spend(expense.bytes, expense.work)) return false;
  const KernelRow* kernel = KernelTable::standard().find(*inference_.rows[node.id]);
  const std::vector<Datum> results = kernel != nullptr ? evaluate(*kernel, node, inputs, outputs)
                                                       : std::vector<Datum>{constant_value(Attributes(node))};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.has_output(i)) outputs[i] = Fact::of(results[i]);
  }
  return true;
}

const Tensor* Folder::demand(ValueId value) {
  if (deferred_[value]) compute_deferred(value);
  const Tensor* contents = inference_.facts[value].constant.get();
  if (contents == nullptr || contents->size() <= limits::kFoldedElements) return contents;
  return on_demand_.spend(0, static_cast<double>(contents->size())) ? contents : nullptr;
}

// Depth first, on a stack of its own, since a chain may be very long. A value is tried once, whatever comes of it.
void Folder::compute_deferred(ValueId wanted) {
  std::vector<std::pair<ValueId, size_t>> stack{{wanted, 0}};
  while (!stack.empty()) {
    const ValueId value = stack.back().first;
    const size_t next = stack.back().second++;
    const NodeId producer = graph_.value(value).producer;
    const Node* node = producer == kAbsent ? nullptr : &graph_.node(producer);
    if (node != nullptr && next < node->inputs.size()) {
      if (node->has_input(next) && deferred_[node->inputs[next]]) stack.emplace_back(node->inputs[next], 0);
      continue;
    }
    stack.pop_back();
    check_interrupt();
    succeeds([&] {
      node != nullptr ? compute_outputs(*node) : read_initializer(value);
      return true;
    });
  }
}

// A rule is at work, and may hold on to the facts' shapes: only their contents change.
void Folder::compute_outputs(const Node& node) {
  forget(node);
  std::vector<const Fact*> inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back(input == kAbsent ? nullptr : &inference_.facts[input]);
    if (inputs.back() != nullptr && !inputs.back()->constant) return;
  }
  std::vector<Fact> outputs;
  outputs.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) outputs.push_back(output == kAbsent ? Fact{} : inference_.facts[output]);
  const NodeCost& cost = inference_.costs[node.id];
  if (cost.why_unknown || !run_kernel(node, cost.flops, inputs, outputs, on_demand_)) return;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    inference_.facts[node.outputs[i]].constant = outputs[i].constant;
    inference_.facts[node.outputs[i]].symbolic = nullptr;
  }
}

void Folder::read_initializer(ValueId value) {
  deferred_[value] = false;
  Fact& fact = inference_.facts[value];
  if (!on_demand_.spend(at_most(fact.bytes()), 0)) return;
  const Value& stored = graph_.value(value);
  fact.constant =
      std::make_shared<const Tensor>(stored.initializer != nullptr ? Tensor::from_proto(*stored.initializer)
                                                                   : Tensor::from_proto(*stored.sparse_initializer));
}

}  // namespace onnxscope
