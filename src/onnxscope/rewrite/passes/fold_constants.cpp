#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "onnxscope/base/os/input_file.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/kernels/kernel.h"
#include "onnxscope/ops/generators.h"
#include "onnxscope/rewrite/certainties.h"
#include "onnxscope/rewrite/disputed.h"
#include "onnxscope/rewrite/passes/passes.h"

// Nodes that depend on constants alone are computed by the runtime's kernels. What matters for the file's size is only
// the results that other nodes read, less the weights that go. So a plan is made before anything is computed, from the
// sizes that inference gave: a result that would grow the file keeps its node, whose inputs are then considered in
// turn. A large mask stays a ConstantOfShape, while a sum over one is folded.
//
// The budget is new for each plan, as it is for a second rewrite. So no plan spends it in a way that would let the next
// one spend it again: on the inputs of a node that stays, or on weights whose share would pay for that node.
namespace onnxscope {
namespace {

constexpr double kSlightGrowth = 1024;  // in bytes, for one node: about what a few nodes take themselves
// For all nodes together. Where that does not suffice for all that are within it, each gets only the slight growth.
constexpr double kGrowthBytes = 128 << 10, kGrowthShare = 0.05;
constexpr double kLargestTemporary = 16 << 20;  // in bytes, beyond twice those of a node's inputs
constexpr double kMostFlops = 1 << 28;          // beyond a few for each byte that a node reads
constexpr double kFlopsPerByte = 8;

double bytes_in(const Fact& fact) {
  if (fact.type != DataType::kString || !fact.constant) {
    const std::optional<int64_t> bytes = fact.container ? std::nullopt : fact.bytes().constant();
    return bytes ? static_cast<double>(*bytes) : HUGE_VAL;
  }
  double bytes = 0;
  for (const std::string& text : std::span(fact.constant->data<std::string>(), fact.constant->size()))
    bytes += static_cast<double>(text.size() + 2);
  return bytes;
}

// As an initializer it takes less room than as a node, and is the same to every engine.
bool store_constant_node(Editor& editor, const EditedNode& node) {
  if (!node.is("Constant") || node.is_call || node.attributes.size() != 1 || node.outputs.size() != 1 ||
      !editor.is_read(node.outputs[0]))
    return false;
  const auto& [name, attribute, subgraph] = node.attributes[0];
  if (name == "value" && attribute->t) {
    editor.fold(node, *attribute->t);
  } else if (name != "sparse_value" && editor.fact(node.outputs[0]).constant) {
    editor.fold(node, [&](ValueId output) { return *editor.fact(output).constant; });
  }
  return node.removed;
}

class ConstantPlan {
 public:
  ConstantPlan(Editor& editor, const std::unordered_set<NodeId>& refused) : editor_(editor) {
    editor.for_each_node([&](const EditedNode& node) {
      if (!is_computable(node) || refused.contains(node.id)) return;
      positions_[node.id] = steps_.size();
      steps_.push_back({&node});
    });
    if (steps_.empty()) return;
    for (Step& step : steps_) weigh(step);
    const double budget = kGrowthBytes + kGrowthShare * stored_bytes();
    const double growth = choose(budget);
    if (growth > budget || choose(budget + kGrowthShare * growth) != growth) choose(kSlightGrowth);
  }

  // Returns how many nodes it folded, and adds those that no kernel would compute.
  int64_t carry_out(std::unordered_set<NodeId>& refused) {
    for (const Step& step : steps_) {
      if (!step.is_needed || step.node->removed) continue;
      const std::vector<ValueId> inputs = step.node->inputs;
      if (!std::ranges::all_of(inputs,
                               [&](ValueId input) { return input == kAbsent || contents_of(input) != nullptr; }))
        continue;
      if (!compute(*step.node)) {
        refused.insert(step.node->id);
        continue;
      }
      if (step.is_stored) editor_.fold(*step.node, [&](ValueId output) { return results_.at(output).contents; });
      for (const ValueId input : inputs) release(input);
    }
    return std::ranges::count_if(steps_, [](const Step& step) { return step.node->removed; });
  }

 private:
  struct Step {
    const EditedNode* node;
    double bytes = 0;        // of its outputs
    double freed = 0;        // its share of the weights that go once it is folded
    bool is_needed = false;  // it is computed
    bool is_stored = false;
    bool stays = false;
  };

  struct Result {
    Tensor contents;
    size_t reads_left;
  };

  const Step* step_behind(ValueId value) const {
    const auto found = positions_.find(editor_.value(value).producer);
    return found != positions_.end() ? &steps_[found->second] : nullptr;
  }

  bool is_at_hand(ValueId value) const {
    return editor_.is_stored(value) && is_loaded(*editor_.value(value).initializer);
  }

  bool is_inferred(const Node& node) const {
    return std::ranges::all_of(node.outputs,
                               [&](ValueId value) { return !editor_.is_read(value) || editor_.fact(value).constant; });
  }

  bool is_computable(const EditedNode& node) const {
    if (node.inputs.empty() || marks_quantization(node.op_type)) return false;
    for (const ValueId input : node.inputs) {
      if (input != kAbsent && !is_at_hand(input) && step_behind(input) == nullptr) return false;
    }
    if (std::ranges::none_of(node.outputs, [&](ValueId value) { return editor_.is_read(value); })) return false;
    if (is_inferred(node)) return true;
    if (node.row == nullptr || KernelTable::standard().find(*node.row) == nullptr) return false;
    const auto bytes_of = [&](const std::vector<ValueId>& values) {
      double bytes = 0;
      for (const ValueId value : values) bytes += value == kAbsent ? 0 : bytes_in(editor_.fact(value));
      return bytes;
    };
    const double read = bytes_of(node.inputs);
    return std::isfinite(read) && bytes_of(node.outputs) <= kLargestTemporary + 2 * read;
  }

  // A value's readers share its bytes, unless one of them will always need it.
  double share_of(ValueId id) {
    const auto [share, is_new] = shares_.try_emplace(id, 0);
    const EditedValue& value = editor_.value(id);
    const auto goes = [&](const EditedValue::Read& read) { return positions_.contains(read.node); };
    if (is_new && value.listings == 0 && std::ranges::all_of(value.reads, goes)) {
      const double bytes = bytes_in(value.fact);
      const Step* source = step_behind(id);
      const double freed = source == nullptr ? bytes : source->freed * bytes / std::max(source->bytes, 1.0);
      share->second = std::isfinite(freed) ? freed / static_cast<double>(value.reads.size()) : 0;
    }
    return share->second;
  }

  void weigh(Step& step) {
    for (const ValueId output : step.node->outputs)
      step.bytes += editor_.is_read(output) ? bytes_in(editor_.fact(output)) : 0;
    for (const ValueId input : step.node->inputs) step.freed += input == kAbsent ? 0 : share_of(input);
  }

  double stored_bytes() const {
    double bytes = 0;
    for (ValueId id = 0; id < editor_.value_count(); ++id) {
      const double own = editor_.is_stored(id) ? bytes_in(editor_.fact(id)) : 0;
      bytes += std::isfinite(own) ? own : 0;
    }
    return bytes;
  }

  // Goes backwards from the nodes that stay. Returns by how much the file would grow.
  double choose(double allowance) {
    double growth = 0;
    for (size_t position = steps_.size(); position-- > 0;) {
      Step& step = steps_[position];
      bool is_wanted = false, feeds_others = false, feeds_stayer = false;
      for (const ValueId output : step.node->outputs) {
        if (output == kAbsent) continue;
        is_wanted = is_wanted || editor_.value(output).listings > 0;
        for (const EditedValue::Read& read : editor_.value(output).reads) {
          const auto found = positions_.find(read.node);
          const Step* reader = found != positions_.end() ? &steps_[found->second] : nullptr;
          is_wanted = is_wanted || reader == nullptr || reader->stays;
          feeds_stayer = feeds_stayer || (reader != nullptr && reader->stays);
          feeds_others = feeds_others || (reader != nullptr && reader->is_needed);
        }
      }
      const double allowed = feeds_stayer && step.bytes > kSlightGrowth ? 0 : allowance;
      step.is_stored = is_wanted && std::round(step.bytes - step.freed) <= allowed;
      step.stays = is_wanted && !step.is_stored;
      step.is_needed = step.is_stored || feeds_others;
      if (step.is_stored) growth += std::max(step.bytes - step.freed, 0.0);
    }
    return growth;
  }

  const Tensor* contents_of(ValueId value) const {
    const auto found = results_.find(value);
    return found != results_.end() ? &found->second.contents : editor_.constant(value);
  }

  void release(ValueId value) {
    const auto found = results_.find(value);
    if (found != results_.end() && --found->second.reads_left == 0) results_.erase(found);
  }

  void keep(ValueId value, Tensor contents) {
    if (editor_.is_read(value)) results_[value] = {std::move(contents), editor_.reads(value)};
  }

  bool compute(const EditedNode& node) {
    if (is_inferred(node)) {
      for (const ValueId output : node.outputs) {
        if (editor_.is_read(output)) keep(output, *editor_.fact(output).constant);
      }
      return true;
    }
    try {
      return run_kernel(node);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      return false;
    }
  }

  // The shape rule runs again, since it is the kernel's only check of its inputs.
  bool run_kernel(const EditedNode& node) {
    std::vector<Fact> given(node.inputs.size()), outputs(node.outputs.size());
    std::vector<const Fact*> inputs(given.size());
    double read = 0, written = 0;
    for (size_t i = 0; i < given.size(); ++i) {
      if (node.has_input(i)) read += bytes_in(*(inputs[i] = &(given[i] = Fact::of(*contents_of(node.inputs[i])))));
    }
    if (draws_at_random(*node.row, node, inputs)) return false;
    OpContext context(node, inputs, outputs);
    infer_outputs(*node.row, context);
    for (size_t i = 0; i < outputs.size(); ++i) written += node.has_output(i) ? bytes_in(outputs[i]) : 0;
    const Cost cost = node.row->cost(context);
    const std::optional<int64_t> flops = (2 * cost.macs + cost.other_flops).constant();
    if (!flops || static_cast<double>(*flops) > kMostFlops + kFlopsPerByte * read ||
        written > kLargestTemporary + 2 * read)
      return false;
    const KernelRow& kernel = *KernelTable::standard().find(*node.row);
    if (kernel.aliasing == Aliasing::kView && node.has_input(0) && node.has_output(0) &&
        outputs[0].type == given[0].type) {
      keep(node.outputs[0], given[0].constant->reshaped(*to_constants(*outputs[0].shape)));
      return true;
    }
    std::vector<Datum> results = evaluate(kernel, node, inputs, outputs);
    if (std::ranges::any_of(results, [&](const Datum& result) { return is_disputed(node, inputs, result.tensor); }))
      return false;
    for (size_t i = 0; i < results.size(); ++i) keep(node.outputs[i], std::move(results[i].tensor));
    for (const Fact& input : given) {
      if (input.constant && input.type != DataType::kString) release_mapped_pages(input.constant->bytes());
    }
    return true;
  }

  Editor& editor_;
  std::vector<Step> steps_;  // in an order in which they can run
  std::unordered_map<NodeId, size_t> positions_;
  std::unordered_map<ValueId, double> shares_;
  std::unordered_map<ValueId, Result> results_;
};

}  // namespace

int64_t fold_constants(Editor& editor) {
  int64_t folded = 0;
  editor.for_each_node([&](const EditedNode& node) { folded += store_constant_node(editor, node) ? 1 : 0; });
  // A node that turns out to stay needs its inputs, which the first plan may not have stored.
  std::unordered_set<NodeId> refused;
  folded += ConstantPlan(editor, refused).carry_out(refused);
  return refused.empty() ? folded : folded + ConstantPlan(editor, refused).carry_out(refused);
}

}  // namespace onnxscope
