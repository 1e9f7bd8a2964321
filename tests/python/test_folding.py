"""What is computed ahead of a run is what a run would give, at every size, and takes little."""

import itertools
import math

import numpy as np
import onnx
import pytest

import onnxscope
from counting_support import model_of, ones, proto_of, shape_of, warning_kinds
from onnxscope import cost
from runtime_support import assert_agree, reference, session_of

BAND = """r = Range(zero, side, one) column = Unsqueeze(r, second) apart = Sub(column, r) far = Abs(apart)
    mask = Less(far, two)"""
NUMBERS = """int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 side = {1000}, int64[1] second = {1},
    int64[1] flat = {-1}"""


@pytest.mark.parametrize(
    ("ending", "shape"),
    [
        ("y = NonZero(mask)", [2, 2998]),
        ("line = Reshape(mask, flat) y = Compress(x, line)", [2998]),
        ("n = Cast<to = 7>(mask) m = Reshape(n, flat) total = ReduceSum(m) y = ConstantOfShape(total)", [2998]),
        ("at = NonZero(mask) rows = Gather(at, zero) y = Unique(rows)", [1000]),
        (
            """n = Cast<to = 7>(mask) least = ReduceMin<keepdims = 0>(n) all = Equal(least, one) y = If(all) <
               then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Reshape(x, flat) }>""",
            [1_000_000],
        ),
    ],
    ids=["NonZero", "Compress", "a sum", "Unique", "If"],
)
def test_a_mask_of_a_million_elements_decides_a_shape(ending, shape):
    assert shape_of(model_of(f"(float[1000, 1000] x) => (y) <{NUMBERS}> {{ {BAND} {ending} }}")) == shape


@pytest.mark.parametrize("as_node", [False, True])
def test_a_stored_mask_decides_a_shape(as_node):
    mask = np.random.default_rng(0).random((1000, 1000)) < 0.3
    model = proto_of("() => (y) { y = NonZero(mask) }", mask=mask)
    if as_node:
        model.graph.node.append(onnx.helper.make_node("Constant", [], ["mask"], value=model.graph.initializer.pop()))
    assert shape_of(model.SerializeToString()) == [2, mask.sum()]


def test_a_mask_past_the_budget_leaves_a_symbol():
    model = model_of("() => (y) <int64[2] s = {40000, 40000}> { mask = ConstantOfShape(s) y = NonZero(mask) }")
    assert shape_of(model) == [2, "nonzero_1_count"]


def test_a_weight_that_decides_nothing_is_not_computed_with():
    seen = []

    @cost.NODEPROFILER_REGISTRY.register()
    class Witness:
        def __init__(self, nodeproto): ...

        def infer_shape(self, intensors):
            seen.append(intensors[0].any())
            return intensors

        def profile(self, intensors, outtensors):
            return 0, 0

    try:
        cost.analyze(model_of("() => (y) { t = Transpose(w) y = my.Witness(t) }", w=ones(300, 300)))
    finally:
        del cost.NODEPROFILER_REGISTRY["Witness"]
    assert seen and not any(seen)


@pytest.mark.parametrize(("kind", "dtype"), [("double", np.float64), ("float", np.float32)])
@pytest.mark.parametrize(
    "steps",
    [
        "t = Identity(joined)",
        "t = Where(yes, joined, x)",
        "u = Add(joined, big) t = Sub(u, big)",
        "u = Mul(joined, joined) t = Mul(u, joined)",
        "t = Reciprocal(joined)",
        "t = Cast<to = 11>(joined)",
        "u = Cast<to = 1>(joined) t = Cast<to = 11>(u)",
    ],
)
def test_constants_beside_data_keep_every_bit(kind, dtype, steps):
    constants = np.array([math.pi, 0.1, 1 / 3, -0.0, 0.25, 1 + 2**-40, 16777217, 0.7], dtype)
    text = f"""({kind}[1] x) => (y) <bool yes = {{1}}> {{
        joined = Concat<axis = 0>(c, x) {steps} y = Gather(t, at) }}"""
    model = model_of(text, c=constants, big=dtype(2**23 if dtype == np.float32 else 2**52), at=np.array(0))
    for index in range(len(constants)):
        proto = onnx.load_from_string(model)
        proto.graph.initializer[-1].CopyFrom(onnx.numpy_helper.from_array(np.array(index), "at"))
        one, feeds = proto.SerializeToString(), {"x": np.ones(1, dtype)}
        assert session_of(one).run(feeds)["y"].tobytes() == reference(one, feeds)["y"].tobytes(), constants[index]


@pytest.mark.parametrize(
    "steps",
    [
        "rest = Slice(x, one, end, zero) t = Mul(rest, x)",
        "t = Add(x, z)",
        "m = Shape(z) t = Expand(x, m)",
        "t = Slice(x, minus, before, zero, minus)",
        "m = Shape<end = 1>(z) form = Concat<axis = 0>(m, minus) t = Reshape(x, form)",
        "form = Concat<axis = 0>(minus, n) t = Reshape(x, form)",
    ],
)
@pytest.mark.parametrize(
    "question",
    [
        "y = Identity(size)",
        "y = Sub(size, n)",
        "y = Less(size, n)",
        "y = Less(size, one)",
        "k = Shape<end = 1>(z) y = Equal(size, k)",
    ],
)
def test_sizes_hold_for_empty_inputs(steps, question):
    model = model_of(f"""(float[N, 2] x, float[M, 2] z) => (y) <int64[1] zero = {{0}}, int64[1] one = {{1}},
        int64[1] minus = {{-1}}, int64[1] end = {{{2**63 - 1}}}, int64[1] before = {{{-(2**63)}}}> {{
        n = Shape<end = 1>(x) {steps} size = Shape<end = 1>(t) {question} }}""")
    session, compared = session_of(model), 0
    for n, m in itertools.product(range(3), repeat=2):
        feeds = {"x": ones(n, 2), "z": ones(m, 2)}
        try:
            expected = reference(model, feeds)
        except Exception:  # these sizes do not go together
            continue
        assert_agree(session.run(feeds), expected)
        compared += 1
    assert compared >= 3


def test_the_formula_of_a_broadcast_holds_at_zero():
    model = model_of("(float[past] x, float[cached] z) => (y) { t = Add(x, z) y = Mul(t, x) }")
    report = cost.analyze(model, dims={"past": 3, "cached": 3})
    (formula,) = report.model.outputs[0].shape_formula
    for past, cached in [(0, 1), (1, 0), (0, 0), (1, 5), (5, 1), (5, 5)]:
        assert (eval(formula, {"past": past, "cached": cached}),) == np.broadcast_shapes((past,), (cached,))


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "LpPool"])
def test_a_pool_larger_than_its_input_is_as_onnxruntimes_and_is_reported(operator, stride):
    model = model_of(
        f"(float[1, 2, 2, 7] x) => (y) {{ y = {operator}<kernel_shape = [3, 3], strides = [{stride}, 1]>(x) }}"
    )
    feeds = {"x": -np.arange(28, dtype=np.float32).reshape(1, 2, 2, 7)}
    expected = reference(model, feeds)
    assert tuple(shape_of(model)) == expected["y"].shape
    assert warning_kinds(cost.analyze(model)) == ["window-too-large"]
    assert_agree(session_of(model).run(feeds), expected)


@pytest.mark.parametrize(
    "node",
    [
        "Conv(x, w)",
        "Conv<strides = [4]>(x, w)",
        "Conv<dilations = [2], pads = [1, 1]>(x, w)",
        "ConvTranspose<pads = [2, 2]>(x, w)",
    ],
)
def test_a_convolution_without_an_output_is_refused(node):
    with pytest.raises(onnxscope.InputError, match=r"does not fit|would have the size 0"):
        cost.analyze(model_of(f"(float[1, 1, 2] x) => (y) {{ y = {node} }}", w=ones(1, 1, 3)))
