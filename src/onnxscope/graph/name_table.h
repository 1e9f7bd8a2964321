#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "onnxscope/base/large_vector.h"

namespace onnxscope {

// From borrowed names to ids. It is flat, since a node-based map is most of the time to resolve a large graph.
class NameTable {
 public:
  explicit NameTable(size_t most_names) { resize_large(slots_, std::bit_ceil(most_names * 3 / 2 + 2)); }

  // False where the name is taken. It must not be empty.
  bool insert(std::string_view name, int32_t id) {
    const size_t hash = std::hash<std::string_view>{}(name);
    Slot& slot = slots_[position_of(name, hash)];
    if (!slot.name.empty()) return false;
    slot = {name, static_cast<uint32_t>(hash), id};
    return true;
  }

  // A large table does not fit in the caches, so a caller that knows its next names announces them.
  void expect(std::string_view name) const {
    __builtin_prefetch(&slots_[std::hash<std::string_view>{}(name) & (slots_.size() - 1)]);
  }

  const int32_t* find(std::string_view name) const {
    const Slot& slot = slots_[position_of(name, std::hash<std::string_view>{}(name))];
    return slot.name.empty() ? nullptr : &slot.id;
  }

 private:
  struct Slot {
    std::string_view name;
    uint32_t hash = 0;
    int32_t id = 0;
  };

  size_t position_of(std::string_view name, size_t hash) const {
    for (size_t position = hash;; ++position) {
      const Slot& slot = slots_[position &= slots_.size() - 1];
      if (slot.name.empty() || (slot.hash == static_cast<uint32_t>(hash) && slot.name == name)) return position;
    }
  }

  std::vector<Slot> slots_;
};

}  // namespace onnxscope
