#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "onnxscope/runtime/program.h"

namespace onnxscope {

// What of a value changes as a decoder's cache grows.
enum class Drift : uint8_t { kContents, kShape, kNone };

// A value that is passed from one plan, or from a step that no plan covers, to another.
struct Slot {
  Datum datum;
  bool from_shapes = false;  // small, and computed from shapes and constants alone: plans may rely on its contents
  Drift drift = Drift::kContents;
};

// How to run a stretch of a block's steps on tensors of given shapes. Shapes have been checked, what follows from
// shapes alone has been computed, and every tensor has its place in memory. A plan ends before the first step whose
// shapes depend on the data or drift, so it may be empty. It belongs to one executor.
struct Plan {
  struct Call {
    const Step* step;
    std::vector<const Datum*> inputs;
    std::vector<Datum*> outputs;
  };

  // A value that comes in through its slot, or goes out through it.
  struct Passage {
    ValueId value;
    const Datum* datum;
    bool from_shapes;
  };

  struct Placement {
    Tensor* tensor;
    int64_t offset;
  };

  // Memory outside the arena: that of a value that comes in, or that is allocated for values that go out.
  struct Outside {
    ValueId value;
    int64_t size;
    std::vector<Placement> tensors;
  };

  int32_t end = 0;  // the position of the first step that it does not cover
  std::vector<Call> calls;
  std::vector<Passage> imports, exports;
  std::vector<ValueId> dying_imports;

  std::vector<Outside> borrowed, allocated;
  std::vector<Placement> in_arena;
  int64_t arena_size = 0;
  const std::byte* arena = nullptr;  // where `in_arena` points at present

  std::deque<Datum> data;  // what the pointers above refer to

  bool fits(std::span<const Slot> slots) const;
};

// Plans from the step at `start` onwards, for the values that the slots hold now.
std::unique_ptr<Plan> make_plan(const Program& program, const Block& block, int32_t start, std::span<const Slot> slots);

// Throws unless a value has the type that its readers' kernels were made for.
void check_type(const Program& program, ValueId value, const Datum& datum);

}  // namespace onnxscope
