#include "onnxscope/runtime/plan.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/kernels/attention/cache_view.h"
#include "onnxscope/ops/generators.h"
#include "onnxscope/runtime/memory_plan.h"
#include "onnxscope/runtime/views.h"

namespace onnxscope {
namespace {

using Place = MemoryPlan::Place;

int64_t bytes_of(const Tensor& tensor) { return byte_size(tensor.type(), tensor.size()); }

// A type and a shape, which are given their memory later.
Tensor hollow_tensor(DataType type, Shape shape) {
  const int64_t bytes = byte_size(type, checked_product(shape));
  if (bytes > limits::kTensorBytes) return {type, std::move(shape)};  // which says so
  return {type, std::move(shape), Bytes(nullptr, nullptr, bytes)};
}

class Planner {
 public:
  Planner(const Program& program, std::span<const Slot> slots, Plan& plan)
      : program_(program), slots_(slots), plan_(plan) {}

  void plan(const Block& block, int32_t start) {
    for (now_ = start; now_ < std::ssize(block.steps) && block.steps[now_].plannable; ++now_) {
      const Step& step = block.steps[now_];
      try {
        if (!add(step)) break;
      } catch (Error& error) {
        error.at_node(describe(*step.node));
        throw;
      }
    }
    plan_.end = now_;
    place_tensors();
    for (int32_t position = start; position < now_; ++position) {
      for (const ValueId value : block.steps[position].dying) {
        const auto found = index_.find(value);
        if (found != index_.end() && found->second->imported) plan_.dying_imports.push_back(value);
      }
    }
  }

 private:
  struct Local {
    ValueId value;
    Fact fact;
    const Datum* datum;
    Tensor* movable = nullptr;  // null where it has memory of its own, and so is known
    Place place;
    bool imported = false;
  };

  // False where only running the step tells its outputs' shapes.
  bool add(const Step& step) {
    const Node& node = *step.node;
    if (std::ranges::any_of(node.inputs, [&](ValueId value) { return follows_a_cache(value); })) return false;
    std::vector<const Fact*> facts;
    inputs_.clear();
    for (const ValueId value : node.inputs) {
      inputs_.push_back(value == kAbsent ? nullptr : &local(value));
      facts.push_back(value == kAbsent ? nullptr : &inputs_.back()->fact);
    }
    std::vector<Fact> results(node.outputs.size());
    try {
      OpContext context(node, facts, results);
      infer_outputs(*step.op, context);
    } catch (const NotKnown&) {
      return false;
    }
    std::vector<Tensor> outputs(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!node.has_output(i)) continue;
      std::optional<Shape> shape = fixed_shape(results[i]);
      if (!shape) return false;
      outputs[i] = hollow_tensor(results[i].type, std::move(*shape));
    }

    Plan::Call call{&step};
    for (const Local* input : inputs_) call.inputs.push_back(input != nullptr ? input->datum : nullptr);
    for (size_t i = 0; i < outputs.size(); ++i) {
      call.outputs.push_back(node.has_output(i) ? &plan_.data.emplace_back(std::move(outputs[i])) : nullptr);
    }
    if (follows_from_shapes(call) && !draws_at_random(*step.op, node, facts)) {
      compute_now(call);
    } else if (step.only_measured) {
      add_without_elements(call);
    } else if (!add_as_view(call)) {
      add_as_call(std::move(call));
    }
    return true;
  }

  // A plan that took it in would serve for one token.
  bool follows_a_cache(ValueId value) const {
    if (value == kAbsent || program_.is_constant(value)) return false;
    return slots_[value].drift == Drift::kShape || CacheView::in(slots_[value].datum.tensor) != nullptr;
  }

  Local& local(ValueId value) {
    if (const auto found = index_.find(value); found != index_.end()) return *found->second;
    if (program_.is_constant(value)) return define({value, program_.facts[value], &program_.constants[value]});

    const Slot& slot = slots_[value];
    check_type(program_, value, slot.datum);
    const Tensor& tensor = slot.datum.tensor;
    Datum& datum =
        plan_.data.emplace_back(slot.from_shapes ? tensor.clone() : hollow_tensor(tensor.type(), tensor.shape()));
    plan_.imports.push_back({value, &datum, slot.from_shapes});
    Local& import = slot.from_shapes ? define({value, Fact::of(datum), &datum})
                                     : define_at(value, datum, memory_.borrow(bytes_of(tensor)));
    import.imported = true;
    return import;
  }

  Local& define(Local local) {
    Local& added = locals_.emplace_back(std::move(local));
    index_[added.value] = &added;
    return added;
  }

  Local& define_at(ValueId value, Datum& datum, Place place) {
    memory_.keep_until(place, program_.last_reader[value]);
    return define(
        {value, Fact::tensor(datum.tensor.type(), to_dims(datum.tensor.shape())), &datum, &datum.tensor, place});
  }

  bool follows_from_shapes(const Plan::Call& call) const {
    const auto is_known = [](const Local* input) { return input == nullptr || input->movable == nullptr; };
    const auto is_small = [](const Datum* output) {
      return output == nullptr || output->tensor.size() <= limits::kFoldedElements;
    };
    if (reads_only_shape(*call.step->node)) return true;
    return std::ranges::all_of(inputs_, is_known) && std::ranges::all_of(call.outputs, is_small);
  }

  void compute_now(const Plan::Call& call) {
    for (Datum* output : call.outputs) {
      if (output != nullptr) output->tensor = Tensor(output->tensor.type(), output->tensor.shape());
    }
    KernelCall kernel_call(call.inputs, call.outputs);
    call.step->kernel(kernel_call);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (const Datum* output = call.outputs[i]) define({call.step->node->outputs[i], Fact::of(*output), output});
    }
  }

  void add_without_elements(const Plan::Call& call) {
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (Datum* output = call.outputs[i]) define_at(call.step->node->outputs[i], *output, memory_.allocate(0, now_));
    }
  }

  // Where the outputs are bytes that exist already, so that nothing need run.
  bool add_as_view(const Plan::Call& call) {
    const Node& node = *call.step->node;
    if (inputs_.empty() || inputs_[0] == nullptr || inputs_[0]->movable == nullptr || !node.has_output(0)) return false;
    if (node.is("Concat")) return add_as_joined(call);
    const Local& source = *inputs_[0];
    if (node.is("Split")) {
      const auto is_part = [&](const Datum* part) {
        return part != nullptr && is_contiguous_part(part->tensor, *source.movable);
      };
      if (!std::ranges::all_of(call.outputs, is_part)) return false;
    } else if (!only_renames(call)) {
      return false;
    }
    Place place = source.place;
    for (size_t i = 0; i < call.outputs.size() && call.outputs[i] != nullptr; ++i) {
      place.size = bytes_of(call.outputs[i]->tensor);
      require(place.offset + place.size <= source.place.offset + source.place.size,
              "its output is larger than its input");
      define_at(node.outputs[i], *call.outputs[i], place);
      place.offset += place.size;
    }
    return true;
  }

  bool add_as_joined(const Plan::Call& call) {
    std::vector<Place> parts;
    for (const Local* input : inputs_) {
      if (input == nullptr || input->movable == nullptr ||
          !is_contiguous_part(*input->movable, call.outputs[0]->tensor))
        return false;
      parts.push_back(input->place);
    }
    const std::optional<Place> joined = memory_.join(parts, now_);
    if (joined) define_at(call.step->node->outputs[0], *call.outputs[0], *joined);
    return joined.has_value();
  }

  void add_as_call(Plan::Call call) {
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      Datum* output = call.outputs[i];
      if (output == nullptr) continue;
      const bool in_place =
          i == 0 && call.step->row->aliasing == Aliasing::kInPlace && can_overwrite_input(output->tensor);
      define_at(call.step->node->outputs[i], *output,
                in_place ? inputs_[0]->place : memory_.allocate(bytes_of(output->tensor), now_));
    }
    plan_.calls.push_back(std::move(call));
  }

  bool can_overwrite_input(const Tensor& output) const {
    const Local* first = inputs_.empty() ? nullptr : inputs_[0];
    if (first == nullptr || first->movable == nullptr || !memory_.can_overwrite(first->place, now_)) return false;
    const auto overlaps = [&](const Local* other) {
      return other != nullptr && other->movable != nullptr && memory_.share_an_area(other->place, first->place);
    };
    return first->movable->size() == output.size() && bit_width(first->movable->type()) == bit_width(output.type()) &&
           std::none_of(inputs_.begin() + 1, inputs_.end(), overlaps);
  }

  void place_tensors() {
    plan_.arena_size = memory_.arrange(plan_.end);
    std::vector<int32_t> outside(memory_.area_count(), kAbsent);
    for (const Local& local : locals_) {
      if (!local.imported && !program_.is_constant(local.value) && program_.last_reader[local.value] >= plan_.end) {
        plan_.exports.push_back({local.value, local.datum, local.movable == nullptr});
      }
      if (local.movable == nullptr) continue;
      const Place place = memory_.resolve(local.place);
      if (const std::optional<int64_t> offset = memory_.arena_offset(place.area)) {
        plan_.in_arena.push_back({local.movable, *offset + place.offset});
        continue;
      }
      std::vector<Plan::Outside>& areas = memory_.is_borrowed(place.area) ? plan_.borrowed : plan_.allocated;
      if (outside[place.area] == kAbsent) {
        outside[place.area] = static_cast<int32_t>(areas.size());
        areas.push_back({local.value, memory_.size_of(place.area)});
      }
      areas[outside[place.area]].tensors.push_back({local.movable, place.offset});
    }
  }

  const Program& program_;
  std::span<const Slot> slots_;
  Plan& plan_;
  MemoryPlan memory_;
  int32_t now_ = 0;
  std::deque<Local> locals_;
  std::unordered_map<ValueId, Local*> index_;
  std::vector<const Local*> inputs_;  // of the step at `now_`
};

}  // namespace

bool Plan::fits(std::span<const Slot> slots) const {
  return std::ranges::all_of(imports, [&](const Passage& import) {
    const Slot& slot = slots[import.value];
    const Tensor& given = slot.datum.tensor;
    const Tensor& planned = import.datum->tensor;
    if (slot.datum.kind != Datum::Kind::kTensor || slot.from_shapes != import.from_shapes) return false;
    if (given.type() != planned.type() || given.shape() != planned.shape() || CacheView::in(given) != nullptr)
      return false;
    return !import.from_shapes || std::equal(given.data(), given.data() + bytes_of(given), planned.data());
  });
}

std::unique_ptr<Plan> make_plan(const Program& program, const Block& block, int32_t start,
                                std::span<const Slot> slots) {
  auto plan = std::make_unique<Plan>();
  Planner(program, slots, *plan).plan(block, start);
  return plan;
}

void check_type(const Program& program, ValueId value, const Datum& datum) {
  const Fact* fact = &program.facts[value];
  if (fact->kind == Fact::Kind::kOptional) {
    if (datum.kind == Datum::Kind::kNone) return;
    fact = &fact->container->element;
  }
  const auto has_type = [](const Tensor& tensor, const Fact& wanted) { return tensor.type() == wanted.type; };
  const bool right =
      fact->kind == Fact::Kind::kTensor
          ? datum.kind == Datum::Kind::kTensor && has_type(datum.tensor, *fact)
          : datum.kind == Datum::Kind::kSequence && std::ranges::all_of(datum.sequence, [&](const Tensor& item) {
              return has_type(item, fact->container->element);
            });
  if (right) return;
  fail("'{}' must be {}, but it is {}", program.value(value).name, type_text(program.facts[value]),
       datum.kind == Datum::Kind::kNone ? "empty" : type_text(Fact::of(datum)));
}

}  // namespace onnxscope
