"""Random graphs, made of what the passes look for and of its near misses, keep every tensor that keeps its name."""

import itertools
import math
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnxscope
from rewrite_support import nodes_of, outputs_in_onnxruntime, rewritten
from runtime_support import assert_agree, reference

RUNS = 3  # a size is a tuple: what it comes to in each run


def fixed(size):
    return (size,) * RUNS


def product(sizes):
    return tuple(math.prod(size[run] for size in sizes) for run in range(RUNS))


def is_fixed(size):
    return len(set(size)) == 1


class Builder:
    """Each step takes a float tensor and its shape, and returns another, or None where it does not apply."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.opset = self.pick(9, 11, 13, 15, 18, 20, 23)
        self.names = (f"t{i}" for i in itertools.count())
        self.nodes, self.weights, self.pool = [], [], []
        batch, length = self.pick((2, 1, 3), (2, 3, 0), fixed(2)), self.pick((3, 5, 1), fixed(4))
        shape = self.pick([batch, fixed(4), length, fixed(3)], [batch, length, fixed(4)], [batch, fixed(4)])
        # The second input's sizes have the names of the first's, and are broadcast to them in one run.
        self.inputs = {"x": shape, "z": [size if is_fixed(size) else (size[0], size[1], 1) for size in shape]}
        self.pool = list(self.inputs.items())

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def node(self, op_type, *inputs, **attributes):
        output = next(self.names)
        self.nodes.append(helper.make_node(op_type, inputs, [output], self.pick("", f"n_{output}"), **attributes))
        return output

    def constant(self, value, dtype=np.float32):
        tensor = onnx.numpy_helper.from_array(np.asarray(value, dtype), next(self.names))
        if self.rng.random() < 0.3:
            return self.node("Constant", value=tensor)
        self.weights.append(tensor)
        return tensor.name

    def ints(self, values):
        return self.constant(values, np.int64)

    def weight(self, *shape):
        return self.constant(self.pick(self.rng.uniform(0.5, 1.5, shape), np.ones(shape), np.full(shape, 0.5)))

    def listed(self, op_type, x, since, **lists):
        """With lists that were attributes before an opset."""
        if self.opset < since:
            return self.node(op_type, x, **lists)
        return self.node(op_type, x, *map(self.ints, lists.values()))

    def size_of(self, x, axis):
        shape = self.node("Shape", x)
        if self.rng.random() < 0.3:
            return self.listed("Slice", shape, 10, starts=[axis], ends=[axis + 1])
        return self.listed("Unsqueeze", self.node("Gather", shape, self.ints(axis)), 13, axes=[0])

    def sizes(self, shape):
        """Computes them from whichever tensors have them."""
        parts = []
        for size in shape:
            holders = [(name, own.index(size)) for name, own in self.pool if size in own]
            if is_fixed(size) and (not holders or self.rng.random() < 0.6):
                parts.append(self.ints([size[0]]))
            elif holders:
                parts.append(self.size_of(*self.pick(*holders)))
            else:
                return None
        return self.node("Concat", *parts, axis=0)

    def unary(self, x, shape):
        return self.node(self.pick("Relu", "Neg", "Tanh", "Identity", "Abs", "Sigmoid", "Dropout"), x), shape

    def twice(self, x, shape):
        return self.node("Sub", self.node("Cos", x), self.node("Mul", self.node("Cos", x), self.constant(3))), shape

    def with_constant(self, x, shape):
        like = [self.pick(size[0], 1) if is_fixed(size) else 1 for size in shape][self.rng.integers(len(shape) + 1) :]
        if len(like) == len(shape) < 5 and self.rng.random() < 0.3:
            like, shape = [self.pick(1, 2), *like], [None, *shape]
            shape[0] = fixed(like[0])
        op_type = self.pick("Add", "Sub", "Mul", "Div")
        other = self.constant(np.zeros(like)) if op_type != "Div" and self.rng.random() < 0.3 else self.weight(*like)
        return self.node(op_type, *self.pick((x, other), (x, other) if op_type == "Div" else (other, x))), shape

    def with_other(self, x, shape):
        def joined(own):
            pairs = [list(zip(a, b, strict=True)) for a, b in zip(own, shape, strict=True)]
            fits = all(a == b or 1 in (a, b) for size in pairs for a, b in size)
            return [tuple(b if a == 1 else a for a, b in size) for size in pairs] if fits else None

        other, own = self.pick(*[(name, own) for name, own in self.pool if len(own) == len(shape) and joined(own)])
        return self.node(self.pick("Add", "Mul", "Sub"), x, other), joined(own)

    def transpose(self, x, shape):
        order = self.rng.permutation(len(shape)).tolist()
        y = self.node("Transpose", x, perm=order)
        if self.rng.random() < 0.5:
            return y, [shape[axis] for axis in order]
        y = self.pick(y, self.node("Relu", y), self.node("Mul", self.node("Tanh", y), self.weight()))
        return self.node("Transpose", y, perm=np.argsort(order).tolist()), shape

    def reshape(self, x, shape):
        cut = self.rng.integers(len(shape) + 1)
        wanted = self.pick(
            shape, shape[::-1], [*shape[:cut], fixed(1), *shape[cut:]], [*shape[:cut], product(shape[cut:])]
        )
        if len(wanted) > 5:
            return None
        if wanted[:-1] == shape[: len(wanted) - 1] and self.rng.random() < 0.5:
            return self.node("Reshape", x, self.ints([0] * (len(wanted) - 1) + [-1])), wanted
        target = self.sizes(wanted)
        literal = {"allowzero": 1} if self.opset >= 14 and self.rng.random() < 0.5 else {}
        return target and (self.node("Reshape", x, target, **literal), wanted)

    def view(self, x, shape):
        axis = int(self.rng.integers(len(shape)))
        if shape[axis] == fixed(1) and len(shape) > 1:
            return self.listed("Squeeze", x, 13, axes=[axis]), shape[:axis] + shape[axis + 1 :]
        if len(shape) < 5 and self.rng.random() < 0.6:
            return self.listed("Unsqueeze", x, 13, axes=[axis]), [*shape[:axis], fixed(1), *shape[axis:]]
        return self.node("Flatten", x, axis=axis), [product(shape[:axis]), product(shape[axis:])]

    def expand(self, x, shape):
        wanted = [self.pick(size, fixed(2), self.inputs["x"][0]) if size == fixed(1) else size for size in shape]
        target = self.sizes(wanted)
        return target and (self.node("Expand", x, target), wanted)

    def slice(self, x, shape):
        axis, start, end = int(self.rng.integers(len(shape))), self.pick(0, 0, 1, -2), self.pick(2**62, 2**62, 3, -1)
        size = tuple(len(range(n)[start:end]) for n in shape[axis])
        y = self.listed("Slice", x, 10, starts=[start], ends=[end], axes=[axis])
        return (y, [*shape[:axis], size, *shape[axis + 1 :]]) if size[0] > 0 else None

    def concat(self, x, shape):
        axis, count = int(self.rng.integers(len(shape))), self.pick(1, 2)
        y = self.node("Concat", self.node("Concat", *[x] * count, axis=axis), self.node("Neg", x), axis=axis)
        grown = tuple(n * (count + 1) for n in shape[axis])
        return (y, [*shape[:axis], grown, *shape[axis + 1 :]]) if max(product(shape)) < 300 else None

    def cast(self, x, shape):
        y = self.node("Cast", x, to=self.pick(TensorProto.DOUBLE, TensorProto.FLOAT))
        return self.node("Cast", y, to=TensorProto.FLOAT), shape

    def uses_size(self, x, shape):
        size = self.size_of(x, int(self.rng.integers(len(shape))))
        size = self.pick(size, self.node("Sub", size, self.ints(1)), self.node("Div", size, self.ints(2)))
        return self.node("Add", x, self.node("Cast", size, to=TensorProto.FLOAT)), shape

    def normalize_batch(self, x, shape):
        if len(shape) < 2 or not is_fixed(shape[1]):
            return None
        return self.node("BatchNormalization", x, *(self.weight(shape[1][0]) for _ in range(4))), shape

    def convolve(self, x, shape):
        if len(shape) not in (3, 4) or not is_fixed(shape[1]) or 0 in product(shape[1:]):
            return None
        depth, spatial, image = shape[1][0], len(shape) - 2, shape[2:]
        if self.rng.random() < 0.4:
            widths, fill = ([0, 0] + [1] * spatial) * 2, self.pick(0.0, 0.0, 1.0)
            padded = {"pads": widths, "value": fill} if self.opset < 11 else {}
            x = self.node("Pad", x, *([] if padded else [self.ints(widths), self.constant(fill)]), **padded)
            image = [tuple(n + 2 for n in size) for size in image]
        group = self.pick(1, 2) if depth % 2 == 0 else 1
        op_type, pair = self.pick(("Conv", (4, depth // group)), ("ConvTranspose", (depth, 4 // group)))
        filters = self.constant(self.rng.uniform(-0.5, 0.5, (*pair, *[1] * spatial)))
        y = self.node(op_type, x, filters, *self.pick([], [self.weight(4)]), group=group)
        return self.pick(self.normalize_batch, self.with_constant)(y, [shape[0], fixed(4), *image])

    def multiply(self, x, shape):
        if not is_fixed(shape[-1]) or len(shape) < 2:
            return None
        depth, result = shape[-1][0], [*shape[:-1], fixed(4)]
        matrix = self.rng.uniform(-0.5, 0.5, (depth, 4))
        if len(shape) == 2 and self.rng.random() < 0.5:
            y = self.node("Gemm", x, self.constant(matrix.T), self.weight(4), transB=1, alpha=0.5, beta=2.0)
        else:
            y = self.node(
                "MatMul", x, self.pick(self.constant(matrix), self.node("Transpose", self.constant(matrix.T)))
            )
        return self.pick(self.normalize_batch, self.with_constant, self.with_constant)(y, result)

    def gelu(self, x, shape):
        gate = self.node(
            "Add", self.node("Erf", self.node("Div", x, self.constant(self.pick(2**0.5, 2**0.5, 2)))), self.constant(1)
        )
        return self.node("Mul", self.node("Mul", x, gate), self.constant(0.5)), shape

    def normalize_layer(self, x, shape):
        def mean(value):
            return self.listed("ReduceMean", value, 18, axes=[axis])

        axis = self.pick(len(shape) - 1, len(shape) - 1, 0)
        if 0 in shape[axis]:
            return None
        centred = self.pick(self.node("Sub", x, mean(x)), x)
        variance = self.node("Add", mean(self.node("Pow", centred, self.constant(2))), self.constant(0.5))
        return self.with_constant(self.node("Div", centred, self.node("Sqrt", variance)), shape)

    def choose(self, x, shape):
        def branch():
            outer = self.nodes, self.weights, self.pool
            self.nodes, self.weights, self.pool = [], [], list(self.pool)
            y = x
            for _ in range(self.rng.integers(3)):
                step = self.pick(self.unary, self.cast, self.twice, self.uses_size, self.gelu, self.choose)
                y = step(y, shape)[0]
            result = helper.make_tensor_value_info(self.node("Identity", y), TensorProto.FLOAT, None)
            graph = helper.make_graph(self.nodes, next(self.names), [], [result], self.weights)
            self.nodes, self.weights, self.pool = outer
            return graph

        condition = self.node(
            "Greater", self.size_of(x, int(self.rng.integers(len(shape)))), self.ints(self.pick(0, 1, 2))
        )
        return self.node("If", condition, then_branch=branch(), else_branch=branch()), shape

    def model(self):
        steps = [self.unary, self.twice, self.with_constant, self.with_other, self.transpose, self.expand, self.slice]
        steps += [self.concat, self.cast, self.uses_size, self.gelu, self.normalize_layer, self.choose]
        steps += [self.reshape, self.view, self.convolve, self.multiply] * 2
        for _ in range(self.rng.integers(4, 14)):
            made = self.pick(*steps)(*self.pick(*self.pool[-1:] * 6, self.pick(*self.pool)))
            self.pool += [made] if made else []

        def declare(name, shape, axis_name):
            dims = [size[0] if is_fixed(size) else axis_name(axis) for axis, size in enumerate(shape)]
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, dims)

        names = self.pick(lambda axis: f"d{axis}", lambda _: None)
        results = dict([self.pool[-1], self.pick(*self.pool)])
        graph = helper.make_graph(
            self.nodes,
            "random",
            [declare(name, shape, names) for name, shape in self.inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(s)) for name, s in results.items()],
            self.weights,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def feeds(self, run):
        return {
            name: self.rng.uniform(-1, 1, [size[run] for size in shape]).astype(np.float32)
            for name, shape in self.inputs.items()
        }


def exposing(model, names):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    present = {info.name for info in copy.graph.output}
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in present)
    return copy.SerializeToString()


def computed_names(model):
    return {name for node in model.graph.node for name in node.output}


SEEDS = int(os.environ.get("ONNXSCOPE_REWRITE_SEEDS", "400"))


@pytest.mark.parametrize("first", range(0, SEEDS, 50))
def test_random_graphs_keep_their_results(first):
    runs = before = after = 0
    for seed in range(first, first + 50):
        builder = Builder(seed)
        model = builder.model()
        result = rewritten(model)
        before, after = before + len(list(nodes_of(model.graph))), after + len(list(nodes_of(result.graph)))
        shared = sorted(computed_names(model) & computed_names(result))
        for run in range(RUNS):
            feeds = builder.feeds(run)
            expected = outputs_in_onnxruntime(exposing(model, shared), feeds)
            if isinstance(expected, Exception):  # a Reshape that is ambiguous for an empty tensor, say
                continue
            try:
                assert_agree(reference(exposing(result, shared), feeds), expected, 2e-4)
            except Exception as error:
                error.add_note(f"seed {seed}, run {run}\n{onnx.printer.to_text(model)}\n{onnx.printer.to_text(result)}")
                raise
            runs += 1
    assert runs >= 120
    assert after < before / 2


def test_each_pass_keeps_results_by_itself():
    with pytest.raises(onnxscope.InputError, match="The passes are") as refusal:
        onnxscope.rewrite(Builder(0).model(), passes="unheard-of")
    for number, name in enumerate(str(refusal.value).partition("The passes are: ")[2].split(", ")):
        for seed in range(10 * number, 10 * number + 10):
            builder = Builder(seed)
            model, feeds = builder.model(), builder.feeds(0)
            if isinstance(expected := outputs_in_onnxruntime(model.SerializeToString(), feeds), Exception):
                continue
            for options in {"passes": [name]}, {"skip": [name]}:
                assert_agree(reference(rewritten(model, **options).SerializeToString(), feeds), expected, 2e-4)
