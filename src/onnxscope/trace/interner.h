#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace onnxscope {

// Numbers distinct strings from 0, in the order in which they are first seen.
class Interner {
 public:
  Interner() = default;
  Interner(Interner&&) = default;
  Interner& operator=(Interner&&) = default;

  int32_t intern(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const int32_t id = size();
    ids_.emplace(texts_.emplace_back(text), id);
    return id;
  }

  const std::string& operator[](int32_t id) const { return texts_[id]; }
  int32_t size() const { return static_cast<int32_t>(texts_.size()); }
  std::vector<std::string> texts() const { return {texts_.begin(), texts_.end()}; }

 private:
  std::deque<std::string> texts_;  // never moves a string, so the keys below stay valid
  std::unordered_map<std::string_view, int32_t> ids_;
};

}  // namespace onnxscope
