"""What each pass makes of a case and of its near misses. Every result is held against onnxruntime."""

import json

import numpy as np
import pytest

import onnxscope
from rewrite_support import assert_same_results, model_of, nodes_of, op_types, rewritten
from runtime_support import normal

WEIGHTS = {
    **{name: np.float32(value) for name, value in {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3}.items()},
    **{"six": np.float32(6), "root2": np.float32(2**0.5), "bend": np.float32(0.044715), "tiny": np.float32(1e-5)},
    **{"slope": np.float32((2 / np.pi) ** 0.5), "magic": np.float32(3 << 22), "deep": np.ones([1] * 5, "f")},
    **{name: abs(normal(4, seed=seed)) for seed, name in enumerate(["gain", "bias", "mean", "variance"])},
    **{"filters": normal(4, 4, 3, 3), "grouped": normal(4, 2, 3, 3), "channels": normal(4, 1, 1)},
    **{"matrix": normal(8, 8), "narrow": normal(8, 4), "row": normal(8), "zeros": np.zeros(8, "f")},
    **{f"i{n}": np.int64(n) for n in range(4)},
    **{f"l{n}": np.int64([n]) for n in range(9)},
    **{"last": np.int64([-1]), "far": np.int64([2**62]), "flat": np.int64([-1, 8]), "yes": np.array(True)},
    **{"margins": np.int64([0, 0, 1, 0, 0, 0, 2, 1]), "unmoved": np.zeros(8, np.int64)},
    **{"codes": (normal(8, 8) * 20).astype(np.int8), "offset": np.int8(0), "vast": np.int64([600, 600])},
}
CONV = "c = Conv<pads = [1, 1, 1, 1]>(x, filters, bias)"
NORMALIZED = "BatchNormalization(c, gain, bias, mean, variance)"
CENTRED = "m = ReduceMean(x, last) d = Sub(x, m) s = Pow(d, two) v = ReduceMean(s, last) e = Add(v, tiny) r = Sqrt(e)"
GELU = "a = Div(x, root2) b = Erf(a) c = Add(b, one) d = Mul(x, c)"
SIZES = "s = Shape(x) a = Gather(s, i0) n = Unsqueeze(a, l0) b = Gather(s, i2) h = Unsqueeze(b, l0)"
ROWS = "f = Reshape(x, flat)"
SWAP = "Transpose<perm = [0, 2, 1, 3]>"


def branches(then, otherwise="e = Neg(x)"):
    return f"<then_branch = a () => (float[] t) {{ {then} }}, else_branch = b () => (float[] e) {{ {otherwise} }}>"


# The body of a graph from x [N, 4, H, 8] to y, the nodes that it must come to, and an opset other than 18.
CASES = [
    # Constants
    ("t = Transpose(matrix) u = Add(t, row) y = MatMul(x, u)", "MatMul"),
    ("k = Constant<value_floats = [1.0, 2.0]>() m = ReduceSum(k) y = Pow(x, m)", "Pow"),
    ("k = ConstantOfShape<value = float[1] {2}>(vast) m = ReduceSum(k) y = Add(x, m)", "Add"),
    ("k = ConstantOfShape(vast) m = ReduceMax<keepdims = 0>(x) y = Add(k, m)", "ConstantOfShape ReduceMax Add"),
    (
        "w = DequantizeLinear(codes, half, offset) t = Transpose(w) y = MatMul(x, t)",
        "DequantizeLinear Transpose MatMul",
    ),
    (
        "q = QuantizeLinear(matrix, half, offset) w = DequantizeLinear(q, half, offset) y = MatMul(x, w)",
        "QuantizeLinear DequantizeLinear MatMul",
    ),
    # Shapes
    (f"{SIZES} t = Concat<axis = 0>(n, l4, last) y = Reshape(x, t)", "Reshape"),
    (f"{SIZES} t = Concat<axis = 0>(n, l2, l2, h, l8) y = Reshape(x, t)", "Shape Gather Gather Concat Reshape"),
    (f"{SIZES} p = Mul(n, h) t = Concat<axis = 0>(p, l4, l8) y = Reshape(x, t)", "Reshape"),
    (f"{SIZES} t = Concat<axis = 0>(l2, n, l1, h, l1) y = Expand(x, t)", "Expand"),
    (f"{SIZES} t = Concat<axis = 0>(h, n) y = ConstantOfShape(t)", "Shape Gather ConstantOfShape"),
    ("s = Shape(x) a = Gather(s, i2) h = Unsqueeze(a, l0) y = ConstantOfShape(h)", "Shape ConstantOfShape"),
    ("s = Shape(x) a = Gather(s, i1) f = Cast<to = 1>(a) y = Add(x, f)", "Add"),
    (
        "r = Relu(x) s = Shape(r) a = ConstantOfShape(s) t = Shape(x) b = Expand(two, t) y = Max(a, b)",
        "Shape ConstantOfShape Expand Max",
    ),
    # Dead nodes, no-ops and known branches
    ("a = Relu(x) b = Tanh(a) y = Sin(x)", "Sin"),
    ("a = Identity(x) b = Dropout(a) c = Cast<to = 1>(b) d = Pad(c, unmoved) e = Sin(d) y = Identity(e)", "Sin"),
    ("a = Add(zeros, x) b = Mul(a, one) c = Slice(b, l0, far, l2) d = Concat<axis = 1>(c) y = Sin(d)", "Sin"),
    ("y = Mul(x, one)", "Identity"),
    ("y = Mul(x, deep)", "Mul"),
    ("y = Sub(zero, x)", "Sub"),
    ("y = Slice(x, l0, l8, l2)", "Slice"),
    ("y = Slice(x, last, l0, l3, last)", "Slice"),
    (f"y = If(yes) {branches('t = Sin(x)')}", "Sin"),
    (f"s = Shape(x) a = Gather(s, i1) c = Equal(a, i3) y = If(c) {branches('t = Sin(x)')}", "Neg"),
    (
        f"s = Shape(x) a = Gather(s, i0) c = Equal(a, i2) y = If(c) {branches('u = Mul(x, one) t = Sin(u)')}",
        "Shape Gather Equal If Sin Neg",
    ),
    (f"p = If(yes) {branches('t = Sin(x)')} q = If(yes) {branches('t = Cos(x)')} y = Sub(p, q)", "Sin Cos Sub"),
    # Equal nodes
    ("a = Mul(x, row) b = Mul(row, x) c = Sin(a) d = Sin(b) y = Max(c, d)", "Mul Sin Max"),
    ("a = Elu<alpha = 0.5>(x) b = Elu<alpha = 2.0>(x) y = Sub(a, b)", "Elu Elu Sub"),
    ("a = Sub(x, row) b = Sub(row, x) y = Max(a, b)", "Sub Sub Max"),
    # Scales, biases and padding
    (f"{CONV} n = {NORMALIZED} a = Mul(channels, n) b = Sub(a, channels) y = Div(b, two)", "Conv"),
    (f"c = ConvTranspose<group = 2>(x, grouped) y = {NORMALIZED}", "ConvTranspose"),
    (f"c = Relu(x) n = {NORMALIZED} a = Mul(n, channels) y = Add(a, three)", "Relu BatchNormalization"),
    ("h = Div(x, two) y = Conv(h, filters, bias)", "Conv"),
    ("m = MatMul(x, matrix) y = Mul(m, row)", "MatMul"),
    (f"{ROWS} c = MatMul(f, narrow) y = {NORMALIZED}", "Reshape Gemm"),
    (f"{ROWS} g = Gemm<beta = 2.0, transB = 1>(f, matrix, row) a = Mul(g, row) y = Add(a, one)", "Reshape Gemm"),
    ("p = Pad(x, margins) y = Conv<pads = [1, 0, 0, 1]>(p, filters)", "Conv"),
    ("p = Pad(x, margins, one) y = Conv(p, filters)", "Pad Conv"),
    (f"{CONV} y = Add(c, row)", "Conv Add"),
    (f"{CONV} y = Sub(channels, c)", "Conv Sub"),
    (f"{CONV} n = {NORMALIZED} y = Add(n, c)", "Conv BatchNormalization Add"),
    (f"{CONV} a = Add(c, magic) y = Sub(a, magic)", "Conv Add Sub"),
    (f"{GELU} g = Mul(d, half) y = MatMul(g, matrix)", "Div Erf Add Mul Mul MatMul"),
    (
        f"{CONV} n = {NORMALIZED} q = Div(x, n) a = Atan(q) m = MatMul(a, matrix) y = Mul(m, row)",
        "Conv BatchNormalization Div Atan MatMul",
    ),
    # Transposes, Reshapes, Casts and Slices
    (f"a = {SWAP}(x) b = {SWAP}(a) y = Sin(b)", "Sin"),
    (f"a = {SWAP}(x) y = Transpose(a)", "Transpose"),
    (f"a = {SWAP}(x) b = Mul(a, two) c = Tanh(b) y = {SWAP}(c)", "Mul Tanh"),
    (f"a = {SWAP}(x) b = Softmax<axis = 1>(a) y = {SWAP}(b)", "Transpose Softmax Transpose"),
    ("a = Unsqueeze(x, l1) y = Unsqueeze(a, l0)", "Unsqueeze"),
    ("a = Unsqueeze(x, l1) b = Squeeze(a, l1) y = Sin(b)", "Sin"),
    ("a = Flatten(x) y = Reshape(a, flat)", "Reshape"),
    ("a = Flatten<axis = 3>(x) t = Concat<axis = 0>(l0, l2, l4) y = Reshape(a, t)", "Reshape"),
    ("a = Cast<to = 11>(x) b = Cast<to = 1>(a) y = Sin(b)", "Sin"),
    ("a = Cast<to = 6>(x) y = Cast<to = 1>(a)", "Cast Cast"),
    ("a = Cast<to = 10>(x) y = Cast<to = 1>(a)", "Cast Cast"),
    ("p = Less(x, zero) a = Cast<to = 7>(p) y = CastLike(a, x)", "Less Cast"),
    ("a = Slice(x, l1, l3, l1) y = Slice(a, l0, last, l2)", "Slice"),
    ("a = Slice(x, l1, far, l2) y = Slice(a, l1, far, l2)", "Slice Slice"),
    ("n = Neg(x) a = Concat<axis = 3>(x, n) y = Concat<axis = -1>(n, a)", "Neg Concat"),
    # Operators that the opset has
    (f"{ROWS} t = Transpose(f) m = MatMul(t, f) y = Add(row, m)", "Reshape Gemm"),
    (f"{ROWS} m = MatMul(f, matrix) y = Add(m, deep)", "Reshape MatMul Add"),
    ("m = MatMul(x, matrix) y = Add(m, row)", "MatMul Add"),
    (f"{CENTRED} n = Div(d, r) g = Mul(n, row) y = Add(g, row)", "LayerNormalization"),
    (f"{CENTRED} y = Div(d, r)", "LayerNormalization"),
    (f"{CENTRED} n = Div(d, r) y = Add(n, m)", "ReduceMean Sub Pow ReduceMean Add Sqrt Div Add"),
    (f"{CENTRED} n = Div(d, r) y = Add(n, m)", "ReduceMean Sub RMSNormalization Add", 23),
    (f"{GELU} y = Mul(d, half)", "Gelu", 20),
    ("a = Div(x, two) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)", "Div Erf Add Mul Mul", 20),
    (
        "h = Mul(x, half) p = Mul(x, bend) q = Mul(x, p) a = Mul(q, x) b = Add(x, a) c = Mul(b, slope) t = Tanh(c)"
        " g = Add(t, one) y = Mul(h, g)",
        "Gelu",
        20,
    ),
    ("a = Add(x, three) b = Clip(a, zero, six) d = Mul(x, b) y = Div(d, six)", "HardSwish"),
    ("a = Add(x, three) b = Clip(a, zero, six) d = Mul(x, b) y = Div(d, six)", "HardSigmoid Mul", 13),
    ("a = Mul(x, root2) s = Sigmoid(a) y = Mul(s, x)", "Mul Sigmoid Mul", 24),
    ("m = ReduceMax(x, l1) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, l1) y = Div(e, s)", "Softmax"),
]


@pytest.mark.parametrize("case", CASES, ids=[f"{i}-{case[1]}" for i, case in enumerate(CASES)])
def test_case(case):
    body, expected, *opset = case
    model = model_of(f"(float[N, 4, H, 8] x) => (float[] y) {{ {body} }}", *opset, **WEIGHTS)
    result = rewritten(model)
    assert op_types(result) == expected
    assert_same_results(model, result, {"x": 3 * normal(2, 4, 6, 8)}, {"x": normal(1, 4, 11, 8)})
    read = {name for node in nodes_of(result.graph) for name in node.input}
    assert {tensor.name for tensor in result.graph.initializer} <= read


FORMED = {
    "Gelu": f"{GELU} y = Mul(d, half)",
    "HardSwish": "a = Add(x, three) b = Clip(a, zero, six) d = Mul(x, b) y = Div(d, six)",
    "LayerNormalization": f"{CENTRED} y = Div(d, r)",
    "RMSNormalization": "s = Mul(x, x) v = ReduceMean(s, last) e = Add(v, tiny) r = Sqrt(e) y = Div(x, r)",
    "Gemm": "m = MatMul(x, matrix) y = Add(m, row)",
}


@pytest.mark.parametrize("op_type", FORMED)
@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("float16", "f2"), ("double", "f8")])
def test_onnxruntime_runs_what_is_formed_at_every_opset(op_type, name, dtype):
    weights = {key: value.astype(dtype) if value.dtype.kind == "f" else value for key, value in WEIGHTS.items()}
    feeds = [{"x": normal(rows, 8).astype(dtype)} for rows in (3, 0)]
    for opset in range(18, 26):
        model = model_of(f"({name}[N, 8] x) => ({name}[N, 8] y) {{ {FORMED[op_type]} }}", opset, **weights)
        if (result := rewritten(model)).graph.node != model.graph.node:
            assert_same_results(model, result, *feeds, tolerance=4e-3 if name == "float16" else 1e-5)
    assert (op_types(result) == op_type) == (name != "double" or op_type == "Gemm")


def test_attention_is_formed_only_where_the_operator_does_the_same():
    text = "(float[2, 4, 6, 8] x, float[6, 6] mask) => (float[] y) {{ k = Transpose<perm = [0, 1, 3, 2]>(x)"
    text += " s = MatMul(x, k) a = Div(s, two) b = {} p = Softmax(b) y = MatMul(p, x) }}"
    feeds = {"x": normal(2, 4, 6, 8), "mask": np.full((6, 6), np.finfo(np.float32).min)}
    for step, expected in ("Identity(a)", "Attention"), ("Add(a, mask)", "Transpose MatMul Div Add Softmax MatMul"):
        model = model_of(text.format(step), 23, **WEIGHTS)
        result = rewritten(model)
        assert op_types(result) == expected
        assert_same_results(model, result, feeds)


@pytest.mark.parametrize("name", ["N", "None", "unk__1", "?"])
def test_sizes_that_only_share_a_name_are_not_taken_to_be_equal(name):
    model = model_of("(float[N, 4] x, float[N, 4] z) => (float[] y) { s = Shape(z) y = Expand(x, s) }")
    for info in model.graph.input:
        info.type.tensor_type.shape.dim[0].dim_param = name
    assert_same_results(model, rewritten(model), {"x": normal(1, 4), "z": normal(3, 4)})


def test_stale_shapes_are_neither_believed_nor_kept():
    model = model_of(
        """(float[N, 4] x) => (float[1, 4] y, int64[2] s, int64[2] t) <float[1, 4] r, int64[2, 7] found, float[9] gone>
        { r = Relu(x) s = Shape(r) found = NonZero(r) t = Shape(found) y = Neg(r) }"""
    )
    result = rewritten(model)
    assert op_types(result) == "Relu Shape NonZero Shape Neg"
    assert [info.name for info in result.graph.value_info] == ["r", "found"]
    declared = {info.name: info.type.tensor_type.shape.dim for info in [*result.graph.value_info, *result.graph.output]}
    assert [declared[name][0].dim_param for name in ("r", "y")] == ["N", "N"]
    assert not declared["found"][1].HasField("dim_value")


def test_a_minus_one_is_not_put_beside_a_size_that_may_be_zero():
    model = model_of(
        """(float[N, H, W] x) => (float[] y) { s = Shape(x) n = Gather(s, l0) h = Gather(s, l1) w = Gather(s, l2)
        p = Mul(h, w) t = Concat<axis = 0>(n, p) y = Reshape(x, t) }""",
        **WEIGHTS,
    )
    assert_same_results(model, rewritten(model), {"x": normal(0, 2, 3)}, {"x": normal(2, 2, 3)})


def test_sizes_that_pass_through_floats_are_rounded_as_floats_are():
    model = model_of(
        """(float[N] x) => (bool y) { n = Size(x) f = Cast<to = 1>(n) a = Mul(f, tenth) b = Mul(a, ten)
        y = Equal(b, f) }""",
        tenth=np.float32(0.1),
        ten=np.float32(10),
    )
    assert_same_results(model, rewritten(model), *({"x": normal(n)} for n in range(1, 20)))


def test_random_operators_are_neither_folded_nor_merged():
    model = model_of(
        """() => (float[] y) { a = RandomNormalLike(row) b = RandomNormalLike(row) c = Dropout(row, half, yes)
        d = Dropout(row, half, yes) y = Sum(a, b, c, d) }""",
        **WEIGHTS,
    )
    assert op_types(rewritten(model)) == op_types(model)


def test_outputs_keep_their_names_even_where_they_are_equal():
    model = model_of(
        """(float[2] x) => (float[2] a, float[2] b, float[2] c, float[2] x, float k)
        { a = Sin(x) b = Sin(x) c = Identity(x) k = Add(one, two) }""",
        **WEIGHTS,
    )
    result = rewritten(model)
    assert op_types(result) == "Sin Identity Identity"
    assert_same_results(model, result, {"x": normal(2)})


def test_large_weights_that_others_read_are_not_stored_twice():
    model = model_of(
        """(float[2, 300] x) => (float[] y, float[] z) { t = Transpose(w) a = MatMul(x, t) y = Relu(a)
        m = MatMul(x, w) z = Mul(m, two) }""",
        w=normal(300, 300),
        two=np.float32(2),
    )
    result = rewritten(model)
    assert op_types(result) == "Gemm Relu MatMul Mul"
    assert result.ByteSize() < model.ByteSize() + 1000
    assert_same_results(model, result, {"x": normal(2, 300)})


def test_many_constants_together_do_not_grow_the_file_by_much():
    body = " ".join(
        f"k{i} = ConstantOfShape<value = float[1] {{{i + 1}}}>(s) v{i + 1} = Max(v{i}, k{i})" for i in range(50)
    )
    model = model_of(f"(float[1] v0) => (float[] v50) {{ {body} }}", s=np.int64([10_000]))
    assert rewritten(model).ByteSize() < 2 * model.ByteSize()


def test_equal_weights_are_merged_and_nearly_equal_ones_are_not():
    weight = normal(40, 40)
    other = weight.copy()
    other[20, 20] += 1
    model = model_of(
        "(float[40, 40] x) => (float[] y) { y = Sum(x, a, b, c, d, e) }",
        a=weight,
        b=other,
        c=weight,
        d=other,
        e=weight[0],
    )
    result = rewritten(model)
    assert list(result.graph.node[0].input) == ["x", "a", "b", "a", "b", "e"]
    assert len(result.graph.initializer) == 3


def test_quantized_nodes_stay_as_engines_expect_them():
    model = model_of(
        """(int8[2, 8] x) => (int8[] y, int8[] z) { a = DequantizeLinear(x, half, offset)
        b = DequantizeLinear(x, half, offset) w = DequantizeLinear(codes, half, offset) m = MatMul(a, w) n = Add(m, row)
        y = QuantizeLinear(n, half, offset) r = Relu(b) z = QuantizeLinear(r, half, offset) }""",
        **WEIGHTS,
    )
    assert rewritten(model).graph.node == model.graph.node


def test_float16_weights_are_not_scaled_out_of_their_range():
    text = "(float16[1, 4, 5, 5] x) => (float16[] y) { c = Conv(x, w) y = Mul(c, k) }"
    for factor, expected in (0.25, "Conv"), (1e-4, "Conv Mul"):
        model = model_of(text, w=normal(4, 4, 3, 3).astype(np.float16), k=np.float16(factor))
        result = rewritten(model)
        assert op_types(result) == expected
        assert_same_results(model, result, {"x": normal(1, 4, 5, 5).astype(np.float16)}, tolerance=1e-2)


def test_initializers_that_are_inputs_are_constants_only_once_frozen():
    model = model_of("(float[2] x, float[2] w) => (float[2] y) { n = Neg(w) y = Add(x, n) }", w=normal(2))
    assert [info.name for info in rewritten(model).graph.input] == ["x"]
    kept = rewritten(model, skip=["freeze-initializers"])
    assert_same_results(model, kept, {"x": normal(2)}, {"x": normal(2), "w": normal(2, seed=1)})


@pytest.mark.parametrize("skip", [[], ["freeze-initializers"]])
def test_ir_version_3_is_raised_where_an_initializer_is_no_input(skip):
    model = model_of(
        "(float[2] x, float[2] w) => (float[2] y) { k = Constant<value = float[2] {1, 2}>() y = Sum(x, w, k) }",
        opset=8,
        ir_version=3,
        w=normal(2),
    )
    result = rewritten(model, skip=skip)
    assert result.ir_version == 4
    assert_same_results(model, result, {"x": normal(2)})
    assert rewritten(model, passes=[]) == model


def test_old_broadcasting_is_left_alone():
    model = model_of(
        """(float[2, 3] x, float[3, 3] w, float[2] b) => (float[2, 3] y)
        { m = MatMul(x, w) y = Add<broadcast = 1, axis = 0>(m, b) }""",
        opset=6,
    )
    assert op_types(rewritten(model)) == "MatMul Add"


def test_unknown_operators_stay_and_what_they_declare_is_not_baked_in():
    model = model_of(
        """(float[2] x) => (int64[1] s, float[2] y) <float[2] a> { i = Identity(x) a = my.Draw(i) b = my.Draw(x)
        unused = my.Draw(x) s = Shape(a) y = Add(a, b) }""",
        imports=', "my" : 1',
    )
    result = rewritten(model)
    assert op_types(result) == "Draw Draw Shape Add"
    assert result.graph.value_info == model.graph.value_info


LOOP = """(float[N] x, int64 trips) => (float[] y, float[] all) {{ outer = Identity(x) y, all = Loop(trips, yes, x)
    <body = b (int64 i, bool go, float[] {0}) => (bool on, float[] next, float each) {{ on = Identity(go) {1} }}> }}"""


def test_what_changes_from_trip_to_trip_is_not_folded():
    body = "next = Concat<axis = 0>(v, outer) n = Size(v) f = Cast<to = 1>(n) k = Add(one, two) each = Mul(f, k)"
    model = model_of(LOOP.format("v", body), **WEIGHTS)
    result = rewritten(model, dims={"N": 2})
    assert op_types(result) == "Loop Concat Size Cast Mul"
    assert_same_results(model, result, {"x": normal(2), "trips": np.array(3)})


def test_a_name_that_a_subgraph_shadows_is_not_captured_by_mistake():
    model = model_of(LOOP.format("x", "next = Sub(x, outer) each = ReduceSum<keepdims = 0>(x)"), **WEIGHTS)
    assert_same_results(model, rewritten(model), {"x": normal(2), "trips": np.array(3)})


def test_an_if_loses_the_outputs_that_nothing_reads():
    model = model_of(
        """(float[2] x, bool c) => (float[2] y) { unused, y = If(c) <
        then_branch = a () => (float[2] p, float[2] q) { p = Sin(x) q = Cos(x) },
        else_branch = b () => (float[2] r, float[2] s) { r = Tan(x) s = Identity(x) }> }"""
    )
    result = rewritten(model)
    assert op_types(result) == "If Cos Identity"
    assert_same_results(model, result, *({"x": normal(2), "c": np.array(c)} for c in (True, False)))


def test_a_folded_node_keeps_its_name_and_metadata_and_tells_its_origins():
    model = model_of(f"(float[1, 4, 5, 5] x) => (float[] y) {{ {CONV} n = {NORMALIZED} y = Relu(n) }}", **WEIGHTS)
    for node in model.graph.node:
        node.name = f'the "{node.op_type}"'
        node.metadata_props.add(key="namespace", value=node.op_type)
    conv, relu = rewritten(model).graph.node
    assert (conv.name, conv.output, relu) == ('the "Conv"', ["n"], model.graph.node[2])
    assert not {"filters", "bias"}.intersection(conv.input)
    metadata = {entry.key: entry.value for entry in conv.metadata_props}
    assert metadata["namespace"] == "Conv"
    assert json.loads(metadata["onnxscope.origins"]) == ['the "Conv"', 'the "BatchNormalization"']


def test_a_long_chain_takes_no_deep_recursion():
    count = 20_000
    body = " ".join(
        f"v{i + 1} = {'Identity' if i % 2 else 'Neg'}(v{i}) dead{i + 1} = Sin(dead{i})" for i in range(count)
    )
    model = model_of(f"(float[2] v0, float[2] dead0) => (float[2] y) {{ {body} y = Cos(v{count}) }}")
    assert [node.op_type for node in onnxscope.rewrite(model).graph.node] == ["Cos"]


def trips(body, outputs="float[] next, float[] each"):
    signature = f"b (int64 i, bool go, float[] v) => (bool on, {outputs})"
    return f"y, z = Loop(n, yes, x) <body = {signature} {{ on = Identity(go) {body} }}>"


# Graphs from x [N, 8], n and c to y and z, whose subgraphs and sequences passes might trip over.
AWKWARD = [
    trips("next = Add(row, row) each = Neg(row)"),
    trips("next = Sin(v) each = Sin(v)"),
    trips("next = Identity(v) each = Identity(x)"),
    trips("o = Sin(x) next = Mul(o, one) f = Cast<to = 1>(i) each = Add(f, zero)"),
    trips("next = Transpose(v) s = Shape(v) f = Cast<to = 1>(s) each = Identity(f)"),
    trips("next = Unsqueeze(v, l0) s = Shape(v) r = Size(s) each = Cast<to = 1>(r)"),
    trips("r = Range(i0, i, i1) k = Size(r) f = Cast<to = 1>(k) next = Add(v, f) each = Identity(f)"),
    trips(f"first = Equal(i, i0) next = If(first) {branches('t = Sin(v)')} each = Identity(v)"),
    "y, z = Scan(row, x) <num_scan_inputs = 1, body = b (float[8] s, float[8] v) => (float[8] t, float[8] o)"
    " { a = Mul(v, one) t = Add(s, a) o = Add(a, s) }>",
    f"y = If(c) {branches('t = Neg(row)', 'e = Identity(row)')} z = Identity(y)",
    f"y = If(yes) {branches('t = Identity(x)')} z = If(yes) {branches('t = Neg(row)')}",
    f"z = Sin(x) y = If(c) {branches('t = Sin(x)', 'u = Sin(x) e = Cos(u)')}",
    f"y = If(c) {branches('k = Neg(matrix) t = MatMul(x, k)', 'k = Neg(matrix) e = MatMul(x, k)')} z = Abs(y)",
    f"p = If(c) {branches('t = Flatten<axis = 0>(x)')} s = Shape(p) y = Cast<to = 1>(s) z = Reshape(p, flat)",
    f"p = If(c) {branches('t = Unsqueeze(x, l0)')} s = Shape(p) y = Cast<to = 1>(s) z = Add(p, zeros)",
    "s = SplitToSequence<axis = 1>(x) t = Identity(s) y = SequenceAt(t, i1) z = ConcatFromSequence<axis = 0>(t)",
    "s = SequenceConstruct(row, zeros) y = SequenceAt(s, i0) l = SequenceLength(s) z = Cast<to = 1>(l)",
    "o = Optional(x) h = OptionalHasElement(o) y = Cast<to = 1>(h) z = OptionalGetElement(o)",
    "k = Greater(x, zero) a = NonZero(k) j = Less(x, zero) b = NonZero(j) s = Shape(a) t = Shape(b)"
    " y = Cast<to = 1>(s) z = Cast<to = 1>(t)",
    "y, unread = Split<axis = 1, num_outputs = 2>(x) unused, z = Split<axis = 1, num_outputs = 2>(x)",
    "y, z = Split<num_outputs = 2>(row)",
    "y, m = Dropout(x) z = Cast<to = 1>(m)",
    'k = Constant<value_strings = ["1.5", "2"]>() j = Concat<axis = 0>(k, k) y = Cast<to = 1>(j) z = Neg(x)',
]


@pytest.mark.parametrize("body", AWKWARD, ids=range(len(AWKWARD)))
@pytest.mark.parametrize("dims", [{}, {"N": 3}])
def test_awkward_graph(body, dims):
    model = model_of(f"(float[N, 8] x, int64 n, bool c) => (float[] y, float[] z) {{ {body} }}", **WEIGHTS)
    feeds = [{"x": normal(3, 8), "n": np.array(n), "c": np.array(n > 1)} for n in (1, 4)]
    assert_same_results(model, rewritten(model, dims=dims), *feeds)
