#include "onnxscope/runtime/linking.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// Kernels with fewer weights than this are made side by side; larger ones pack in parallel themselves.
constexpr int64_t kLargeWeightElements = int64_t{1} << 19;
// How much is packed before the originals are let go of.
constexpr int64_t kBatchWeightElements = int64_t{1} << 21;

bool holds_numbers(const Fact& fact) { return fact.kind == Fact::Kind::kTensor && bit_width(fact.type) > 0; }

class Linker {
 public:
  Linker(Program& program, Refusals& refusals)
      : program_(program), refusals_(refusals), readers_(program.facts.size()), read_in_runs_(program.facts.size()) {}

  void link() {
    program_.constants.resize(program_.facts.size());
    count_readers();
    for (size_t value = 0; value < readers_.size(); ++value) {
      if (readers_[value] == 0) settle(static_cast<ValueId>(value));
    }
    for (Block& block : program_.blocks) {
      for (Step& step : block.steps) enqueue(step);
    }
    flush();
  }

 private:
  struct Job {
    Step* step;
    uint64_t packed = 0;
    std::optional<Error> error;
  };

  void count_readers() {
    for (const Scope& scope : program_.graph->scopes()) {
      for (const ValueId output : scope.outputs) read_in_runs_[output] = true;
    }
    for (const Block& block : program_.blocks) {
      for (const Step& step : block.steps) {
        for (const ValueId input : step.node->inputs) {
          if (input != kAbsent) ++readers_[input];
        }
      }
    }
  }

  void enqueue(Step& step) {
    int64_t elements = 0;
    for (const Fact* input : program_.input_facts(*step.node)) {
      if (input != nullptr && input->constant) elements += input->constant->size();
    }
    if (elements >= kLargeWeightElements) flush();
    batch_.push_back({&step});
    batch_elements_ += elements;
    if (elements >= kLargeWeightElements || batch_elements_ >= kBatchWeightElements) flush();
  }

  void flush() {
    check_interrupt();
    if (batch_.size() == 1 || batch_elements_ < kLargeWeightElements) {
      for (Job& job : batch_) make(job);
    } else {
      parallel_for("make kernels", std::ssize(batch_), 1, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) make(batch_[i]);
      });
    }
    for (Job& job : batch_) finish(job);
    batch_.clear();
    batch_elements_ = 0;
  }

  void make(Job& job) const {
    Step& step = *job.step;
    if (step.row == nullptr) return;
    const std::vector<const Fact*> inputs = program_.input_facts(*step.node);
    KernelSetup setup(*step.node, inputs);
    try {
      step.kernel = make_kernel(*step.row, setup);
    } catch (const Error& error) {
      job.error = error;
    }
    for (int i = 0; i < std::min(setup.input_count(), 64); ++i) job.packed |= uint64_t{setup.is_packed(i)} << i;
    const auto is_plain = [&](ValueId value) { return value == kAbsent || holds_numbers(program_.facts[value]); };
    step.plannable =
        std::ranges::all_of(step.node->inputs, is_plain) && std::ranges::all_of(step.node->outputs, is_plain);
  }

  void finish(Job& job) {
    const Node& node = *job.step->node;
    if (job.error && job.error->kind() == ErrorKind::kUnsupported) {
      refusals_.add(node, job.error->cause());
    } else if (job.error) {
      const bool in_branch =
          node.scope != kMainScope && program_.graph->node(program_.graph->scope(node.scope).owner).is("If");
      if (!in_branch || job.error->kind() != ErrorKind::kBadInput) throw job.error->at_node(describe(node));
      program_.blocks[node.scope].failure = std::make_exception_ptr(job.error->at_node(describe(node)));
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == kAbsent) continue;
      if (i >= 64 || (job.packed >> i & 1) == 0) read_in_runs_[input] = true;
      if (--readers_[input] == 0) settle(input);
    }
  }

  // Once no kernel is left to be made from it. Shape rules may look into a small constant even where it is packed.
  void settle(ValueId value) {
    Fact& fact = program_.facts[value];
    fact.symbolic = nullptr;
    if (!fact.constant) return;
    const Tensor original = *fact.constant;
    Tensor kept = original;
    if (read_in_runs_[value] || original.size() <= limits::kFoldedElements || original.type() == DataType::kString) {
      kept = original.aligned();
      fact.constant = std::make_shared<const Tensor>(kept);
    } else {
      kept.set_storage(nullptr);
      fact.constant = nullptr;
    }
    if (kept.data() != original.data()) release_mapped_pages(original.bytes());
    program_.constants[value] = std::move(kept);
  }

  Program& program_;
  Refusals& refusals_;
  std::vector<int32_t> readers_;  // whose kernels are still to be made
  std::vector<bool> read_in_runs_;
  std::vector<Job> batch_;
  int64_t batch_elements_ = 0;
};

void find_block_lifetimes(Program& program, ScopeId id) {
  Block& block = program.blocks[id];
  const Scope& scope = program.graph->scope(id);
  const auto is_own = [&](ValueId value) {
    return value != kAbsent && !program.is_constant(value) && program.value(value).scope == id;
  };
  std::vector<ValueId> defined = id == kMainScope ? program.inputs : scope.inputs;
  for (int32_t position = 0; position < std::ssize(block.steps); ++position) {
    Step& step = block.steps[position];
    step.id = program.step_count++;
    const auto touch = [&](ValueId value) {
      if (is_own(value)) program.last_reader[value] = position;
    };
    for_each_read(*step.node, touch);
    std::ranges::for_each(step.node->outputs, touch);
    std::ranges::copy_if(step.node->outputs, std::back_inserter(defined), is_own);
  }
  for (const ValueId output : scope.outputs) {
    if (is_own(output)) program.last_reader[output] = Program::kOutlivesBlock;
  }
  for (const ValueId value : defined) {
    const int32_t last = program.last_reader[value];
    (last == Program::kOutlivesBlock ? block.lasting : block.steps[last].dying).push_back(value);
  }
}

void find_measured_steps(Program& program) {
  std::vector<bool> opened(program.facts.size());
  for (const Scope& scope : program.graph->scopes()) {
    for (const ValueId output : scope.outputs) opened[output] = true;
  }
  for (const Block& block : program.blocks) {
    for (const Step& step : block.steps) {
      const Node& node = *step.node;
      for (const ValueId captured : node.captured) opened[captured] = true;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.has_input(i) && reads_contents(node, i)) opened[node.inputs[i]] = true;
      }
    }
  }
  const auto is_opened = [&](ValueId output) { return output != kAbsent && opened[output]; };
  for (Block& block : program.blocks) {
    for (Step& step : block.steps) step.only_measured = std::ranges::none_of(step.node->outputs, is_opened);
  }
}

}  // namespace

void make_kernels(Program& program, Refusals& refusals) { Linker(program, refusals).link(); }

void find_lifetimes(Program& program) {
  program.last_reader.assign(program.facts.size(), Program::kOutlivesBlock);
  for (ScopeId scope = 0; scope < std::ssize(program.blocks); ++scope) find_block_lifetimes(program, scope);
  find_measured_steps(program);
}

}  // namespace onnxscope
