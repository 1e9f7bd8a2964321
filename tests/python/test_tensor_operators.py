"""Elementwise, layout, indexing, reduction and quantisation operators, in forms that the onnx node cases lack."""

import ml_dtypes
import numpy as np
import onnx
import onnx.reference
import pytest

import onnxscope
from runtime_support import assert_agree, normal, reference, session_of

MICROSOFT = {"domain": "com.microsoft"}
ML = {"domain": "ai.onnx.ml"}
END = np.iinfo(np.int64).max


def ints(*values):
    return np.array(values, np.int64)


def whole(dtype, *shape, least=-100, most=100):
    least = max(least, 0) if np.dtype(dtype).kind == "u" else least
    return np.random.default_rng([abs(most), *shape]).integers(least, most, shape).astype(dtype)


def one_node(op, inputs, opset=21, outputs=1, **attributes):
    """The model and its feeds. None is an omitted input; what NumPy cannot feed is stored in the model."""
    arrays = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    feeds = {name: x for name, x in arrays.items() if x.dtype.isbuiltin == 1}
    names = [f"y{i}" for i in range(outputs)]
    given = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, given, names, **attributes)],
        "g",
        [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in names],
        [onnx.numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in feeds],
    )
    imports = [onnx.helper.make_opsetid(*pair) for pair in [("", opset), ("com.microsoft", 1), ("ai.onnx.ml", 3)]]
    return onnx.helper.make_model(graph, ir_version=10, opset_imports=imports).SerializeToString(), feeds


def compute(op, *inputs, **options):
    model, feeds = one_node(op, inputs, **options)
    return session_of(model, threads=2).run(feeds)


def check(op, *inputs, **options):
    expected = reference(*one_node(op, inputs, **options))
    half = any(x.dtype == np.float16 for x in expected.values())
    assert_agree(compute(op, *inputs, **options), expected, 2e-3 if half else 1e-5)


def random_shapes(count, least_rank=1):
    """A generator and a shape. Every tenth is large enough for two threads."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        shape = random.integers(1, 6, random.integers(least_rank, 5))
        if seed % 10 == 0:
            shape = random.integers(15, 25, 4)
        yield random, shape.tolist()


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Max", "Less", "Equal", "Mod", "Pow"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_broadcasting(op, dtype):
    for random, shape in random_shapes(6):
        a, b = ([size if random.random() < 0.6 else 1 for size in shape][random.integers(2) :] for _ in range(2))
        options = {"fmod": 1} if op == "Mod" and dtype != np.int32 else {}
        check(op, whole(dtype, *a, least=-9, most=9), whole(dtype, *b, least=1, most=5), **options)


@pytest.mark.parametrize("op", ["Sub", "Less"])
def test_a_short_row_against_many(op):
    check(op, normal(9000, 3), normal(3))
    check(op, whole(np.int64, 100, 9, 5), whole(np.int64, 9, 5))


FUNCTIONS = {
    "Sin": np.sin,
    "Cos": np.cos,
    "Elu": lambda x: np.where(x < 0, np.expm1(np.minimum(x, 0)), x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_vector_functions_at_every_magnitude(op):
    x = np.concatenate([np.geomspace(1e-9, 1e9, 20001), -np.geomspace(1e-9, 1e9, 20001), [0, np.nan]]).astype("f4")
    with np.errstate(invalid="ignore"):
        expected = FUNCTIONS[op](x.astype(np.float64))
    np.testing.assert_allclose(compute(op, x)["y0"], expected, rtol=1e-6, atol=1e-9 if op in ("Sin", "Cos") else 1e-30)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_where(dtype):
    check("Where", normal(40, 1, 37) > 0, whole(dtype, 30, 37), whole(dtype, 1))
    check("Where", normal(30, 1) > 0, whole(dtype), whole(dtype, 40, 30, 37))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_transpose(dtype):
    for random, shape in random_shapes(21):
        check("Transpose", whole(dtype, *shape), perm=random.permutation(len(shape)).tolist())
    check("Transpose", whole(dtype, 3, 131, 200), perm=[0, 2, 1])
    check("Transpose", whole(dtype, 2, 2100, 3), perm=[0, 2, 1])


def test_slice():
    for random, shape in random_shapes(100):
        axes = random.permutation(len(shape))[: random.integers(1, 4)] - len(shape) * random.integers(2)
        starts = random.choice([*range(-7, 8), END, -END], len(axes))
        ends = random.choice([*range(-7, 8), END - 1, -END], len(axes))
        check("Slice", normal(*shape), starts, ends, axes, random.choice([-3, -1, 1, 1, 2], len(axes)))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode):
    for random, shape in random_shapes(21):
        x, pads = normal(*shape), random.integers(0, 8, (2, len(shape))) * random.integers(2, size=len(shape))
        expected = np.pad(x, pads.T, mode)
        np.testing.assert_array_equal(compute("Pad", x, pads.ravel(), mode=mode)["y0"], expected)
    if mode != "wrap":
        check("Pad", normal(6, 7), ints(-1, 2, 1, -2), np.float32(3), mode=mode)


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
def test_reductions(op):
    for random, shape in random_shapes(21):
        axes = random.permutation(len(shape))[: random.integers(1, 4)].tolist()
        check(f"Reduce{op}", normal(*shape) + 1, opset=11, axes=axes, keepdims=int(random.integers(2)))


def test_joining_and_gathering():
    for random, shape in random_shapes(21):
        x, axis = normal(*shape), int(random.integers(-len(shape), len(shape)))
        indices = random.integers(-shape[axis], shape[axis], [3, 2][: random.integers(3)])
        check("Gather", x, indices, axis=axis)
        check("Concat", x, x.take([0], axis), x.take([], axis), -x, axis=axis)
        check("Split", x, ints(1, 0, shape[axis] - 1), outputs=3, axis=axis)
        check("Tile", x, random.integers(1, 3, len(shape)))
        check("TopK", whole(np.float32, *shape, most=-95), ints((shape[axis] + 1) // 2), outputs=2, axis=axis)
        check("ArgMin", whole(np.int32, *shape, most=-95), axis=axis, select_last_index=int(random.integers(2)))
        check("CumSum", x, np.int32(axis), exclusive=int(random.integers(2)), reverse=int(random.integers(2)))


SCALE, ZERO = np.float32(0.0371), np.uint8(121)
CODES = whole(np.uint8, 2, 5, 9, most=256)
QUANTIZED, OUTPUT = (CODES, SCALE, ZERO), (np.float32(0.0613), np.uint8(99))
WORDS = np.array(["a", "b", "c", "a"], object)

FORMS = [
    ("Clip", [normal(9)], {"opset": 7, "min": -0.5}),
    ("Clip", [whole(np.int64, 9), None, np.int64(3)], {}),
    ("Slice", [normal(4, 5)], {"opset": 9, "starts": [1, -3], "ends": [1000, -1]}),
    ("Pad", [normal(2, 3)], {"opset": 7, "pads": [1, 0, 2, 1], "value": 1.5}),
    ("Split", [normal(2, 7)], {"opset": 7, "outputs": 2, "axis": 1, "split": [3, 4]}),
    ("Squeeze", [normal(1, 3, 1)], {"opset": 7}),
    ("Unsqueeze", [normal(3, 2)], {"opset": 11, "axes": [-1, 0]}),
    ("TopK", [normal(3, 6)], {"opset": 9, "outputs": 2, "k": 2}),
    ("Scatter", [normal(3, 4), ints([1, -1], [0, 2]), normal(2, 2)], {"opset": 9, "axis": 1}),
    ("GatherElements", [normal(3, 4, 5), whole(np.int32, 2, 6, 3, least=-4, most=4)], {"axis": 1}),
    ("GatherND", [normal(2, 3, 4), whole(np.int64, 2, 5, 1, least=-3, most=3)], {"batch_dims": 1}),
    ("Reshape", [normal(0, 4), ints(-1, 2)], {}),
    ("Expand", [normal(3, 1), ints(0, 1, 2)], {}),
    ("Sum", [normal(3, 1), normal(1), normal(2, 1, 4)], {}),
    ("Pow", [normal(3000), np.float32(3)], {}),
    ("Pow", [normal(9), np.int64(2)], {}),
    ("Div", [whole(np.int64, 30), np.int64(-7)], {}),
    ("Add", [normal(9).astype(np.float16), np.float16(2)], {}),
    ("ReduceMean", [whole(np.int32, 4, 7), ints(1)], {}),
    ("ReduceMax", [whole(np.int8, 4, 7), ints(0)], {}),
    ("Range", [np.float32(0), np.float32(1), np.float32(0.1)], {}),
    ("DepthToSpace", [normal(2, 18, 3, 5)], {"blocksize": 3, "mode": "CRD"}),
    ("SpaceToDepth", [normal(2, 3, 6, 9)], {"blocksize": 3}),
    ("OneHot", [ints([0, -1], [7, 2]), np.int64(3), np.float32([2, 5])], {"axis": 1}),
    ("Unique", [whole(np.float32, 3, 9, least=0, most=2)], {"outputs": 4, "axis": 1, "sorted": 0}),
    ("Unique", [WORDS], {"outputs": 4}),
    ("Gather", [WORDS, ints(3, 1)], {}),
    ("Cast", [np.array(["1.5", "-2e3", "+INF"], object)], {"to": onnx.TensorProto.FLOAT}),
    ("Cast", [ints(7, -END)], {"to": onnx.TensorProto.STRING}),
    ("ImageScaler", [normal(2, 3, 4, 5)], {"opset": 7, "scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
    ("Crop", [normal(1, 2, 6, 7)], {"opset": 7, "border": [1, 2, 3, 1]}),
    ("Crop", [normal(1, 2, 6, 7)], {"opset": 7, "border": [1, 2, 0, 0], "scale": [3, 4]}),
    ("Affine", [normal(9)], {"opset": 7, "alpha": 2.0, "beta": 3.0}),
    ("ScaledTanh", [normal(9)], {"opset": 7, "alpha": 2.0, "beta": 3.0}),
    ("ParametricSoftplus", [normal(9)], {"opset": 7, "alpha": 2.0, "beta": 3.0}),
    ("DynamicSlice", [normal(4, 5), ints(1), ints(3), ints(1)], {"opset": 9}),
    ("DynamicQuantizeLinear", [normal(300, 300)], {"outputs": 3}),
    ("QuantizeLinear", [normal(9, 5), np.float32([1, 2, 3, 4, 5]) / 99, whole(np.int8, 5)], {}),
    ("DequantizeLinear", [whole(np.int8, 3, 7), normal(3, 2)], {"block_size": 4}),
    ("DequantizeLinear", [whole(np.int32, 9), SCALE], {}),
    ("QuantizeLinear", [normal(9), SCALE, ZERO], MICROSOFT),
    ("QLinearAdd", [*QUANTIZED, CODES[1, :, :1], np.float32(0.0213), ZERO, *OUTPUT], MICROSOFT),
    ("QLinearMul", [*QUANTIZED, CODES[1], np.float32(0.0213), ZERO, *OUTPUT], MICROSOFT),
    ("QLinearSigmoid", [*QUANTIZED, *OUTPUT], MICROSOFT),
    ("QLinearLeakyRelu", [*QUANTIZED, *OUTPUT], {"alpha": 0.3, **MICROSOFT}),
    ("QLinearConcat", [*OUTPUT, *QUANTIZED, CODES[:, :2], *OUTPUT], {"axis": 1, **MICROSOFT}),
    ("QLinearWhere", [normal(9) > 0, *QUANTIZED, CODES[::-1], *OUTPUT, *OUTPUT], MICROSOFT),
    ("ArrayFeatureExtractor", [normal(5), ints(4, 0)], ML),
    ("Scaler", [whole(np.int64, 3, 2)], {"offset": [1.0, 2.0], "scale": [0.5, 3.0], **ML}),
    ("Normalizer", [normal(3, 4)], {"norm": "L1", **ML}),
    ("Normalizer", [normal(3, 4)], {"norm": "MAX", **ML}),
    ("Imputer", [np.float32([[1, np.nan]])], {"imputed_value_floats": [7.0], "replaced_value_float": np.nan, **ML}),
    ("CategoryMapper", [WORDS], {"cats_strings": ["c", "a"], "cats_int64s": [5, 6], **ML}),
]


@pytest.mark.parametrize(("op", "inputs", "options"), FORMS, ids=[form[0] for form in FORMS])
def test_form(op, inputs, options):
    check(op, *inputs, **options)


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_gather_from_packed_bytes(bits, zero_points):
    zeros = whole(np.uint8, 6, 3 if bits == 8 else 2, most=255) if zero_points else None
    inputs = whole(np.uint8, 6, 6 * bits, most=256), ints([5, 0], [-1, 2]), normal(6, 3), zeros
    check("GatherBlockQuantized", *inputs, bits=bits, block_size=16, **MICROSOFT)


@pytest.mark.parametrize("axis", [0, 1])
def test_gather_from_four_bit_integers(axis):
    data, zeros = (whole(np.int8, 5, size, least=-8, most=8).astype(ml_dtypes.int4) for size in (40, 3))
    indices = ints(4, 0, -1)
    check("GatherBlockQuantized", data, indices, normal(5, 3), zeros, gather_axis=axis, block_size=16, **MICROSOFT)


def test_quantized_softmax_and_mean():
    real = (CODES.astype(np.float32) - ZERO) * SCALE
    softmax = np.exp(real) / np.exp(real).sum(1, keepdims=True)
    model, feeds = one_node("QLinearSoftmax", [*QUANTIZED, np.float32(1 / 256), np.uint8(0)], axis=1, **MICROSOFT)
    model = onnx.load_from_string(model)
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("opset", 13))
    np.testing.assert_array_equal(session_of(model).run(feeds)["y0"], np.rint(softmax * 256).clip(0, 255))
    mean = compute("QLinearReduceMean", *QUANTIZED, *OUTPUT, axes=[0, 2], keepdims=0, **MICROSOFT)["y0"]
    np.testing.assert_array_equal(mean, np.rint(real.mean((0, 2)) / OUTPUT[0]) + OUTPUT[1])


GGUF_BLOCKS = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24),
    "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176),
    "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54),
    "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_BLOCKS)
def test_gguf_blocks_of_random_bytes(name):
    elements, size = GGUF_BLOCKS[name]
    stored = whole(np.uint8, 20 * size, most=256)
    model, feeds = one_node("DequantizePacked", [stored], opset=29, format=f"gguf:{name}", shape=[20, elements])
    (expected,) = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(session_of(model).run(feeds)["y0"], expected)


def test_opsets_that_onnxruntime_no_longer_runs():
    x, slopes = normal(2, 3, 3), np.float32([1, 2, 3])
    for actual, expected in [
        (compute("Add", x, slopes, opset=6, broadcast=1, axis=1), x + slopes[:, None]),
        (compute("Mul", x, slopes, opset=6, broadcast=1), x * slopes),
        (compute("PRelu", x, slopes, opset=6), np.where(x < 0, x * slopes[:, None], x)),
        (compute("Reshape", x, opset=1, shape=[0, -1]), x.reshape(2, 9)),
        (compute("Concat", x, x, opset=1), np.concatenate([x, x], 1)),
        (compute("Cast", x, opset=1, to="INT32"), x.astype(np.int32)),
        (compute("Pad", slopes, opset=1, paddings=[1, 0]), np.float32([0, 1, 2, 3])),
        (compute("Tile", x, np.float32(2), np.float32(1), opset=1), np.tile(x, (1, 2, 1))),
        (compute("ConstantFill", ints(2), opset=7, input_as_shape=1, extra_shape=[3], value=4.0), np.full((2, 3), 4)),
        (compute("GivenTensorFill", opset=7, shape=[3], values=slopes.tolist()), slopes),
    ]:
        np.testing.assert_array_equal(actual["y0"], expected)


def test_integer_extremes():
    least = np.int64(-END - 1)
    assert compute("Div", least, np.int64(-1))["y0"] == least
    assert compute("Mod", least, np.int64(-1))["y0"] == 0
    assert compute("Max", np.uint64(2**63 + 1), np.uint64(5))["y0"] == 2**63 + 1
    assert compute("Slice", ints(1, 2, 3), ints(-1), ints(least), ints(0), ints(least))["y0"].tolist() == [3]
    assert compute("ReduceMin", np.zeros(0, np.int8))["y0"] == 127


def test_random_operators_follow_their_distributions():
    sample = compute("RandomNormal", shape=[20000], mean=3.0, scale=2.0, seed=1.0)["y0"]
    np.testing.assert_allclose([sample.mean(), sample.std()], [3, 2], atol=0.05)
    sample = compute("RandomUniformLike", sample, low=2.0, high=4.0, seed=1.0)["y0"]
    np.testing.assert_allclose([sample.min(), sample.mean(), sample.max()], [2, 3, 4], atol=0.02)
    sample = compute("Bernoulli", np.full(20000, 0.2), seed=1.0)["y0"]
    np.testing.assert_allclose(sample.mean(), 0.2, atol=0.01)
    sample = compute("Multinomial", np.log(np.float32([[1, 3, 6]])), sample_size=20000, seed=1.0)["y0"]
    np.testing.assert_allclose(np.bincount(sample[0]) / 20000, [0.1, 0.3, 0.6], atol=0.01)


MISTAKES = [
    ("Gather", [normal(3, 2), ints(0, 3)], {}, "index 3 is out of range for a size of 3"),
    ("Gather", [normal(0, 2), ints(0)], {}, "index 0 is out of range"),
    ("GatherElements", [normal(3, 2), ints([-4, 0])], {}, "index -4 is out of range"),
    ("GatherElements", [normal(3, 2), ints([0, 0, 0])], {}, "do not fit"),
    ("GatherND", [normal(3, 2), ints([1, 2])], {}, "index 2 is out of range"),
    ("GatherND", [normal(3), ints([1, 2])], {}, "do not fit"),
    ("ScatterND", [normal(3), ints([END]), normal(1)], {}, "out of range"),
    ("ScatterND", [normal(3, 2), ints([0]), normal(1, 3)], {}, "updates must have the shape"),
    ("ScatterElements", [normal(3), ints(3), normal(1)], {"reduction": "add"}, "out of range"),
    ("TensorScatter", [normal(1, 4, 2), normal(1, 2, 2), ints(3)], {"opset": 24}, "do not fit a cache of 4"),
    ("Compress", [normal(2), np.array([False, False, True])], {}, "out of range"),
    ("ReverseSequence", [normal(3, 1), ints(4)], {}, "does not fit 3 steps"),
    ("Div", [ints(1), ints(0)], {}, "divided by zero"),
    ("Add", [normal(2), normal(3)], {}, "do not broadcast"),
    ("Reshape", [normal(5), ints(2, -1)], {}, "cannot become"),
    ("Reshape", [normal(4), ints(-2, -2)], {}, "would have the shape"),
    ("Reshape", [normal(2, 3), ints(5)], {}, "cannot become"),
    ("Squeeze", [normal(2, 3), ints(0, 1)], {}, "cannot be squeezed"),
    ("ReduceMax", [normal(2, 3), ints(1, -1)], {"keepdims": 0}, "given twice"),
    ("Slice", [normal(5), ints(0), ints(1), ints(0), ints(0)], {}, "a step is 0"),
    ("Split", [normal(5), ints(6, -1)], {"outputs": 2}, "cannot be split"),
    ("Concat", [normal(2, 3), normal(3, 3)], {"axis": 1}, "cannot be joined"),
    ("Transpose", [normal(2, 3)], {"perm": [1, 1]}, "given twice"),
    ("Pad", [normal(0), ints(1, 1)], {"mode": "reflect"}, "no elements to pad with"),
    ("TopK", [normal(3), ints(4)], {"outputs": 2}, "k is 4"),
    ("ArgMax", [normal(2, 0)], {"axis": 1}, "is empty"),
    ("Clip", [normal(2), normal(0)], {}, "one element"),
    ("Range", [np.int64(0), np.int64(1), np.int64(0)], {}, "delta is 0"),
    ("Expand", [normal(1), ints(2**40)], {}, "limit"),
    ("DequantizeLinear", [CODES, normal(4)], {}, "must have the shape"),
    ("Cast", [WORDS], {"to": onnx.TensorProto.FLOAT}, "not a number"),
]


@pytest.mark.parametrize(("op", "inputs", "options", "message"), MISTAKES, ids=[mistake[0] for mistake in MISTAKES])
def test_mistake(op, inputs, options, message):
    with pytest.raises(onnxscope.Error, match=message):
        compute(op, *inputs, **options)
