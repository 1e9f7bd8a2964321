#include "onnxscope/ops/layout.h"

#include <algorithm>
#include <numeric>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

Shape permutation_of(const OpContext& context) {
  return checked_permutation(context.attributes().integers("perm"), std::ssize(context.shape(0)));
}

void transpose_shape(OpContext& context) {
  const size_t rank = context.attributes().integers("perm").size();
  if (rank > 0 && !context.has_shape(0)) context.set_shape(0, Dims(rank, Dim::unknown()));
  Dims shape;
  for (const int64_t axis : permutation_of(context)) shape.push_back(context.shape(0)[axis]);
  context.set_shape(0, std::move(shape));
}

void transpose_values(OpContext& context) {
  if (!context.input(0).symbolic) return;
  const Shape permutation = permutation_of(context);
  set_elements(context, 0, [&](const Shape& position) {
    Shape source(position.size());
    for (size_t axis = 0; axis < position.size(); ++axis) source[permutation[axis]] = position[axis];
    return element_at(context.input(0), source);
  });
}

void concat_shape(OpContext& context) {
  int first_known = 0;
  while (first_known + 1 < context.input_count() && !context.has_shape(first_known)) ++first_known;
  context.set_type(0, context.type(first_known));
  Dims shape = context.shape(first_known);
  const int64_t axis = normalize_axis(concat_axis(context.attributes()), std::ssize(shape));
  for (int i = 0; i < context.input_count(); ++i) {
    if (!context.has_shape(i)) {
      shape[axis] = Dim::unknown();
    } else if (i != first_known) {
      append_along(shape, context.shape(i), axis);
    }
  }
  context.set_shape(0, std::move(shape));
}

void concat_values(OpContext& context) {
  if (!any_input_has_contents(context)) return;
  const int64_t axis = normalize_axis(concat_axis(context.attributes()), std::ssize(context.output_shape(0)));
  set_elements(context, 0, [&](Shape position) {
    for (int i = 0; i < context.input_count(); ++i) {
      const int64_t extent = fixed(context.shape(i)[axis], "the size of a part");
      if (position[axis] < extent) return element_at(context.input(i), position);
      position[axis] -= extent;
    }
    return Ratio{};
  });
}

int64_t split_axis(const OpContext& context) {
  return normalize_axis(context.attributes().integer("axis", 0), std::ssize(context.shape(0)));
}

Dims even_split(const OpContext& context, const Dim& extent) {
  const int count = context.output_count();
  if (context.attributes().has("num_outputs")) {
    agree(context.attributes().integer("num_outputs"), count, "num_outputs and the number of outputs");
    Dims sizes(count, ceil_div(extent, count));
    sizes.back() = extent - sizes.front() * (count - 1);
    return sizes;
  }
  require(!extent.is_constant() || floor_mod(extent, count) == 0, "a size of {} has no {} equal parts", extent, count);
  return Dims(count, floor_div(extent, count));
}

void split_shape(OpContext& context) {
  Dims shape = context.shape(0);
  const int64_t axis = split_axis(context);
  const Dim extent = shape[axis];
  Dims sizes = context.values("split", 1).value_or(Dims{});
  if (sizes.empty()) {
    sizes = even_split(context, extent);
  } else {
    agree(std::ssize(sizes), context.output_count(), "the numbers of sizes and of outputs");
    check_split_sizes(sizes, extent);
  }
  for (int i = 0; i < context.output_count(); ++i) {
    shape[axis] = sizes[i].is_unknown() ? context.data_dependent(fmt::format("part{}", i), extent) : sizes[i];
    context.set_shape(i, shape);
  }
}

void split_values(OpContext& context) {
  if (!context.input(0).symbolic) return;
  const int64_t axis = split_axis(context);
  Dim offset;
  for (int i = 0; i < context.output_count() && offset.is_constant(); ++i) {
    set_elements(context, i, [&](Shape position) {
      position[axis] += *offset.constant();
      return element_at(context.input(0), position);
    });
    offset += context.output_shape(i)[axis];
  }
}

void expand_shape(OpContext& context) {
  const Dims target = context.values(1);
  for (const Dim& size : target) require(size.constant().value_or(0) >= 0, "a size of {} is negative", size);
  context.set_shape(0, broadcast(context.shape(0), target));
}

void expand_values(OpContext& context) {
  if (!has_contents(context.input(0))) return;
  set_elements(context, 0, [&](const Shape& position) { return broadcast_element_at(context.input(0), position); });
}

// The first opset repeats along one axis, which is its third input.
Dims tile_repeats(const OpContext& context, int64_t rank) {
  if (!context.has_input(2)) return context.values(1);
  const std::optional<int64_t> axis = context.scalar(2).constant();
  Dims repeats(rank, axis ? 1 : Dim::unknown());
  if (axis) repeats[normalize_axis(*axis, rank)] = context.scalar(1);
  return repeats;
}

void tile_shape(OpContext& context) {
  Dims shape = context.shape(0);
  context.set_shape(0, Dims(shape.size(), Dim::unknown()));
  const Dims repeats = tile_repeats(context, std::ssize(shape));
  agree(std::ssize(repeats), std::ssize(shape), "the number of repeats and the rank");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    require(!surely_less(repeats[axis], 0), "an axis cannot be repeated {} times", repeats[axis]);
    shape[axis] *= repeats[axis];
  }
  context.set_shape(0, std::move(shape));
}

void tile_values(OpContext& context) {
  if (!context.input(0).symbolic) return;
  set_elements(context, 0, [&](Shape position) {
    for (size_t axis = 0; axis < position.size(); ++axis) position[axis] %= *context.shape(0)[axis].constant();
    return element_at(context.input(0), position);
  });
}

Dim blocks_in(const Dim& size, const Dim& block) {
  require(!size.is_constant() || floor_mod(size, block) == 0, "a size of {} is no multiple of {}", size, block);
  return floor_div(size, block);
}

void depth_to_space_shape(OpContext& context) {
  const Dims& x = context.shape(0, 4);
  const Dim block = BlockLayout(context.attributes()).block;
  context.set_shape(0, {x[0], blocks_in(x[1], block * block), x[2] * block, x[3] * block});
}

void space_to_depth_shape(OpContext& context) {
  const Dims& x = context.shape(0, 4);
  const Dim block = BlockLayout(context.attributes()).block;
  context.set_shape(0, {x[0], x[1] * block * block, blocks_in(x[2], block), blocks_in(x[3], block)});
}

void trilu_shape(OpContext& context) { context.set_shape(0, context.shape_of_rank_at_least(0, 2)); }

void reverse_sequence_shape(OpContext& context) {
  const Dims& shape = context.shape_of_rank_at_least(0, 2);
  context.set_shape(0, shape);
  const int64_t batch_axis = context.attributes().integer("batch_axis", 1);
  const int64_t time_axis = context.attributes().integer("time_axis", 0);
  require((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
          "batch_axis and time_axis must be 0 and 1, in either order");
  if (context.has_shape(1))
    agree(context.shape(1, 1)[0], shape[batch_axis], "the number of lengths and the batch size");
}

}  // namespace

Shape checked_permutation(const Shape& perm, int64_t rank) {
  if (perm.empty()) {
    Shape reversed(rank);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return reversed;
  }
  if (std::ssize(perm) != rank) fail("perm is {}, but the rank is {}", text_of(perm), rank);
  return normalize_axes(perm, rank);
}

void append_along(Dims& whole, const Dims& part, int64_t axis) {
  bool fits = whole.size() == part.size();
  for (size_t i = 0; fits && i < whole.size(); ++i) fits = i == axis || !surely_differ(whole[i], part[i]);
  if (!fits) fail("the shapes {} and {} cannot be joined along axis {}", text_of(whole), text_of(part), axis);
  for (size_t i = 0; i < whole.size(); ++i)
    whole[i] = i == axis ? whole[i] + part[i] : agree(whole[i], part[i], "sizes");
}

void check_split_sizes(std::span<const Dim> sizes, const Dim& extent) {
  const bool negative = std::ranges::any_of(sizes, [](const Dim& size) { return surely_less(size, 0); });
  if (negative || surely_differ(std::accumulate(sizes.begin(), sizes.end(), Dim()), extent)) {
    fail("a size of {} cannot be split into {}", extent, text_of(sizes));
  }
}

BlockLayout::BlockLayout(const Attributes& attributes)
    : block(attributes.integer("blocksize")), depth_first(attributes.choice("mode", {"DCR", "CRD"}) == 0) {
  require(block > 0, "blocksize must be positive, not {}", block);
}

void add_layout_operators(OperatorTable& table) {
  const Arity many(1, Arity::kAny);
  table.add({kOnnx, "Transpose", 1, 1, 1, transpose_shape, moves_data, 0, transpose_values});
  table.add({kOnnx, "Concat", 1, many, 1, concat_shape, moves_data, 0, concat_values});
  table.add({kOnnx, "Split", 1, {1, 2}, many, split_shape, moves_data, inputs_at(1), split_values});
  table.add({kOnnx, "Expand", 8, 2, 1, expand_shape, moves_data, inputs_at(1), expand_values});
  table.add({kOnnx, "Tile", 1, {2, 3}, 1, tile_shape, moves_data, inputs_at(1, 2), tile_values});
  table.add({kOnnx, "DepthToSpace", 1, 1, 1, depth_to_space_shape, moves_data});
  table.add({kOnnx, "SpaceToDepth", 1, 1, 1, space_to_depth_shape, moves_data});
  table.add({kOnnx, "Trilu", 14, {1, 2}, 1, trilu_shape, moves_data, inputs_at(1)});
  table.add({kMicrosoft, "Trilu", 1, {1, 2}, 1, trilu_shape, moves_data, inputs_at(1)});
  table.add({kOnnx, "ReverseSequence", 10, 2, 1, reverse_sequence_shape, moves_data, inputs_at(1)});
}

}  // namespace onnxscope
