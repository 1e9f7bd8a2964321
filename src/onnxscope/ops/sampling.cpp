#include "onnxscope/ops/sampling.h"

#include <algorithm>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

// Operators that read an image at computed places, and those that choose the places.
namespace onnxscope {
namespace {

void grid_sample_shape(OpContext& context) {
  Dims shape = context.shape_of_rank_at_least(0, 3);
  const Dims& grid = context.shape(1, std::ssize(shape));
  shape[0] = agree(shape[0], grid[0], "the batches of image and grid");
  agree(grid.back(), std::ssize(shape) - 2, "the grid's coordinates and the image's axes");
  std::copy(grid.begin() + 1, grid.end() - 1, shape.begin() + 2);
  context.set_shape(0, std::move(shape));
}

Cost grid_sample_cost(const OpContext& context) {
  const Dims& output = context.output_shape(0);
  const Dim neighbours = product(Dims(output.size() - 2, GridSampleAttributes(context.attributes()).taps));
  return {.other_flops = neighbours == 1 ? 0 : product(output) * (2 * neighbours - 1)};
}

void affine_grid_shape(OpContext& context) {
  Dims shape = context.values(1);
  const int64_t axes = std::ssize(shape) - 2;
  require(axes == 2 || axes == 3, "its size must have 4 or 5 elements, but has {}", shape.size());
  require_shape(context, 0, {shape[0], axes, axes + 1});
  shape.erase(shape.begin() + 1);
  shape.emplace_back(axes);
  context.set_shape(0, std::move(shape));
}

Cost affine_grid_cost(const OpContext& context) {
  return {.other_flops = context.output_elements(0) * 2 * context.output_shape(0).back()};
}

void col2im_shape(OpContext& context) {
  const Dims& x = context.shape(0, 3);
  const Dims image = context.values(1);
  const Dims block = context.values(2);
  require(!image.empty() && image.size() == block.size(), "the image has {} axes, and the block {}", image.size(),
          block.size());
  const Col2ImAttributes attributes = Col2ImAttributes(context.attributes()).filled(image.size());
  Dims shape{x[0], divide_evenly(x[1], product(block), "elements of a block")};
  Dim blocks = 1;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const Dim along = attributes.blocks(axis, image[axis], block[axis]);
    require(!surely_less(block[axis], 1) && !surely_less(along, 1), "a block of {} does not fit an image of {}",
            block[axis], image[axis]);
    blocks *= along;
    shape.push_back(image[axis]);
  }
  context.set_shape(0, std::move(shape));
  agree(blocks, x[2], "the blocks that fit the image and those given");
}

void set_region_shape(OpContext& context, const Dims& pooled) {
  require(pooled.size() == 2, "the pooled shape must have 2 sizes, but has {}", pooled.size());
  const Dims& regions = context.shape(1, 2);
  context.set_shape(0, {regions[0], context.shape(0, 4)[1], pooled[0], pooled[1]});
  require_shape(context, 1, {regions[0], 4});
  require_elements(context, 2, regions[0]);
}

void roi_align_shape(OpContext& context) {
  const Attributes& attributes = context.attributes();
  set_region_shape(
      context, {positive_attribute(attributes, "output_height", 1), positive_attribute(attributes, "output_width", 1)});
}

// Where the regions' sizes decide the number of samples, one is counted: the least that there can be.
Cost roi_align_cost(const OpContext& context) {
  const Dim samples = std::max<int64_t>(context.attributes().integer("sampling_ratio", 0), 1);
  Cost cost = moves_selection(context);
  cost.other_flops = context.output_elements(0) * samples * samples * 8;
  return cost;
}

void crop_and_resize_shape(OpContext& context) { set_region_shape(context, context.values(3)); }

void suppression_shape(OpContext& context) {
  context.set_type(0, DataType::kInt64);
  context.set_shape(0, {Dim::unknown(), 3});
  const Dims& scores = context.shape(1, 3);
  require_shape(context, 0, {scores[0], scores[2], 4});
  const Dim asked = context.has_input(2) && context.elements(2) != 0 ? context.scalar(2) : 0;
  const Dim most = asked.is_unknown() ? scores[2] : min(scores[2], max(asked, 0));
  context.set_shape(0, {context.data_dependent("selected", scores[0] * scores[1] * most), 3});
}

// How many overlaps are measured depends on the data; each score is compared at least once.
Cost suppression_cost(const OpContext& context) { return {.other_flops = context.elements(1)}; }

void fill_list(std::vector<int64_t>& values, std::string_view name, size_t size, int64_t least) {
  if (values.empty()) values.assign(size, least);
  require(values.size() == size && std::ranges::min(values) >= least, "{} must be {} numbers of at least {}", name,
          size, least);
}

}  // namespace

GridSampleAttributes::GridSampleAttributes(const Attributes& attributes)
    : padding(static_cast<Padding>(attributes.choice("padding_mode", {"zeros", "border", "reflection"}))),
      align_corners(attributes.flag("align_corners")) {
  constexpr int kTaps[] = {2, 2, 1, 4, 4};
  taps = kTaps[attributes.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
}

Col2ImAttributes::Col2ImAttributes(const Attributes& attributes)
    : strides(attributes.integers("strides")),
      dilations(attributes.integers("dilations")),
      pads(attributes.integers("pads")) {}

Col2ImAttributes Col2ImAttributes::filled(size_t axes) const {
  Col2ImAttributes result = *this;
  fill_list(result.strides, "strides", axes, 1);
  fill_list(result.dilations, "dilations", axes, 1);
  fill_list(result.pads, "pads", 2 * axes, 0);
  return result;
}

Dim Col2ImAttributes::blocks(size_t axis, const Dim& image, const Dim& block) const {
  const Dim padded = image + pads[axis] + pads[axis + strides.size()];
  return floor_div(padded - (block - 1) * dilations[axis] - 1, strides[axis]) + 1;
}

void add_sampling_operators(OperatorTable& table) {
  table.add({kOnnx, "GridSample", 16, 2, 1, grid_sample_shape, grid_sample_cost});
  table.add({kMicrosoft, "GridSample", 1, 2, 1, grid_sample_shape, grid_sample_cost});
  table.add({kOnnx, "AffineGrid", 20, 2, 1, affine_grid_shape, affine_grid_cost, inputs_at(1)});
  table.add({kOnnx, "Col2Im", 18, 3, 1, col2im_shape, flops_per_input(1), inputs_at(1, 2)});
  table.add({kOnnx, "RoiAlign", 10, 3, 1, roi_align_shape, roi_align_cost, inputs_at(2)});
  table.add({kMicrosoft, "CropAndResize", 1, 4, 1, crop_and_resize_shape, roi_align_cost, inputs_at(2, 3)});
  table.add({kOnnx, "NonMaxSuppression", 10, {2, 5}, 1, suppression_shape, suppression_cost, inputs_at(2, 3, 4)});
}

}  // namespace onnxscope
