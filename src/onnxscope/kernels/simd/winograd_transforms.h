#pragma once

#include <cstdint>

#include "onnxscope/kernels/simd/convolution.h"

// The vector half of Winograd's convolution. Lanes hold channels, so no transform shuffles them.
namespace onnxscope::simd {

inline constexpr int64_t kStripChannels = 16;  // a cache line
inline constexpr int64_t kStripTiles = 16;

// Neighbouring tiles of one row of tiles, in kStripChannels channels.
struct Strip {
  int tile;
  int64_t image, channel, tile_row, tile_column, tiles;
  float* points;  // of the first tile and channel
  int64_t tile_stride, point_stride;
};

void transform_input(const Convolution& convolution, const Strip& strip);
void transform_output(const Convolution& convolution, const Strip& strip);

// From a panel with nine rows per input channel to a panel per point, with one row per input channel. All are `width`
// wide.
void transform_weights(int tile, const float* taps, int64_t channels, int64_t width, float* points,
                       int64_t point_stride);

}  // namespace onnxscope::simd
