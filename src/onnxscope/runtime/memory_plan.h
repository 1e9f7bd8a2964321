#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace onnxscope {

// Decides which tensors share memory, and where in an arena each lies. Times are positions in a list of steps.
class MemoryPlan {
 public:
  // Some bytes of an area, which is a stretch of memory that is alive as a whole.
  struct Place {
    int32_t area = 0;
    int64_t offset = 0, size = 0;
  };

  // Memory that belongs to someone else, and is only read.
  Place borrow(int64_t size);
  Place allocate(int64_t size, int32_t now);
  void keep_until(Place place, int32_t time);

  // Whether the step at `now` is the last to need any of the memory that `place` lies in.
  bool can_overwrite(Place place, int32_t now) const;
  bool share_an_area(Place a, Place b) const { return resolve(a).area == resolve(b).area; }

  // Moves `parts` side by side into a new area, so that their producers write the joined tensor. Nothing unless each is
  // an area of its own.
  std::optional<Place> join(std::span<const Place> parts, int32_t now);

  // The same bytes, in the area that finally holds them.
  Place resolve(Place place) const;
  bool is_borrowed(int32_t area) const { return areas_[area].borrowed; }
  int64_t size_of(int32_t area) const { return areas_[area].size; }
  int32_t area_count() const { return static_cast<int32_t>(areas_.size()); }

  // Lays out the areas that die before `end`, and returns the arena's size.
  int64_t arrange(int32_t end);
  std::optional<int64_t> arena_offset(int32_t area) const { return areas_[area].arena_offset; }

 private:
  struct Area {
    int64_t size = 0;
    int32_t first = 0, last = 0;
    bool borrowed = false;
    mutable std::optional<Place> moved_to;  // resolve() shortens the way
    std::optional<int64_t> arena_offset;
  };

  Place add(Area area);
  bool is_whole_and_own(Place place) const;

  std::vector<Area> areas_;
};

}  // namespace onnxscope
