#include "onnxscope/runtime/executor.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/runtime/control_flow.h"
#include "onnxscope/runtime/recorder.h"
#include "onnxscope/runtime/state/cache_step.h"

namespace onnxscope {
namespace {

constexpr size_t kPlansPerStep = 8;
// A decoder has plans for each layer, and keeping all that passes between them would take the memory of every layer.
constexpr int64_t kLargestSpareOfDecoder = 256 << 10;

void point_into(const std::shared_ptr<void>& owner, void* memory, std::span<const Plan::Placement> placements) {
  for (const auto& [tensor, offset] : placements)
    tensor->set_storage({owner, static_cast<std::byte*>(memory) + offset});
}

void drop_memory(std::span<const Plan::Outside> areas) {
  for (const Plan::Outside& area : areas) {
    for (const Plan::Placement& placement : area.tensors) placement.tensor->set_storage(nullptr);
  }
}

// What is empty does not show its type.
Fact fact_in_run(const Datum& datum, const Fact& always) {
  if (CacheView::in(datum.tensor) != nullptr) return Fact::tensor(datum.tensor.type(), to_dims(datum.tensor.shape()));
  const bool empty = datum.kind != Datum::Kind::kTensor && datum.sequence.empty();
  if (!empty) return Fact::of(datum);
  const bool unwrapped = always.kind == Fact::Kind::kOptional && datum.kind == Datum::Kind::kSequence;
  const Fact& holder = unwrapped ? always.container->element : always;
  return Fact::of(holder.kind, {holder.container->element, 0});
}

}  // namespace

Executor::Executor(const Program& program, std::span<const Drift> drifts)
    : program_(program),
      slots_(program.facts.size()),
      plans_(program.step_count),
      largest_spare_(drifts.empty() ? INT64_MAX : kLargestSpareOfDecoder) {
  for (size_t value = 0; value < drifts.size(); ++value) slots_[value].drift = drifts[value];
}

void Executor::run(std::span<Datum> outputs, ParallelRegionCollector* collector, RunRecorder* recorder) {
  regions_ = {.collector = collector, .run_id = collector != nullptr ? collector->next_run_id() : 0};
  recorder_ = recorder;
  const RegionScope recording(regions_);
  run_block(kMainScope);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = read(program_.graph->main().outputs[i]);
  leave_block(kMainScope);
  for (Datum& output : outputs) {
    if (output.kind == Datum::Kind::kTensor) make_exclusive(output.tensor);
    for (Tensor& item : output.sequence) make_exclusive(item);
  }
}

// An output may be a view of an input, of a constant or of another output.
void Executor::make_exclusive(Tensor& tensor) const {
  const std::shared_ptr<void>& storage = tensor.storage();
  if (storage.use_count() == 1 || (storage.use_count() == 2 && spare_memory_.contains(storage))) return;
  if (CacheView::in(tensor) == nullptr) tensor = tensor.clone();
}

void Executor::write(ValueId value, const Datum& datum, bool from_shapes) {
  if (value == kAbsent) return;
  slots_[value].datum = datum;
  slots_[value].from_shapes = from_shapes;
}

bool Executor::is_from_shapes(ValueId value) const {
  if (!program_.is_constant(value)) return slots_[value].from_shapes;
  const Tensor& constant = program_.constants[value].tensor;
  return constant.size() <= limits::kFoldedElements && constant.type() != DataType::kString;
}

// A slot keeps the capacity of its shape, so that filling it again allocates nothing.
void Executor::release(std::span<const ValueId> values) {
  for (const ValueId value : values) {
    slots_[value].datum.tensor.set_storage(nullptr);
    slots_[value].datum.sequence.clear();
  }
}

void Executor::run_block(ScopeId scope) {
  const Block& block = program_.blocks[scope];
  if (block.failure) std::rethrow_exception(block.failure);
  check_interrupt();
  for (int32_t position = 0; position < std::ssize(block.steps); ++position) {
    if (block.steps[position].plannable) {
      Plan& plan = plan_from(block, position);
      if (plan.end > position) {
        run_plan(plan);
        position = plan.end - 1;
        continue;
      }
    }
    run_unplanned(block.steps[position]);
  }
}

Plan& Executor::plan_from(const Block& block, int32_t start) {
  std::vector<std::unique_ptr<Plan>>& plans = plans_[block.steps[start].id];
  auto found = std::ranges::find_if(plans, [&](const auto& plan) { return plan->fits(slots_); });
  if (found == plans.end()) {
    if (plans.size() == kPlansPerStep) plans.pop_back();
    found = plans.insert(plans.end(), make_plan(program_, block, start, slots_));
    ++tally_.plans;
  }
  std::rotate(plans.begin(), found, found + 1);
  return *plans.front();
}

void Executor::bind_memory(Plan& plan) {
  if (plan.arena_size > arena_.size() || arena_.data() == nullptr) {
    const int64_t headroom = arena_.size() > 0 ? plan.arena_size / 8 : 0;  // shapes that grew once will grow again
    arena_ = {};
    arena_ = Buffer(plan.arena_size + headroom);
  }
  if (plan.arena != arena_.data()) point_into(nullptr, arena_.data(), plan.in_arena);
  plan.arena = arena_.data();
  for (const Plan::Outside& area : plan.borrowed) {
    const std::shared_ptr<void>& memory = slots_[area.value].datum.tensor.storage();
    point_into(memory, memory.get(), area.tensors);
  }
  for (const Plan::Outside& area : plan.allocated) {
    if (area.size > largest_spare_) {
      const auto memory = std::const_pointer_cast<void>(Buffer(area.size).bytes().owner());
      point_into(memory, memory.get(), area.tensors);
      continue;
    }
    Spare& spare = spares_[area.value];
    if (spare.memory.use_count() != 1 || spare.size < area.size || spare.size / 2 > area.size) {
      spare_memory_.erase(spare.memory);
      spare = {};
      spare = {std::const_pointer_cast<void>(Buffer(area.size).bytes().owner()), area.size};
      spare_memory_.insert(spare.memory);
    }
    point_into(spare.memory, spare.memory.get(), area.tensors);
  }
}

void Executor::run_plan(Plan& plan) {
  bind_memory(plan);
  for (const Plan::Call& call : plan.calls) call_kernel(*call.step, call.step->kernel, call.inputs, call.outputs);
  for (const Plan::Passage& result : plan.exports) write(result.value, *result.datum, result.from_shapes);
  drop_memory(plan.borrowed);
  drop_memory(plan.allocated);
  release(plan.dying_imports);
}

void Executor::call_kernel(const Step& step, const Kernel& kernel, std::span<const Datum* const> inputs,
                           std::span<Datum* const> outputs) {
  check_interrupt();
  regions_.node = step.node->id;
  KernelCall call(inputs, outputs);
  if (recorder_ != nullptr) recorder_->begin_step(step);
  try {
    kernel(call);
  } catch (Error& error) {
    error.at_node(describe(*step.node));
    throw;
  }
  if (recorder_ != nullptr) recorder_->end_step(step, inputs, outputs, call.executed_macs);
}

void Executor::run_unplanned(const Step& step) {
  try {
    if (step.control == Control::kNone) {
      infer_and_call(step);
    } else {
      if (step.control != Control::kIf) replace_stand_ins(*step.node);
      if (recorder_ != nullptr) recorder_->begin_step(step);
      run_control_flow(*this, step);
      if (recorder_ != nullptr) recorder_->end_step(step);
    }
  } catch (Error& error) {
    error.at_node(describe(*step.node));
    throw;
  }
  release(step.dying);
}

// Loops slice and stack what they are given themselves.
void Executor::replace_stand_ins(const Node& node) {
  for_each_read(node, [&](ValueId value) {
    Tensor& tensor = slots_[value].datum.tensor;
    const CacheView* view = CacheView::in(tensor);
    if (view == nullptr) return;
    if (!view->is_dense(tensor.type())) tally_.copied_bytes += byte_size(tensor.type(), tensor.size());
    tensor = view->dense(tensor.type());
  });
}

void Executor::infer_and_call(const Step& step) {
  const Node& node = *step.node;
  std::vector<const Datum*> inputs(node.inputs.size());
  std::vector<Fact> known(inputs.size()), results(node.outputs.size());
  std::vector<const Fact*> facts = program_.input_facts(node);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    inputs[i] = &read(node.inputs[i]);
    if (program_.is_constant(node.inputs[i])) continue;
    check_type(program_, node.inputs[i], *inputs[i]);
    known[i] = fact_in_run(*inputs[i], *facts[i]);
    facts[i] = &known[i];
  }
  OpContext context(node, facts, results);
  infer_outputs(*step.op, context);

  const auto stands_in = [](const Datum* input) { return input != nullptr && CacheView::in(input->tensor) != nullptr; };
  std::optional<CacheStep> on_cache;
  if (std::ranges::any_of(inputs, stands_in))
    tally_.copied_bytes += on_cache.emplace(step, inputs, results).copied_bytes();

  std::vector<Datum*> outputs(results.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    std::optional<Shape> shape = fixed_shape(results[i]);
    if (on_cache && on_cache->output(i)) {
      write(node.outputs[i], *on_cache->output(i));
    } else {
      write(node.outputs[i], shape ? Datum(Tensor(results[i].type, std::move(*shape))) : Datum(),
            shape && slots_[node.outputs[i]].drift == Drift::kNone);
    }
    outputs[i] = &slots_[node.outputs[i]].datum;
  }
  if (const Kernel* kernel = on_cache ? on_cache->kernel() : &step.kernel) call_kernel(step, *kernel, inputs, outputs);
}

}  // namespace onnxscope
