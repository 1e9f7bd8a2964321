#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnxscope {

// Numbers distinct strings from 0, in the order in which they are first seen.
class Interner {
 public:
  int32_t intern(std::string_view text);

  // Valid until the next string is added.
  std::string_view operator[](int32_t id) const { return {bytes_.data() + starts_[id], starts_[id + 1] - starts_[id]}; }

  int32_t size() const { return static_cast<int32_t>(starts_.size()) - 1; }
  std::vector<std::string> texts() const;

 private:
  struct Slot {
    uint32_t hash = 0;
    int32_t id = -1;
  };

  Slot& slot_for(std::string_view text, uint32_t hash);
  void grow();

  std::string bytes_;
  std::vector<size_t> starts_ = {0};
  std::vector<Slot> slots_ = std::vector<Slot>(64);  // open addressing; a power of two, at most half full
};

}  // namespace onnxscope
