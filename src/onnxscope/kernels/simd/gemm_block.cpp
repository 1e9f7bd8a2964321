#include "onnxscope/kernels/simd/gemm_block.h"

#include <array>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/gemm_block.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/halves-inl.h"
#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kRowsAhead = 6;

// Of the panel that starts at a column.
HWY_INLINE int64_t width_at(int64_t column, int64_t columns) {
  return std::min(kPanelWidth, round_up(columns - column, kLanes));
}

// The operands of one tile, from its own corner, and all kVectors wide.
struct Tile {
  const float* a;
  const float* panel;
  int64_t width;  // of the panel
  float* c;
  const float* residual;
  int64_t c_stride;
  const float* column_scale;
  const float* column_bias;
  const char* prefetch;
};

// What the tiles of a few rows have in common.
struct Sliver {
  int64_t depth, a_stride, prefetch_step;
  Bounds bounds;
  float scales[kTileRows], biases[kTileRows];
};

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Sliver& sliver, const Tile& tile) {
#define ONNXSCOPE_EACH_SUM \
  ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) ONNXSCOPE_UNROLL for (int v = 0; v < kVectors; ++v)
  Floats sums[kRows][kVectors];
  ONNXSCOPE_EACH_SUM sums[r][v] = splat(0);
  float* c = tile.c;
  const float* residual = tile.residual;
  const int64_t stride = tile.c_stride;
  const float* a[kRows];
  ONNXSCOPE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    a[r] = tile.a + r * sliver.a_stride;
    asm("" : "+r"(a[r]));  // or the compiler derives each row's address from the one before, at every step
    __builtin_prefetch(c + r * stride + kVectors * kLanes - 1);
  }
  for (int r = 0; residual && residual != c && r < kRows; ++r)
    __builtin_prefetch(residual + r * stride + kVectors * kLanes - 1);

  const float* panel = tile.panel;
  const int64_t width = tile.width;
  const char* prefetch = tile.prefetch;
#pragma GCC unroll 2
  for (int64_t k = 0; k < sliver.depth; ++k, panel += width, prefetch += sliver.prefetch_step) {
    __builtin_prefetch(prefetch, 0, 2);
    ONNXSCOPE_EACH_SUM {
      sums[r][v] = hn::MulAdd(splat(read_unaligned(a[r] + k)), load(panel + v * kLanes), sums[r][v]);
    }
  }

  if (tile.column_scale) ONNXSCOPE_EACH_SUM sums[r][v] *= load(tile.column_scale + v * kLanes);
  ONNXSCOPE_EACH_SUM sums[r][v] = polynomial(sums[r][v], sliver.scales[r], sliver.biases[r]);
  if (tile.column_bias) ONNXSCOPE_EACH_SUM sums[r][v] += load(tile.column_bias + v * kLanes);
  if (residual) ONNXSCOPE_EACH_SUM sums[r][v] += load(residual + r * stride + v * kLanes);
  const auto [low, high] = sliver.bounds;
  if (low != -kInfinity) ONNXSCOPE_EACH_SUM sums[r][v] = at_least(sums[r][v], splat(low));
  if (high != kInfinity) ONNXSCOPE_EACH_SUM sums[r][v] = at_most(sums[r][v], splat(high));
  ONNXSCOPE_EACH_SUM store(sums[r][v], c + r * stride + v * kLanes);
#undef ONNXSCOPE_EACH_SUM
}

using TileFunction = void (*)(const Sliver&, const Tile&);

template <int... kIndex>
constexpr std::array<TileFunction, sizeof...(kIndex)> all_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return {multiply_tile<kIndex % kTileRows + 1, kIndex / kTileRows + 1>...};
}

TileFunction tile_of(int64_t rows, int64_t vectors) {
  static constexpr auto kTiles = all_tiles(std::make_integer_sequence<int, kTileRows * kPanelVectors>());
  return kTiles[(vectors - 1) * kTileRows + rows - 1];
}

// A tile that ends inside a vector is computed in a copy.
void multiply_edge(const Sliver& sliver, const Tile& tile, int64_t rows, int64_t columns) {
  float copies[kTileRows + 2][kPanelWidth];
  const auto widen = [&](const float* row, int64_t place) ONNXSCOPE_LAMBDA {
    for (int64_t i = 0; row && i < columns; i += kLanes)
      store(load(row + i, std::min(kLanes, columns - i)), copies[place] + i);
    return row ? copies[place] : nullptr;
  };
  for (int64_t r = 0; r < rows; ++r) widen(advance(tile.residual, r * tile.c_stride), r);
  const TileFunction multiply = tile_of(rows, ceil_div(columns, kLanes));
  multiply(sliver, {tile.a, tile.panel, tile.width, copies[0], tile.residual ? copies[0] : nullptr, kPanelWidth,
                    widen(tile.column_scale, kTileRows), widen(tile.column_bias, kTileRows + 1), tile.prefetch});
  for (int64_t r = 0; r < rows; ++r) std::memcpy(tile.c + r * tile.c_stride, copies[r], columns * sizeof(float));
}

// A tile's worth of lanes would be wasted on the last few columns, so their lanes run along the depth instead.
void multiply_column(const Sliver& sliver, const Tile& tile, const float* column, int64_t rows) {
  Floats sums[kTileRows];
  const float* a[kTileRows];
  ONNXSCOPE_UNROLL
  for (int r = 0; r < kTileRows; ++r) sums[r] = splat(0), a[r] = tile.a + (r < rows ? r : 0) * sliver.a_stride;
  for_vectors(sliver.depth, [&](int64_t k, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats factors = load(column + k, count);
    ONNXSCOPE_UNROLL
    for (int r = 0; r < kTileRows; ++r) sums[r] = hn::MulAdd(load(a[r] + k, count), factors, sums[r]);
  });
  const float scale = tile.column_scale ? *tile.column_scale : 1, bias = tile.column_bias ? *tile.column_bias : 0;
  ONNXSCOPE_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    if (r >= rows) break;
    const float sum = sum_lanes(sums[r]) * scale * sliver.scales[r] + sliver.biases[r] + bias +
                      (tile.residual ? tile.residual[r * tile.c_stride] : 0);
    tile.c[r * tile.c_stride] = std::min(std::max(sum, sliver.bounds.low), sliver.bounds.high);
  }
}

// The columns that multiply_column takes, gathered from their panel.
class SpareColumns {
 public:
  explicit SpareColumns(const Block& block) : count_(block.columns % kLanes) {
    if (count_ > kLanes / 2 || block.depth < 24 * count_ || block.depth > kBlockDepth) count_ = 0;
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t column = block.columns - count_ + i, in_panel = column % kPanelWidth;
      const int64_t width = width_at(column - in_panel, block.columns);
      const float* from = block.panels + (column - in_panel) * block.depth + in_panel;
      for (int64_t k = 0; k < block.depth; ++k) columns_[i][k] = from[k * width];
    }
  }

  int64_t count() const { return count_; }
  const float* operator[](int64_t i) const { return columns_[i]; }

 private:
  int64_t count_;
  alignas(64) float columns_[(kLanes + 1) / 2][kBlockDepth];
};

template <class Element, Floats (*kLoad)(const Element*, int64_t)>
HWY_INLINE void pack_rows(const Element* data, int64_t stride, Window window, float* panels) {
  constexpr int64_t kLine = 64 / sizeof(Element);
  const int64_t whole = window.columns / kPanelWidth * kPanelWidth, last_width = width_at(whole, window.columns);
  for (int64_t k = 0; k < window.rows; ++k) {
    const Element* from = data + (window.row + k) * stride + window.column;
    // The rows are too short for the processor to notice the pattern.
    const Element* ahead = from + std::min(kRowsAhead, window.rows - 1 - k) * stride;
    for (int64_t j = 0; j < window.columns + kLine - 1; j += kLine) __builtin_prefetch(ahead + j);
    for (int64_t j = 0; j < whole; j += kPanelWidth) {
      float* to = panels + j * window.rows + k * kPanelWidth;
      ONNXSCOPE_UNROLL for (int64_t i = 0; i < kPanelWidth; i += kLanes) store(kLoad(from + j + i, kLanes), to + i);
    }
    float* to = panels + whole * window.rows + k * last_width;
    for_vectors(window.columns - whole,
                [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { store(kLoad(from + whole + i, count), to + i); });
  }
}

// Several rows of the stored matrix are read side by side, as one stream cannot keep the memory busy.
template <class Element, Floats (*kLoad)(const Element*, int64_t), class Stored>
HWY_INLINE void multiply_stored(const float* x, Stored matrix, int64_t rows, int64_t columns, float* y) {
  constexpr int kStreams = 8;
  const int64_t stored_rows = matrix.transposed ? columns : rows;
  if (!matrix.transposed) std::fill_n(y, columns, 0.F);
  for (int64_t first = 0; first < stored_rows; first += kStreams) {
    const int64_t used = std::min<int64_t>(kStreams, stored_rows - first);
    const Element* streams[kStreams];
    Floats values[kStreams];
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      streams[s] = matrix.data + (first + (s < used ? s : 0)) * matrix.stride;
      values[s] = splat(matrix.transposed || s >= used ? 0 : read_unaligned(x + first + s));
    }
    if (matrix.transposed) {
      for_vectors(rows, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        const Floats factors = load(x + i, count);
        ONNXSCOPE_UNROLL
        for (int s = 0; s < kStreams; ++s) values[s] = hn::MulAdd(factors, kLoad(streams[s] + i, count), values[s]);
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
          if (s < used) sum = hn::MulAdd(values[s], kLoad(streams[s] + i, count), sum);
        }
        store(sum, y + i, count);
      });
    }
  }
}

}  // namespace

int64_t lanes() { return kLanes; }
int64_t panel_width() { return kPanelWidth; }

void pack_floats(Matrix matrix, Window window, float* panels) {
  if (!matrix.transposed) return pack_rows<float, load>(matrix.data, matrix.stride, window, panels);
  for (int64_t j = 0; j < window.columns; j += kPanelWidth) {
    const int64_t width = width_at(j, window.columns), columns = std::min(width, window.columns - j);
    float* panel = panels + j * window.rows;
    for (int64_t k = 0; columns < width && k < window.rows; ++k) store(splat(0), panel + (k + 1) * width - kLanes);
    transpose(matrix.data + (window.column + j) * matrix.stride + window.row, matrix.stride, columns, window.rows,
              panel, width);
  }
}

// A transposed matrix is widened a panel at a time, and turned from the nearest cache.
void pack_halves(HalfMatrix matrix, Window window, float* panels) {
  if (!matrix.transposed) {
    return matrix.is_bfloat16 ? pack_rows<uint16_t, load_bfloat16>(matrix.data, matrix.stride, window, panels)
                              : pack_rows<uint16_t, load_float16>(matrix.data, matrix.stride, window, panels);
  }
  thread_local Scratch scratch;
  auto* lines = scratch.get<float>(kPanelWidth * window.rows);
  for (int64_t j = 0; j < window.columns; j += kPanelWidth) {
    const int64_t columns = std::min(kPanelWidth, window.columns - j);
    for (int64_t i = 0; i < columns; ++i) {
      const uint16_t* from = matrix.data + (window.column + j + i) * matrix.stride + window.row;
      for (int64_t k = 0; k < window.rows; k += 32) __builtin_prefetch(from + kRowsAhead * matrix.stride + k);
      (matrix.is_bfloat16 ? simd::bfloat16_to_float : simd::float16_to_float)(from, lines + i * window.rows,
                                                                              window.rows);
    }
    pack_floats({lines, window.rows, true}, {0, window.rows, 0, columns}, panels + j * window.rows);
  }
}

void pack_patches(const Patches& patches, Window window, float* panels) {
  const int64_t* row_offsets = patches.row_offsets + window.row;
  for (int64_t j = 0; j < window.columns; j += kPanelWidth, panels += window.rows * kPanelWidth) {
    // Whole vectors are copied in rising order, so that each overwrites what the one before it overran.
    const float* sources[kPanelWidth];
    int64_t places[kPanelWidth];
    int64_t copies = 0;
    const int64_t width = width_at(j, window.columns), columns = std::min(width, window.columns - j);
    for (int64_t place = 0; place < columns; ++copies) {
      const int64_t column = window.column + j + place, in_line = column % patches.line_length;
      sources[copies] = patches.data + patches.line_offsets[column / patches.line_length] + in_line;
      places[copies] = place;
      place += std::min(kLanes, patches.line_length - in_line);
    }
    for (int64_t k = 0; k < window.rows; ++k) {
      float* row = panels + k * width;
      for (int64_t i = 0; i < copies; ++i) store(load(sources[i] + row_offsets[k]), row + places[i]);
      if (columns < width) store(splat(0), row + columns);
    }
  }
}

void multiply_block(const Block& block) {
  const Epilogue& epilogue = block.epilogue;
  const SpareColumns spare(block);
  const int64_t tiled = block.columns - spare.count();
  int64_t slivers = ceil_div(block.rows, kTileRows);
  // The last few slivers fetch the upcoming panels, a little with each step.
  const int64_t prefetching = block.upcoming ? std::min<int64_t>(slivers, 4) : 0;
  Sliver sliver{block.depth, block.a_stride, 0, bounds_of(epilogue.activation)};
  const auto* prefetch = reinterpret_cast<const char*>(block.upcoming);

  for (int64_t row = 0, rows = 0; row < block.rows; row += rows, --slivers) {
    rows = ceil_div(block.rows - row, slivers);
    sliver.prefetch_step =
        slivers <= prefetching ? ceil_div(width_at(0, block.columns) * sizeof(float), prefetching) : 0;
    for (int64_t r = 0; r < rows; ++r) {
      sliver.scales[r] = epilogue.scale * (epilogue.row_scale ? epilogue.row_scale[row + r] : 1);
      sliver.biases[r] = epilogue.row_bias ? epilogue.row_bias[row + r] : 0;
    }
    const auto tile_at = [&](int64_t column) {
      const int64_t place = row * block.c_stride + column;
      return Tile{block.a + row * block.a_stride,
                  block.panels + column * block.depth,
                  width_at(column, block.columns),
                  block.c + place,
                  advance(epilogue.residual, place),
                  block.c_stride,
                  advance(epilogue.column_scale, column),
                  advance(epilogue.column_bias, column),
                  sliver.prefetch_step > 0 ? prefetch : reinterpret_cast<const char*>(&sliver)};
    };
    for (int64_t column = 0; column < tiled; column += kPanelWidth, prefetch += sliver.prefetch_step * block.depth) {
      const int64_t columns = std::min(kPanelWidth, tiled - column);
      if (columns % kLanes == 0) {
        tile_of(rows, columns / kLanes)(sliver, tile_at(column));
      } else {
        multiply_edge(sliver, tile_at(column), rows, columns);
      }
    }
    for (int64_t i = 0; i < spare.count(); ++i) multiply_column(sliver, tile_at(tiled + i), spare[i], rows);
    for (int64_t r = 0; r < rows && !is_clamp(epilogue.activation); ++r) {
      float* results = block.c + (row + r) * block.c_stride;
      simd::unary(epilogue.activation, results, results, block.columns);
    }
  }
}

void multiply_by_floats(const float* x, Matrix matrix, int64_t rows, int64_t columns, float* y) {
  multiply_stored<float, load>(x, matrix, rows, columns, y);
}

void multiply_by_halves(const float* x, HalfMatrix matrix, int64_t rows, int64_t columns, float* y) {
  matrix.is_bfloat16 ? multiply_stored<uint16_t, load_bfloat16>(x, matrix, rows, columns, y)
                     : multiply_stored<uint16_t, load_float16>(x, matrix, rows, columns, y);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(lanes);
HWY_EXPORT(panel_width);
HWY_EXPORT(pack_floats);
HWY_EXPORT(pack_halves);
HWY_EXPORT(pack_patches);
HWY_EXPORT(multiply_block);
HWY_EXPORT(multiply_by_floats);
HWY_EXPORT(multiply_by_halves);

int64_t lanes() { return HWY_DYNAMIC_DISPATCH(lanes)(); }
int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }

void pack_matrix(Matrix matrix, Window window, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_floats)(matrix, window, panels);
}

void pack_matrix(HalfMatrix matrix, Window window, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_halves)(matrix, window, panels);
}

void pack_patches(const Patches& patches, Window window, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_patches)(patches, window, panels);
}

void multiply_block(const Block& block) { HWY_DYNAMIC_DISPATCH(multiply_block)(block); }

void multiply_vector(const float* x, Matrix matrix, int64_t rows, int64_t columns, float* y) {
  HWY_DYNAMIC_DISPATCH(multiply_by_floats)(x, matrix, rows, columns, y);
}

void multiply_vector(const float* x, HalfMatrix matrix, int64_t rows, int64_t columns, float* y) {
  HWY_DYNAMIC_DISPATCH(multiply_by_halves)(x, matrix, rows, columns, y);
}

}  // namespace onnxscope::simd
#endif
