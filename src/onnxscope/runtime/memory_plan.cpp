#include "onnxscope/runtime/memory_plan.h"

#include <algorithm>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/runtime/free_space.h"

namespace onnxscope {

MemoryPlan::Place MemoryPlan::add(Area area) {
  areas_.push_back(area);
  return {area_count() - 1, 0, area.size};
}

MemoryPlan::Place MemoryPlan::borrow(int64_t size) { return add({.size = size, .borrowed = true}); }

MemoryPlan::Place MemoryPlan::allocate(int64_t size, int32_t now) { return add({size, now, now}); }

// Each area on the way is pointed at its grandparent, so that a chain of joins is not walked again and again.
MemoryPlan::Place MemoryPlan::resolve(Place place) const {
  const auto within = [](Place outer, Place inner) {
    return Place{outer.area, outer.offset + inner.offset, inner.size};
  };
  while (std::optional<Place>& outer = areas_[place.area].moved_to) {
    if (const std::optional<Place>& further = areas_[outer->area].moved_to) outer = within(*further, *outer);
    place = within(*outer, place);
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

int64_t MemoryPlan::arrange(int32_t end) {
  std::vector<Area*> births;
  for (Area& area : areas_) {
    if (!area.borrowed && !area.moved_to && area.last < end) births.push_back(&area);
  }
  std::ranges::stable_sort(births, {}, &Area::first);
  std::vector<Area*> deaths = births;
  std::ranges::stable_sort(deaths, {}, &Area::last);
  const auto room_for = [](const Area* area) { return round_up(area->size, Buffer::kAlignment); };

  FreeSpace space;
  int64_t arena_size = 0;
  auto dead = deaths.begin();
  for (Area* area : births) {
    for (; (*dead)->last < area->first; ++dead) space.give_back(*(*dead)->arena_offset, room_for(*dead));
    area->arena_offset = space.take(room_for(area));
    arena_size = std::max(arena_size, *area->arena_offset + room_for(area));
  }
  return arena_size;
}

}  // namespace onnxscope
