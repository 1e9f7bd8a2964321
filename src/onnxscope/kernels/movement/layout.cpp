#include "onnxscope/kernels/movement/layout.h"

#include <algorithm>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/reshape.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

Kernel make_view(KernelSetup& setup) {
  setup.attributes().ignore({"shape", "allowzero", "axis", "axes"});
  return [](KernelCall& call) { pass_on(call.input_datum(0), call); };
}

Kernel make_shape(KernelSetup& setup) {
  return [window = ShapeWindow(setup.attributes())](KernelCall& call) {
    const Tensor& x = call.input(0);
    std::copy_n(x.shape().begin() + window.first(x.rank()), window.count(x.rank()),
                call.output(0).mutable_data<int64_t>());
  };
}

Kernel make_size(KernelSetup& /*setup*/) {
  return [](KernelCall& call) { *call.output(0).mutable_data<int64_t>() = call.input(0).size(); };
}

Kernel make_transpose(KernelSetup& setup) {
  return [perm = setup.attributes().integers("perm")](KernelCall& call) {
    transpose_into(call.input(0), checked_permutation(perm, call.input(0).rank()), call.output(0));
  };
}

Kernel make_concat(KernelSetup& setup) {
  require_same_types(setup);
  return [axis = concat_axis(setup.attributes())](KernelCall& call) {
    Tensor& y = call.output(0);
    const AxisSplit split(y.shape(), normalize_axis(axis, y.rank()));
    int64_t offset = 0;
    for (int i = 0; i < call.input_count(); ++i) offset += insert_part(call.input(i), split, offset, y);
  };
}

Kernel make_split(KernelSetup& setup) {
  setup.attributes().ignore({"split", "num_outputs"});
  for (size_t i = 0; i < setup.node().outputs.size(); ++i) {
    if (!setup.node().has_output(i)) unsupported("no kernel leaves out a part of a Split");
  }
  return [axis = setup.attributes().integer("axis", 0)](KernelCall& call) {
    const Tensor& x = call.input(0);
    const AxisSplit split(x.shape(), normalize_axis(axis, x.rank()));
    int64_t offset = 0;
    for (int i = 0; i < call.output_count(); ++i) offset += extract_part(x, split, offset, call.output(i));
  };
}

Kernel make_expand(KernelSetup& /*setup*/) {
  return [](KernelCall& call) { broadcast_into(call.input(0), call.output(0)); };
}

Kernel make_tile(KernelSetup& /*setup*/) {
  return [](KernelCall& call) {
    const Tensor& x = call.input(0);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    StridedLoop loop;
    for (int64_t axis = x.rank() - 1, stride = 1; axis >= 0; stride *= x.dim(axis--)) {
      loop.add_outer_axis(x.dim(axis), {loop.size(), stride});
      loop.add_outer_axis(y.dim(axis) / x.dim(axis), {loop.size(), 0});
    }
    Copier(x, y)(loop);
  };
}

// The same walk serves both directions. Its axes are those of the spatial tensor: [N, C, H, block, W, block].
Kernel make_block_shuffle(const KernelSetup& setup, bool to_space) {
  return [to_space, layout = BlockLayout(setup.attributes())](KernelCall& call) {
    const Tensor& deep = to_space ? call.input(0) : call.output(0);
    if (deep.size() == 0) return;
    const int64_t block = layout.block;
    const int64_t channels = deep.dim(1) / (block * block);
    const int64_t plane = deep.dim(2) * deep.dim(3);
    const int64_t column = layout.depth_first ? channels * plane : plane;
    const int64_t row = deep.dim(3) * block;
    StridedLoop loop;
    const auto add = [&](int64_t extent, int64_t spatial, int64_t depth) {
      loop.add_outer_axis(extent, {to_space ? spatial : depth, to_space ? depth : spatial});
    };
    add(deep.dim(3), block, 1);
    add(block, 1, column);
    add(block, row, column * block);
    add(deep.dim(2), row * block, deep.dim(3));
    add(channels, loop.size(), layout.depth_first ? plane : plane * block * block);
    add(deep.dim(0), loop.size(), loop.size());
    Copier(call.input(0), call.output(0))(loop);
  };
}

Kernel make_trilu(KernelSetup& setup) {
  return [upper = setup.attributes().flag("upper", true)](KernelCall& call) {
    const Tensor& x = call.input(0);
    if (x.size() == 0) return;
    const int64_t height = x.dim(-2);
    const int64_t width = x.dim(-1);
    const int64_t k = std::clamp(call.has_input(1) ? call.input(1).int_at(0) : 0, -height, width);
    fill_zero(call.output(0));
    const Copier copy(x, call.output(0));
    parallel_for("trilu", x.size() / width, copy.grain(width), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t edge = std::clamp<int64_t>(row % height + k + (upper ? 0 : 1), 0, width);
        const int64_t first = row * width + (upper ? edge : 0);
        copy(first, first, upper ? width - edge : edge);
      }
    });
  };
}

Kernel make_reverse_sequence(KernelSetup& setup) {
  setup.attributes().ignore({"time_axis"});
  return [batch_axis = setup.attributes().integer("batch_axis", 1)](KernelCall& call) {
    const Tensor& x = call.input(0);
    if (x.size() == 0) return;
    const int64_t time_axis = 1 - batch_axis;
    const Shape strides = dense_strides(x.shape());
    const Copier copy(x, call.output(0));
    for (int64_t batch = 0; batch < x.dim(batch_axis); ++batch) {
      const int64_t length = call.input(1).int_at(batch);
      require(length >= 0 && length <= x.dim(time_axis), "a length of {} does not fit {} steps", length,
              x.dim(time_axis));
      const auto at = [&](int64_t time) { return batch * strides[batch_axis] + time * strides[time_axis]; };
      for (int64_t time = 0; time < x.dim(time_axis); ++time) {
        copy(at(time), at(time < length ? length - 1 - time : time), strides[1]);
      }
    }
  };
}

// Operand `whole_operand` of the loop walks the whole, and the other one the part.
StridedLoop part_loop(const Tensor& part, const AxisSplit& split, int whole_operand) {
  const int64_t piece = part.size() / split.outer;
  StridedLoop::Offsets strides{piece, piece};
  strides[whole_operand] = split.extent * split.inner;
  StridedLoop loop;
  loop.add_outer_axis(piece, {1, 1});
  loop.add_outer_axis(split.outer, strides);
  return loop;
}

}  // namespace

int64_t insert_part(const Tensor& part, const AxisSplit& split, int64_t offset, Tensor& whole) {
  if (part.size() == 0) return 0;
  Copier(part, whole)(part_loop(part, split, 0), offset * split.inner, 0);
  return part.size() / (split.outer * split.inner);
}

int64_t extract_part(const Tensor& whole, const AxisSplit& split, int64_t offset, Tensor& part) {
  if (part.size() == 0) return 0;
  Copier(whole, part)(part_loop(part, split, 1), 0, offset * split.inner);
  return part.size() / (split.outer * split.inner);
}

void pass_on(const Datum& datum, KernelCall& call) {
  if (datum.kind != Datum::Kind::kTensor) return call.set_output(0, datum);
  convert(datum.tensor, call.output(0));
}

void add_layout_kernels(KernelTable& table) {
  for (const char* name :
       {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "MemcpyFromHost", "MemcpyToHost"}) {
    table.add({kOnnx, name, make_view, Aliasing::kView});
  }
  table.add({kOnnx, "Shape", make_shape});
  table.add({kOnnx, "Size", make_size});
  table.add({kOnnx, "Transpose", make_transpose});
  table.add({kOnnx, "Concat", make_concat});
  table.add({kOnnx, "Split", make_split});
  table.add({kOnnx, "Expand", make_expand});
  table.add({kOnnx, "Tile", make_tile});
  table.add({kOnnx, "DepthToSpace", [](KernelSetup& setup) { return make_block_shuffle(setup, true); }});
  table.add({kOnnx, "SpaceToDepth", [](KernelSetup& setup) { return make_block_shuffle(setup, false); }});
  table.add({kOnnx, "Trilu", make_trilu});
  table.add({kMicrosoft, "Trilu", make_trilu});
  table.add({kOnnx, "ReverseSequence", make_reverse_sequence});
}

}  // namespace onnxscope
