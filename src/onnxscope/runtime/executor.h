#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/parallel/regions.h"
#include "onnxscope/runtime/plan.h"
#include "onnxscope/runtime/program.h"

namespace onnxscope {

class RunRecorder;

// What one run at a time needs: its values, its plans and its arena. After an exception it must be discarded.
class Executor {
 public:
  struct Tally {
    int64_t plans = 0, copied_bytes = 0;  // the latter of a decoder's caches
  };

  // With the `drifts` of a decoder's values, the steps whose shapes follow the cache run between plans.
  explicit Executor(const Program& program, std::span<const Drift> drifts = {});

  const Tally& tally() const { return tally_; }

  // Takes the values of Program::inputs from their slots. The outputs share memory with nothing else, but for
  // those that stand in for a cache.
  void run(std::span<Datum> outputs, ParallelRegionCollector* collector, RunRecorder* recorder);

  // For control flow: set a subgraph's inputs, run it, read its outputs, and leave it.
  const Program& program() const { return program_; }
  void write(ValueId value, const Datum& datum, bool from_shapes = false);
  void run_block(ScopeId scope);
  const Datum& read(ValueId value) const {
    return program_.is_constant(value) ? program_.constants[value] : slots_[value].datum;
  }
  bool is_from_shapes(ValueId value) const;
  void leave_block(ScopeId scope) { release(program_.blocks[scope].lasting); }

 private:
  // Memory that left in an earlier run. It is used again once its holder has let go of it.
  struct Spare {
    std::shared_ptr<void> memory;
    int64_t size = 0;
  };

  Plan& plan_from(const Block& block, int32_t start);
  void run_plan(Plan& plan);
  void bind_memory(Plan& plan);
  void run_unplanned(const Step& step);
  void infer_and_call(const Step& step);
  void call_kernel(const Step& step, const Kernel& kernel, std::span<const Datum* const> inputs,
                   std::span<Datum* const> outputs);
  void replace_stand_ins(const Node& node);
  void release(std::span<const ValueId> values);
  void make_exclusive(Tensor& tensor) const;

  const Program& program_;
  std::vector<Slot> slots_;
  std::vector<std::vector<std::unique_ptr<Plan>>> plans_;  // by the step that they start at, the last used first
  Buffer arena_;                                           // one plan runs at a time, so they all share it
  std::unordered_map<ValueId, Spare> spares_;
  std::set<std::weak_ptr<void>, std::owner_less<>> spare_memory_;  // the same, to be found by a tensor's storage
  RegionContext regions_;
  RunRecorder* recorder_ = nullptr;
  int64_t largest_spare_;
  Tally tally_;
};

}  // namespace onnxscope
