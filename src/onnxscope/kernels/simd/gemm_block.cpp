#include "onnxscope/kernels/simd/gemm_block.h"

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/gemm_block.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// Six rows of these, a row of the panel and a broadcast fill x86's sixteen registers and NEON's thirty-two.
constexpr int kPanelVectors = kLanes >= 8 ? 2 : 4;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

struct Tile {
  int64_t row, column;
  const char* prefetch;
  int64_t prefetch_step;
};

HWY_INLINE void finish(const Block& block, Bounds bounds, Floats sum, int64_t row, int64_t column, int64_t count) {
  const Epilogue& epilogue = block.epilogue;
  const int64_t place = row * block.c_stride + column;
  sum = hn::MulAdd(sum, splat(epilogue.scale), splat(epilogue.row_bias ? epilogue.row_bias[row] : 0));
  if (epilogue.column_bias) sum += load(epilogue.column_bias + column, count);
  if (epilogue.residual) sum += load(epilogue.residual + place, count);
  store(clamp(sum, bounds), block.c + place, count);
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Block& shared, const Bounds& shared_bounds, const Tile& tile) {
  Floats sums[kRows][kVectors];
  const float* a[kRows];
  ONNXSCOPE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    a[r] = shared.a + (tile.row + r) * shared.a_stride;
    ONNXSCOPE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = splat(0);
  }
  const float* panel = shared.panels + tile.column * shared.depth;
  const char* prefetch = tile.prefetch;
#pragma GCC unroll 2
  for (int64_t k = 0; k < shared.depth; ++k, panel += kPanelWidth, prefetch += tile.prefetch_step) {
    __builtin_prefetch(prefetch, 0, 2);
    Floats b[kVectors];
    ONNXSCOPE_UNROLL
    for (int v = 0; v < kVectors; ++v) b[v] = load(panel + v * kLanes);
    ONNXSCOPE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats factor = splat(a[r][k]);
      ONNXSCOPE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, b[v], sums[r][v]);
    }
  }
  float spilled[kRows][kVectors * kLanes];
  ONNXSCOPE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    ONNXSCOPE_UNROLL
    for (int v = 0; v < kVectors; ++v) store(sums[r][v], spilled[r] + v * kLanes);
  }
  const Block block = shared;
  const Bounds bounds = shared_bounds;
  for (int r = 0; r < kRows; ++r) {
    for_vectors(std::min(kVectors * kLanes, block.columns - tile.column),
                [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
                  finish(block, bounds, load(spilled[r] + i), tile.row + r, tile.column + i, count);
                });
  }
}

using TileFunction = void (*)(const Block&, const Bounds&, const Tile&);

template <int kVectors>
constexpr TileFunction kTiles[kTileRows] = {multiply_tile<1, kVectors>, multiply_tile<2, kVectors>,
                                            multiply_tile<3, kVectors>, multiply_tile<4, kVectors>,
                                            multiply_tile<5, kVectors>, multiply_tile<6, kVectors>};

void clear_last_panel(Window window, float* panels) {
  if (window.columns % kPanelWidth == 0) return;
  std::fill_n(panels + window.columns / kPanelWidth * kPanelWidth * window.rows, window.rows * kPanelWidth, 0.F);
}

}  // namespace

int64_t panel_width() { return kPanelWidth; }

void pack_matrix(Matrix matrix, Window window, float* panels) {
  clear_last_panel(window, panels);
  if (matrix.transposed) {
    for (int64_t j = 0; j < window.columns; j += kPanelWidth) {
      transpose(matrix.data + (window.column + j) * matrix.stride + window.row, matrix.stride,
                std::min(kPanelWidth, window.columns - j), window.rows, panels + j * window.rows, kPanelWidth);
    }
    return;
  }
  for (int64_t k = 0; k < window.rows; ++k) {
    const float* from = matrix.data + (window.row + k) * matrix.stride + window.column;
    for_vectors(window.columns, [&](uint64_t j, int64_t count) ONNXSCOPE_LAMBDA {
      store(load(from + j, count), panels + (j / kPanelWidth * window.rows + k) * kPanelWidth + j % kPanelWidth);
    });
  }
}

void pack_patches(const Patches& patches, Window window, float* panels) {
  const int64_t* row_offsets = patches.row_offsets + window.row;
  for (int64_t j = 0; j < window.columns; j += kPanelWidth, panels += window.rows * kPanelWidth) {
    // Whole vectors are copied in rising order, so that each overwrites what the one before it overran.
    const float* sources[kPanelWidth];
    int64_t places[kPanelWidth];
    int64_t copies = 0;
    const int64_t width = std::min(kPanelWidth, window.columns - j);
    for (int64_t place = 0; place < width; ++copies) {
      const int64_t column = window.column + j + place, in_line = column % patches.line_length;
      sources[copies] = patches.data + patches.line_offsets[column / patches.line_length] + in_line;
      places[copies] = place;
      place += std::min(kLanes, patches.line_length - in_line);
    }
    for (int64_t k = 0; k < window.rows; ++k) {
      float* row = panels + k * kPanelWidth;
      for (int64_t i = 0; i < copies; ++i) store(load(sources[i] + row_offsets[k]), row + places[i]);
      for (int64_t i = width; i < kPanelWidth; i += kLanes) store(splat(0), row + i);
    }
  }
}

void multiply_block(const Block& block) {
  const Activation activation = block.epilogue.activation;
  const Bounds bounds = bounds_of(activation);

  int64_t slivers = ceil_div(block.rows, kTileRows);
  Tile tile{.prefetch = reinterpret_cast<const char*>(block.upcoming ? block.upcoming : block.panels),
            .prefetch_step = block.upcoming ? ceil_div(kPanelWidth * sizeof(float), slivers) : 0};
  for (; slivers > 0; --slivers) {
    const int64_t rows = ceil_div(block.rows - tile.row, slivers);
    for (tile.column = 0; tile.column < block.columns; tile.column += kPanelWidth) {
      const bool narrow = block.columns - tile.column <= kPanelWidth / 2;
      (narrow ? kTiles<kPanelVectors / 2> : kTiles<kPanelVectors>)[rows - 1](block, bounds, tile);
      tile.prefetch += tile.prefetch_step * block.depth;
    }
    for (int64_t r = 0; r < rows && !is_clamp(activation); ++r) {
      float* row = block.c + (tile.row + r) * block.c_stride;
      simd::unary(activation, row, row, block.columns);
    }
    tile.row += rows;
  }
}

// Several rows of the stored matrix are read side by side, as one stream cannot keep the memory busy.
void multiply_vector(const float* x, Matrix matrix, int64_t rows, int64_t columns, float* y) {
  constexpr int kStreams = 8;
  const int64_t stored_rows = matrix.transposed ? columns : rows;
  if (!matrix.transposed) std::fill_n(y, columns, 0.F);
  for (int64_t first = 0; first < stored_rows; first += kStreams) {
    const int64_t used = std::min<int64_t>(kStreams, stored_rows - first);
    const float* streams[kStreams];
    Floats values[kStreams];
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      streams[s] = matrix.data + (first + (s < used ? s : 0)) * matrix.stride;
      values[s] = splat(matrix.transposed || s >= used ? 0 : x[first + s]);
    }
    if (matrix.transposed) {
      for_vectors(rows, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        const Floats factors = load(x + i, count);
        ONNXSCOPE_UNROLL
        for (int s = 0; s < kStreams; ++s) values[s] = hn::MulAdd(factors, load(streams[s] + i, count), values[s]);
      });
      ONNXSCOPE_UNROLL
      for (int s = 0; s < kStreams; ++s) {
        if (s < used) y[first + s] = sum_lanes(values[s]);
      }
    } else {
      for_vectors(columns, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        Floats sum = load(y + i, count);
        ONNXSCOPE_UNROLL
        for (int s = 0; s < kStreams; ++s) {
          if (s < used) sum = hn::MulAdd(values[s], load(streams[s] + i, count), sum);
        }
        store(sum, y + i, count);
      });
    }
  }
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(panel_width);
HWY_EXPORT(pack_matrix);
HWY_EXPORT(pack_patches);
HWY_EXPORT(multiply_block);
HWY_EXPORT(multiply_vector);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }

void pack_matrix(Matrix matrix, Window window, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_matrix)(matrix, window, panels);
}

void pack_patches(const Patches& patches, Window window, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_patches)(patches, window, panels);
}

void multiply_block(const Block& block) { HWY_DYNAMIC_DISPATCH(multiply_block)(block); }

void multiply_vector(const float* x, Matrix matrix, int64_t rows, int64_t columns, float* y) {
  HWY_DYNAMIC_DISPATCH(multiply_vector)(x, matrix, rows, columns, y);
}

}  // namespace onnxscope::simd
#endif
