#pragma once

#include <vector>

#include "onnxscope/base/os/memory.h"

namespace onnxscope {

// For a vector with an item for each node or value: in a huge graph, small pages would take half of the time.
template <class T>
void reserve_large(std::vector<T>& items, size_t count) {
  items.reserve(count);
  advise_huge_pages({reinterpret_cast<std::byte*>(items.data()), count * sizeof(T)});
}

template <class T>
void resize_large(std::vector<T>& items, size_t count) {
  reserve_large(items, count);
  items.resize(count);
}

}  // namespace onnxscope
