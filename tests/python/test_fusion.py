"""Fused models agree with onnxruntime's unfused results, and every node stays accounted for."""

import numpy as np
import onnx
import pytest

from onnxscope import InputError
from runtime_support import assert_agree, model_of, normal, reference, session_of

WEIGHTS = {
    "second": np.array([1]),
    **{name: np.float32(value) for name, value in {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3}.items()},
    **{"six": np.float32(6), "root2": np.float32(2**0.5), "bend": np.float32(0.044715), "tiny": np.float32(1e-5)},
    **{"slope": np.float32((2 / np.pi) ** 0.5), "lowest": np.finfo(np.float32).min, "deep": np.full([1] * 5, 0.5, "f")},
    **{name: abs(normal(4, seed=seed)) for seed, name in enumerate(["gain", "bias", "mean", "variance"])},
    **{"filters": normal(4, 4, 3, 3), "channels": normal(4, 1, 1), "matrix": normal(8, 8), "row": normal(8)},
    **{"last": np.array([-1]), "margins": np.array([0, 0, 1, 0, 0, 0, 2, 1]), "flat": np.array([-1, 8])},
    **{"codes": (normal(8, 8) * 20).astype(np.int8), "keep": np.tri(6, dtype=bool), "mask": normal(2, 1, 1, 6)},
}
CONV = "c = Conv<pads = [1, 1, 1, 1]>(x, filters, bias)"
NORMALIZED = "n = BatchNormalization(c, gain, bias, mean, variance)"
CENTRED = "m = ReduceMean(x, last) d = Sub(x, m) s = Pow(d, two) v = ReduceMean(s, last) e = Add(v, tiny) r = Sqrt(e)"
GELU = "a = Div(x, root2) b = Erf(a) c = Add(b, one)"
EXPONENTIALS = "m = ReduceMax(x, {}) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, second)"
SCORES = "k = Transpose<perm = [0, 1, 3, 2]>(x) s = MatMul(x, k)"
HEADS = """q = Transpose<perm = [0, 2, 1, 3]>(x) z = Neg(x) k = Transpose<perm = [0, 2, 3, 1]>(z)
    v = Transpose<perm = [0, 2, 1, 3]>(z) a = Mul(q, half) b = Mul(k, half) s = MatMul(a, b)"""

# The body of a graph from x [2, 4, 6, 8] to y, and the kernels that it must come to.
CASES = [
    (f"{CONV} {NORMALIZED} a = Mul(channels, n) b = Sub(a, channels) r = Add(b, x) y = Relu(r)", "Conv"),
    (f"{CONV} s = Sigmoid(c) y = Mul(c, s)", "Conv"),
    (f"{CONV} a = Add(c, three) b = Clip(a, zero, six) d = Mul(c, b) y = Div(d, six)", "Conv"),
    ("p = Pad(x, margins) c = Conv<pads = [1, 0, 0, 1]>(p, filters) y = LeakyRelu<alpha = 0.3>(c)", "Conv"),
    (f"c = ConvTranspose(x, filters) {NORMALIZED} y = HardSigmoid(n)", "ConvTranspose"),
    ("m = MatMul(x, matrix) a = Add(row, m) b = Div(a, two) r = Add(x, b) y = Tanh(r)", "MatMul"),
    ("f = Reshape(x, flat) g = Gemm<beta = 2.0>(f, matrix, row) a = Mul(g, row) y = Relu(a)", "Reshape Gemm"),
    (f"c = Identity(x) {NORMALIZED} a = Mul(n, channels) y = Relu(a)", "Identity BatchNormalization"),
    (f"{GELU} d = Mul(x, c) y = Mul(d, half)", "Gelu"),
    (f"{GELU} d = Mul(half, x) y = Mul(d, c)", "Gelu"),
    (
        "h = Mul(x, half) p = Pow(x, three) a = Mul(p, bend) b = Add(x, a) c = Mul(b, slope) t = Tanh(c)"
        " g = Add(t, one) y = Mul(h, g)",
        "Gelu",
    ),
    ("a = Mul(x, root2) s = Sigmoid(a) y = Mul(s, x)", "Swish"),
    (f"{CENTRED} n = Div(d, r) g = Mul(n, row) y = Add(g, row)", "LayerNormalization"),
    (
        "s = Mul(x, x) v = ReduceMean(s, last) e = Add(v, tiny) r = Sqrt(e) i = Div(one, r) n = Mul(x, i)"
        " y = Mul(row, n)",
        "RMSNormalization",
    ),
    (
        "q, step, offset = DynamicQuantizeLinear(x) i = MatMulInteger(q, codes, offset) f = Cast<to = 1>(i)"
        " both = Mul(step, row) p = Mul(f, both) b = Add(row, p) y = Add(b, x)",
        "DynamicQuantizeLinear Mul MatMulInteger",
    ),
    (
        f"{SCORES} a = Div(s, two) b = Where(keep, a, lowest) c = Add(b, mask) p = Softmax(c) y = MatMul(p, x)",
        "Attention",
    ),
    (
        f"{HEADS} p = Softmax(s) f = Cast<to = 1>(p) o = MatMul(f, v) y = Transpose<perm = [0, 2, 1, 3]>(o)",
        "Neg Attention",
    ),
    (f"{EXPONENTIALS.format('second')} y = Div(e, s)", "Softmax"),
    (f"{EXPONENTIALS.format('second')} l = Log(s) y = Sub(d, l)", "LogSoftmax"),
    # Near misses.
    (f"{EXPONENTIALS.format('last')} y = Div(e, s)", "ReduceMax Sub Exp ReduceSum Div"),
    (f"{CONV} r = Relu(c) y = Add(r, c)", "Conv Relu Add"),
    (f"{CONV} y = Add(c, row)", "Conv Add"),
    (f"{CONV} y = Sub(channels, c)", "Conv Sub"),
    (f"{CONV} g = GlobalAveragePool(x) y = Add(c, g)", "Conv GlobalAveragePool Add"),
    ("p = Pad(x, margins, one) y = Conv(p, filters)", "Pad Conv"),
    (f"{GELU} d = Mul(x, c) y = Mul(d, deep)", "Div Erf Add Mul Mul"),
    ("a = Div(x, two) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)", "Div Erf Add Mul Mul"),
    (f"{CENTRED} n = Div(d, r) g = Mul(n, row) y = Add(g, m)", "ReduceMean Sub RMSNormalization Add"),
    (f"{SCORES} p = Softmax<axis = 2>(s) y = MatMul(p, x)", "Transpose MatMul Softmax MatMul"),
]


@pytest.mark.parametrize(("body", "kernels"), CASES, ids=[f"{i}-{case[1]}" for i, case in enumerate(CASES)])
@pytest.mark.parametrize("shape", ["2, 4, 6, 8", "N, 4, H, 8"])
def test_pattern(body, kernels, shape):
    model = model_of(f"(float[{shape}] x) => (float[] y) {{ {body} }}", **WEIGHTS)
    feeds = {"x": normal(2, 4, 6, 8)}
    node_count = len(onnx.load_from_string(model).graph.node)
    fused, plain = session_of(model), session_of(model, fuse=False)
    assert " ".join(kernel.op_type for kernel in fused.kernels) == kernels
    assert sorted(node for kernel in fused.kernels for node in kernel.nodes) == list(range(node_count))
    assert len(plain.kernels) == node_count
    for session in fused, plain:
        assert_agree(session.run(feeds), reference(model, feeds))


def test_a_value_that_a_subgraph_reads_is_not_fused_away():
    model = model_of(
        f"""(float[2, 4, 6, 8] x, bool go) => (float[] y, float[] z) {{ {CONV} y = Relu(c)
        z = If(go) <then_branch = t () => (float[] a) {{ a = Tanh(c) }},
                    else_branch = e () => (float[] b) {{ b = Identity(x) }}> }}""",
        **WEIGHTS,
    )
    feeds = {"x": normal(2, 4, 6, 8), "go": np.array(True)}
    assert_agree(session_of(model).run(feeds), reference(model, feeds))


def test_a_missing_operand_is_an_error():
    model = model_of('(float[] x) => (float[] y) { y = Mul(x, "") }')
    with pytest.raises(InputError, match="input 1 is missing"):
        session_of(model).run({"x": normal(2)})


def test_fused_attention_broadcasts_as_the_products_did():
    model = model_of(
        """(float[A, B, S, 8] q, float[C, D, T, 8] k, float[E, F, T, 5] v, float[G, 1, 1, T] m) => (float[] y) {
        t = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, t) b = Add(s, m) p = Softmax(b) y = MatMul(p, v) }"""
    )
    session = session_of(model)
    assert [kernel.op_type for kernel in session.kernels] == ["Attention"]
    for q, k, v, m in [((2, 3), (1, 1), (2, 1), 1), ((1, 1), (1, 3), (1, 1), 2), ((2, 3), (2, 3), (2, 3), 2)]:
        feeds = {"q": normal(*q, 4, 8), "k": normal(*k, 7, 8), "v": normal(*v, 7, 5), "m": normal(m, 1, 1, 7)}
        assert_agree(session.run(feeds), reference(model, feeds))
