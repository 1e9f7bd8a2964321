#include "onnxscope/runtime/memory_plan.h"

#include <algorithm>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/checked.h"

namespace onnxscope {

MemoryPlan::Place MemoryPlan::add(Area area) {
  areas_.push_back(area);
  return {area_count() - 1, 0, area.size};
}

MemoryPlan::Place MemoryPlan::borrow(int64_t size) { return add({.size = size, .borrowed = true}); }

MemoryPlan::Place MemoryPlan::allocate(int64_t size, int32_t now) { return add({size, now, now}); }

MemoryPlan::Place MemoryPlan::resolve(Place place) const {
  while (const std::optional<Place>& outer = areas_[place.area].moved_to) {
    place = {outer->area, outer->offset + place.offset, place.size};
  }
  return place;
}

void MemoryPlan::keep_until(Place place, int32_t time) {
  int32_t& last = areas_[resolve(place).area].last;
  last = std::max(last, time);
}

bool MemoryPlan::is_whole_and_own(Place place) const {
  const Area& area = areas_[resolve(place).area];
  return !area.borrowed && area.size == place.size;
}

bool MemoryPlan::can_overwrite(Place place, int32_t now) const {
  return is_whole_and_own(place) && areas_[resolve(place).area].last <= now;
}

std::optional<MemoryPlan::Place> MemoryPlan::join(std::span<const Place> parts, int32_t now) {
  std::vector<int32_t> inner;
  for (const Place part : parts) {
    if (!is_whole_and_own(part)) return std::nullopt;
    inner.push_back(resolve(part).area);
  }
  std::vector<int32_t> sorted = inner;
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) return std::nullopt;

  Area joined{0, now, now};
  for (const int32_t index : inner) {
    Area& area = areas_[index];
    area.moved_to = Place{area_count(), joined.size, area.size};
    joined = {joined.size + area.size, std::min(joined.first, area.first), std::max(joined.last, area.last)};
  }
  return add(joined);
}

// First fit, in order of birth: low addresses are reused soonest, while they are still in the cache.
int64_t MemoryPlan::arrange(int32_t end) {
  std::vector<Area*> order;
  for (Area& area : areas_) {
    if (!area.borrowed && !area.moved_to && area.last < end) order.push_back(&area);
  }
  std::ranges::stable_sort(order, {}, &Area::first);
  const auto end_of = [](const Area& area) {
    return round_up(checked_add(*area.arena_offset, area.size), Buffer::kAlignment);
  };

  std::vector<const Area*> alive;  // by offset
  int64_t arena_size = 0;
  for (Area* area : order) {
    std::erase_if(alive, [&](const Area* other) { return other->last < area->first; });
    int64_t offset = 0;
    auto next = alive.begin();
    for (; next != alive.end() && *(*next)->arena_offset - offset < area->size; ++next) offset = end_of(**next);
    area->arena_offset = offset;
    alive.insert(next, area);
    arena_size = std::max(arena_size, end_of(*area));
  }
  return arena_size;
}

}  // namespace onnxscope
