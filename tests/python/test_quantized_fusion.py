"""Quantised models stay in 8 bits from layer to layer, and give what onnxruntime's plain float operators give.

Scales here are powers of two and sums are small, so float32 is exact too, and the two must agree to the last bit.
"""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxscope
from onnxscope import InputError
from runtime_support import assert_agree, reference, session_of


class Net:
    def __init__(self, seed, shape, dtype=np.uint8, declared=None):
        self.rng, self.dtype, self.nodes, self.stored = np.random.default_rng(seed), dtype, [], []
        self.feeds = {"x": self.rng.integers(-60, 60, shape).astype(np.float32) / 8}
        self.declared = declared or shape

    def store(self, array):
        self.stored.append(onnx.numpy_helper.from_array(np.asarray(array), f"stored{len(self.stored)}"))
        return self.stored[-1].name

    def node(self, op, *inputs, **attributes):
        domain, _, op = op.rpartition(".")
        names = [value if isinstance(value, str) else self.store(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [f"value{len(self.nodes)}"], domain=domain, **attributes))
        return self.nodes[-1].output[0]

    def scaling(self, scale):
        return np.float32(scale), self.dtype(np.iinfo(self.dtype).min + self.rng.integers(100, 150))

    def rounded(self, value, scale=1 / 8):
        scaling = self.scaling(scale)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", value, *scaling), *scaling)

    def weights(self, *shape, axis=0, dtype=np.int8, by_channel=True):
        count = (shape[axis],) if by_channel else ()
        limits = np.iinfo(dtype)
        levels = self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        zeros = (limits.min + 128 + self.rng.integers(-2, 3, count) * self.rng.integers(2)).astype(dtype)
        scales = np.float32(2.0 ** -self.rng.integers(8, 11, count))
        return self.node("DequantizeLinear", levels, scales, zeros, axis=axis)

    def eighths(self, *shape):
        return self.rng.integers(-9, 9, shape).astype(np.float32) / 8

    def conv(self, x, inputs, outputs, taps=(3, 3), group=1, **attributes):
        attributes.setdefault("pads", [size // 2 for size in taps] * 2)
        weights = self.weights(outputs, inputs // group, *taps)
        return self.node("Conv", x, weights, self.eighths(outputs), group=group, **attributes)

    def model(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "g",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.declared)],
            [helper.make_empty_tensor_value_info(output) for output in outputs],
            self.stored,
        )
        imports = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString()

    def check(self, *outputs, tolerance=0):
        """Returns the kernels' types."""
        model = self.model(*outputs)
        expected = reference(model, self.feeds)
        for threads in (1, 3):
            session = session_of(model, threads)
            assert_agree(session.run(self.feeds), expected, tolerance)
        computed = [node for kernel in session.kernels for node in kernel.nodes]
        assert len(computed) == len(set(computed))
        return " ".join(kernel.op_type for kernel in session.kernels)


def framed(kernels):
    return f"QuantizeLinear Transpose {kernels} DequantizeLinear Transpose"


def in_floats(kernels):
    return f"QuantizeLinear DequantizeLinear {kernels} QuantizeLinear DequantizeLinear"


@pytest.mark.parametrize("seed", range(60))
def test_convolutions_of_any_geometry(seed):
    rng = np.random.default_rng(seed)
    rank, group = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 6, 21]))
    inputs, outputs = rng.choice([1, 1, 3, 4] if group > 1 else [1, 3, 8, 70], 2) * group
    taps, strides, dilations = (rng.integers(1, most, rank).tolist() for most in (4 - rank // 3, 4, 3))
    net = Net(seed, [2, int(inputs), *rng.integers(5, 10, rank).tolist()], [np.uint8, np.int8][seed % 2])
    weights = net.weights(
        outputs, inputs // group, *taps, dtype=[np.uint8, np.int8][seed // 2 % 2], by_channel=seed % 3
    )
    pads = (rng.integers(0, 3, 2 * rank) * (seed % 5 > 0)).tolist()
    window = {"strides": strides, "dilations": dilations, "pads": pads}
    y = net.node("Conv", net.rounded("x"), weights, net.eighths(outputs), group=group, **window)
    y = [y, net.node("Relu", y), net.node("Clip", y, np.float32(-1.3), np.float32(6))][seed // 4 % 3]
    is_narrow = inputs == group and outputs < 12
    assert net.check(net.rounded(y)) == (in_floats("Conv") if is_narrow else framed("QLinearConv"))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("declared", [None, ["N", 3, "H", "W"]])
def test_a_residual_network_stays_in_bytes(dtype, declared):
    net = Net(0, [2, 3, 17, 13], dtype, declared)
    x = net.rounded(net.node("Relu", net.conv(net.rounded("x"), 3, 20, (5, 5), strides=[2, 2])))
    x = net.rounded(net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    branch = net.rounded(net.conv(net.rounded(net.conv(x, 20, 20, group=20)), 20, 20, (1, 1)), 1 / 16)
    x = net.rounded(net.node("Relu", net.node("Add", x, branch)), 1 / 4)
    pooled = net.rounded(net.node("AveragePool", x, kernel_shape=[2, 2], pads=[1, 0, 0, 1]))
    x = net.rounded(net.node("Concat", pooled, x, net.rounded(net.conv(x, 20, 7)), axis=-3), 1 / 4)
    kernels = "QLinearConv MaxPool QLinearConv QLinearConv QLinearAveragePool QLinearConv QLinearConcat"
    assert net.check(x) == framed(kernels)


@pytest.mark.parametrize("seed", range(24))
def test_pools(seed):
    rng = np.random.default_rng(seed)
    net = Net(seed, [2, int(rng.choice([12, 18, 270])), 9, 8], [np.uint8, np.int8][seed % 2])
    window = {"kernel_shape": [3, 2], "strides": rng.integers(1, 4, 2).tolist(), "pads": rng.integers(0, 2, 4).tolist()}
    op, attributes = [
        ("MaxPool", window | {"ceil_mode": seed // 8 % 2}),
        ("AveragePool", window | {"ceil_mode": seed // 8 % 2}),
        ("AveragePool", window | {"count_include_pad": 1}),
        ("GlobalAveragePool", {}),
    ][seed // 2 % 4]
    y = net.rounded(net.node(op, net.rounded("x"), **attributes), 0.0913)  # with which no mean is a tie
    assert net.check(y) == framed(op if op == "MaxPool" else f"QLinear{op}")


def test_a_pool_of_few_channels_stays_in_floats():
    net = Net(0, [1, 11, 6, 6])
    assert net.check(net.rounded(net.node("MaxPool", net.rounded("x"), kernel_shape=[2, 2]))) == in_floats("MaxPool")


def test_a_global_average_is_exact_on_a_large_bright_plane():
    net = Net(0, [1, 13, 64, 64])
    net.feeds["x"][:] = 100
    assert net.check(net.rounded(net.node("GlobalAveragePool", net.rounded("x")))) == framed("QLinearGlobalAveragePool")


@pytest.mark.parametrize("seed", range(12))
def test_matrix_products(seed):
    net = Net(seed, [9, 30], [np.uint8, np.int8][seed % 2])
    x, form = net.rounded("x"), seed // 2 % 3
    if form == 0:
        y = net.node("Add", net.node("MatMul", x, net.weights(30, 70, axis=1)), net.eighths(70))
    elif form == 1:
        y = net.node("Gemm", x, net.weights(70, 30), net.eighths(1, 70), transB=1, alpha=0.5, beta=2.0)
    else:
        y = net.node("Gemm", x, net.weights(9, 5, axis=-1, dtype=np.uint8), transA=1)
    product = "QGemm" if form else "QLinearMatMul"
    if seed < 6:
        assert net.check(net.rounded(y)) == f"QuantizeLinear {product} DequantizeLinear"
    else:
        assert net.check(net.node("LeakyRelu", y, alpha=0.25)) == f"QuantizeLinear {product}"


def test_floats_between_convolutions_keep_their_channels_last():
    net = Net(0, [1, 4, 6, 5])
    first = net.node("Mul", net.conv(net.rounded("x"), 4, 6), net.eighths(6, 1, 1))
    gated = net.node("PRelu", net.node("Max", first, net.eighths(5)), net.eighths(6, 1, 1))
    second = net.node("Relu", net.node("Add", net.conv(net.rounded(gated), 6, 6), first))
    kernels = "QuantizeLinear Transpose QLinearConv Max PRelu QuantizeLinear QLinearConv Transpose"
    assert net.check(second) == kernels


def test_other_readers_get_the_channels_first():
    net = Net(0, [2, 4, 6, 5])
    x = net.rounded(net.conv(net.rounded("x"), 4, 4))
    total = helper.make_node("ReduceMax", [x], ["total"], keepdims=0)
    row = helper.make_node("Flatten", [x], ["row"])
    branches = {
        name: helper.make_graph([node], name, [], [helper.make_empty_tensor_value_info(node.output[0])])
        for name, node in {"then_branch": row, "else_branch": total}.items()
    }
    captured = net.node("If", net.node("Less", net.node("ReduceMin", "x", keepdims=0), np.float32(0)), **branches)
    per_channel = net.node("QuantizeLinear", x, np.float32([1, 2, 4, 8]), np.zeros(4, np.int8), axis=1)
    joined = net.node("Concat", x, "x", axis=3)
    outputs = x, captured, net.node("Shape", x), per_channel, joined, net.rounded(net.conv(x, 4, 3))
    assert net.check(*outputs).count("QLinearConv") == 2


@pytest.mark.parametrize("op", ["Conv", "Add", "MaxPool"])
def test_a_branch_reads_what_was_dequantized_outside_it(op):
    net = Net(0, [1, 16, 5, 5])
    x, weights = net.rounded("x"), net.weights(16, 16, 1, 1)
    is_negative = net.node("Less", net.node("ReduceMin", "x", keepdims=0), np.float32(0))
    outer = len(net.nodes)
    if op == "MaxPool":
        y = net.rounded(net.node(op, x, kernel_shape=[1, 1]))
    elif op == "Conv":
        y = net.rounded(net.node(op, x, weights))
    else:
        y = net.rounded(net.node(op, net.rounded(net.conv(net.rounded("x"), 16, 16)), x))
    taken = helper.make_graph(net.nodes[outer:], "taken", [], [helper.make_empty_tensor_value_info(y)])
    copy = helper.make_node("Identity", [x], ["same"])
    other = helper.make_graph([copy], "other", [], [helper.make_empty_tensor_value_info("same")])
    net.nodes[outer:] = [helper.make_node("If", [is_negative], ["chosen"], then_branch=taken, else_branch=other)]
    assert net.check("chosen").count("If") == 1


def test_weights_that_another_node_reads_too():
    net = Net(0, [3, 30])
    weights = net.weights(30, 20, by_channel=False)
    hidden = net.rounded(net.node("MatMul", net.rounded("x"), weights))
    assert "Transpose" not in net.check(net.node("MatMul", hidden, net.node("Transpose", weights)))


def test_weights_that_no_integer_kernel_takes_are_folded():
    net = Net(0, [1, 4, 6, 5])
    along_inputs = net.weights(4, 4, 1, 1, axis=1)
    y = net.node("Relu", net.node("Conv", net.rounded("x"), along_inputs))
    assert net.check(y) == "QuantizeLinear DequantizeLinear Conv"


def test_sums_that_could_wrap_around_stay_in_floats():
    net = Net(0, [1, 70000])
    net.feeds["x"][:] = 255
    x = net.node("DequantizeLinear", net.node("QuantizeLinear", "x", np.float32(1)), np.float32(1))
    y = net.node("MatMul", x, net.node("DequantizeLinear", np.full((70000, 2), -128, np.int8), np.float32(1)))
    assert net.check(y, tolerance=1e-6) == "QuantizeLinear DequantizeLinear MatMul"


def test_qlinear_operators_fuse_alike():
    net = Net(0, [2, 12, 7, 6])
    of_x, of_conv, of_sum = (net.scaling(scale) for scale in (1 / 8, 1 / 4, 0.0913))
    x = net.node("QuantizeLinear", "x", *of_x)
    weights = net.rng.integers(-60, 60, (12, 12, 3, 3), np.int8), np.float32(2**-8), np.int8(0)
    bias = net.rng.integers(-900, 900, 12, np.int32)
    y = net.node("QLinearConv", x, *of_x, *weights, *of_conv, bias, pads=[1] * 4)
    y = net.node("com.microsoft.QLinearAdd", x, *of_x, y, *of_conv, *of_sum)
    y = net.node("MaxPool", y, kernel_shape=[2, 2])
    y = net.node("com.microsoft.QLinearConcat", *of_sum, y, *of_sum, y, *of_conv, axis=1)
    y = net.node("com.microsoft.QLinearGlobalAveragePool", y, *of_sum, *of_conv, channels_last=0)
    kernels = "QuantizeLinear Transpose QLinearConv MaxPool QLinearConcat QLinearGlobalAveragePool Transpose"
    assert net.check(y) == kernels


def test_errors_speak_of_the_shapes_in_the_model():
    net = Net(0, [1, 4, 6, 5], declared=["N", "C", "H", "W"])
    session = session_of(net.model(net.rounded(net.conv(net.rounded("x"), 4, 4))))
    with pytest.raises(InputError, match=r"the channels of the input \[1, 3, 6, 5\] do not match"):
        session.run({"x": np.zeros((1, 3, 6, 5), np.float32)})
    assert next(iter(session.run({"x": np.zeros((0, 4, 6, 5), np.float32)}).values())).shape == (0, 4, 6, 5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (8, 8), (65, 63), (130, 7), (257, 129), (0, 9), (9, 0)])
def test_bytes_are_transposed(shape):
    net = Net(0, [2, *shape])
    levels = net.node("QuantizeLinear", "x", np.float32(1 / 8), np.uint8(100))
    net.check(net.node("Transpose", levels, perm=[0, 2, 1]))


@pytest.mark.parametrize("seed", range(12))
def test_integer_convolutions_of_single_channels_and_small_groups(seed):
    rng = np.random.default_rng(seed)
    group, inputs, outputs = [(5, 1, 1), (3, 1, 4), (2, 1, 9), (12, 2, 2), (8, 3, 5), (1, 1, 1)][seed % 6]
    net = Net(seed, [2, group * inputs, 7, 6])
    scale, zero = net.scaling(1 / 8)
    x = net.node("QuantizeLinear", "x", scale, zero)
    weights = rng.integers(0, 256, (group * outputs, inputs, 3, 2), np.uint8)
    window = {"group": group, "pads": [1, 0, 1, 1], "strides": [1, 1 + seed % 2]}
    if seed < 6:
        y = net.node("ConvInteger", x, weights, zero, np.uint8(131), **window)
    else:
        bias = rng.integers(-900, 900, len(weights), np.int32)
        of_weights = np.float32(2**-8), np.uint8(131)
        y = net.node("QLinearConv", x, scale, zero, weights, *of_weights, *net.scaling(1 / 4), bias, **window)
    net.check(y)


def test_a_batch_of_constant_byte_matrices():
    net = Net(0, [2, 3, 5, 20])
    scale, zero = net.scaling(1 / 8)
    weights = net.rng.integers(0, 256, (3, 20, 17), np.uint8)
    net.check(net.node("MatMulInteger", net.node("QuantizeLinear", "x", scale, zero), weights, zero, np.uint8(7)))


def test_the_profile_blames_no_fused_layer_and_counts_the_turns_as_conversions():
    net = Net(0, [1, 16, 32, 32])
    model = net.model(net.conv(net.rounded(net.conv(net.rounded("x"), 16, 16)), 16, 16))
    report = onnxscope.profile(model, engine="builtin", runs=3, threads=1)
    assert not {"weights-dequantized", "quantized-in-float"} & {finding.kind for finding in report.findings}
    assert [kernel.conversion for kernel in report.kernels if kernel.op_type == "Transpose"] == ["reorder"] * 2
