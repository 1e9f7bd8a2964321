#include "onnxscope/trace/interner.h"

#include <cstring>
#include <utility>

namespace onnxscope {
namespace {

// A trace has some sixty short strings in each event, so hashing them with std::hash costs more than parsing them.
uint32_t hash_words(std::string_view text) {
  uint64_t hash = text.size();
  const auto mix = [&](uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  };
  const auto word_at = [&](size_t at) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    return word;
  };
  if (text.size() < 8) {
    uint64_t word = 0;
    for (const char byte : text) word = word << 8 | static_cast<uint8_t>(byte);
    mix(word);
  } else {
    for (size_t at = 0; at + 8 < text.size(); at += 8) mix(word_at(at));
    mix(word_at(text.size() - 8));
  }
  mix(0);
  return static_cast<uint32_t>(hash);
}

}  // namespace

int32_t Interner::intern(std::string_view text) {
  const uint32_t hash = hash_words(text);
  Slot& slot = slot_for(text, hash);
  if (slot.id >= 0) return slot.id;
  slot = {hash, size()};
  bytes_ += text;
  starts_.push_back(bytes_.size());
  if (starts_.size() > slots_.size() / 2) grow();
  return size() - 1;
}

std::vector<std::string> Interner::texts() const {
  std::vector<std::string> all;
  all.reserve(size());
  for (int32_t id = 0; id < size(); ++id) all.emplace_back((*this)[id]);
  return all;
}

Interner::Slot& Interner::slot_for(std::string_view text, uint32_t hash) {
  for (size_t at = hash;; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.id < 0 || (slot.hash == hash && (*this)[slot.id] == text)) return slot;
  }
}

void Interner::grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 4))) {
    if (slot.id >= 0) slot_for((*this)[slot.id], slot.hash) = slot;
  }
}

}  // namespace onnxscope
