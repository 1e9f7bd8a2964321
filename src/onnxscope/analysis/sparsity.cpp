#include "onnxscope/analysis/sparsity.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "onnxscope/analysis/weight_contents.h"

namespace onnxscope {
namespace {

constexpr double kLeastPrunedShare = 0.25;
constexpr double kLeastZerosInBlocks = 0.9;

// A cell for each block of a tensor, which is 1 where the block holds only zeros.
class ZeroMap {
 public:
  // Each element is a block.
  explicit ZeroMap(const Tensor& tensor) : sides_{tensor.shape()[0], tensor.shape()[1]}, cells_(tensor.size()) {
    read_as_doubles(tensor, [&](int64_t first, std::span<const double> values) {
      std::ranges::transform(values, cells_.begin() + first, [](double value) { return value == 0; });
    });
  }

  bool divides(int axis, int64_t group) const { return sides_[axis] % group == 0; }
  double share() const {
    return static_cast<double>(std::ranges::count(cells_, 1)) / static_cast<double>(cells_.size());
  }

  // Each `group` of cells along `axis` becomes one, which is 1 if at least `needed` of them are.
  ZeroMap merged(int axis, int64_t group, int needed) const {
    const int64_t size = std::ssize(cells_), stride = size / (axis == 0 ? sides_[0] : sides_[0] * sides_[1]);
    ZeroMap result;
    result.sides_ = sides_;
    result.sides_[axis] /= group;
    result.cells_.reserve(size / group);
    for (int64_t slab = 0; slab < size; slab += group * stride) {
      for (int64_t first = slab; first < slab + stride; ++first) {
        int count = 0;
        for (int64_t member = 0; member < group; ++member) count += cells_[first + member * stride];
        result.cells_.push_back(count >= needed ? 1 : 0);
      }
    }
    return result;
  }

 private:
  ZeroMap() = default;

  std::array<int64_t, 2> sides_{};
  std::vector<uint8_t> cells_;
};

// Doubles a side for as long as that leaves few zeros outside the blocks: each time the side that leaves fewer. Where
// nearly all is zero, chance does that too, by pairing a share s of zero blocks into s², so a doubling must also keep
// half of what chance would lose.
std::optional<ZeroBlocks> largest_zero_blocks(ZeroMap map) {
  const double least_share = kLeastZerosInBlocks * map.share();
  std::optional<ZeroBlocks> blocks;
  for (std::array<int64_t, 2> shape{1, 1};;) {
    const auto doubled = [&](int axis) {
      return map.divides(axis, 2) ? std::optional(map.merged(axis, /*group=*/2, /*needed=*/2)) : std::nullopt;
    };
    std::array maps{doubled(0), doubled(1)};
    const std::array shares{maps[0] ? maps[0]->share() : 0, maps[1] ? maps[1]->share() : 0};
    const int axis = shares[1] > shares[0] ? 1 : 0;
    const double before = map.share();
    if (shares[axis] < std::max(least_share, std::midpoint(before * before, before))) return blocks;
    shape[axis] *= 2;
    blocks = {shape, shares[axis]};
    map = std::move(*maps[axis]);
  }
}

}  // namespace

Sparsity find_sparsity(const Tensor& tensor, int64_t zeros) {
  const bool was_pruned =
      zeros < tensor.size() && static_cast<double>(zeros) >= kLeastPrunedShare * static_cast<double>(tensor.size());
  if (tensor.shape().size() < 2 || !was_pruned) return {};
  ZeroMap map(tensor);
  Sparsity sparsity;
  for (const int axis : {0, 1}) {
    if (map.divides(axis, 4) && map.merged(axis, /*group=*/4, /*needed=*/2).share() == 1)
      sparsity.two_of_four_axes.push_back(axis);
  }
  sparsity.blocks = largest_zero_blocks(std::move(map));
  return sparsity;
}

}  // namespace onnxscope
