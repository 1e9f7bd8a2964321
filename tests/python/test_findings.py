"""Each finding, with its fault planted and without. Traces are made up, so that no test depends on timing."""

import numpy as np
import pytest

from advice_support import MACHINE, Kernel, kernels_of, traced, write_model
from runtime_support import normal
from support import run_json

CONV = Kernel("conv", "Conv", 9000)
PRODUCT = "(float[500,1000] x) => (float[500,1000] y) { y = MatMul(x, w) }"  # 1 GFLOP: 10 ms on one thread


def savings(report):
    for finding in report["findings"]:
        assert finding["message"] and finding["remedy"]
    return {finding["kind"]: finding["saving_us"] for finding in report["findings"]}


@pytest.mark.parametrize(("us", "expected"), [(3000, {"layout-overhead": 3000}), (300, {})])
def test_layout_conversions(tmp_path, us, expected):
    assert savings(traced(tmp_path, [Kernel("ReorderInput", "ReorderInput", us), CONV])) == expected


@pytest.mark.parametrize(("source", "expected"), [("float16", {"float16-emulated": 800}), ("int32", {})])
def test_emulated_float16(tmp_path, source, expected):
    cast = Kernel("InsertedPrecisionFreeCast_x", "Cast", 800, inputs=[{source: [8]}], outputs=[{"float": [8]}])
    assert savings(traced(tmp_path, [cast, CONV])) == expected


def test_fallback_to_the_cpu(tmp_path):
    cuda = "CUDAExecutionProvider"
    on_device = [Kernel("conv", "Conv", 9000, cuda)]
    fallen = [Kernel("copy", "MemcpyToHost", 1000, cuda), Kernel("odd", "NonZero", 2000)]
    report = traced(tmp_path, on_device + fallen)
    assert savings(report) == {"provider-fallback": None}  # the copy's time may be a wait for the convolution
    assert "NonZero" in report["findings"][0]["message"]
    assert savings(traced(tmp_path, on_device)) == {}


@pytest.mark.parametrize(
    ("threads", "parallel", "expected"), [(2, False, {"single-threaded": 2000}), (2, True, {}), (1, False, {})]
)
def test_big_kernel_on_one_thread(tmp_path, threads, parallel, expected):
    kernels = [CONV, Kernel("resize", "Resize", 4000, parallel=parallel)]
    assert savings(traced(tmp_path, kernels, threads=threads)) == expected


@pytest.mark.parametrize(("wait_us", "expected"), [(4000, {"uneven-threads": 2000}), (200, {})])
def test_uneven_threads(tmp_path, wait_us, expected):
    assert savings(traced(tmp_path, [Kernel("conv", "Conv", 9000, wait_us=wait_us)], threads=2)) == expected


@pytest.mark.parametrize(("threads", "expected"), [(4, {"too-many-threads": None}), (2, {})])
def test_more_threads_than_cores(tmp_path, threads, expected):
    assert savings(traced(tmp_path, [CONV], machine=MACHINE, threads=threads)) == expected


@pytest.mark.parametrize(("us", "expected"), [(100_000, {"below-roof": pytest.approx(80_000)}), (12_000, {})])
def test_kernel_far_below_its_roof(tmp_path, us, expected):
    model = write_model(tmp_path / "m.onnx", PRODUCT, w=normal(1000, 1000))
    machine = MACHINE | {"threads": 1, "peaks": [{"dtype": "float32", "gflops": 100}]}
    assert savings(traced(tmp_path, kernels_of(model, y=us), model, machine)) == expected


@pytest.mark.parametrize(("first", "expected"), [(20, {"slow-first-run": None}), (1.5, {})])
def test_slow_first_run(tmp_path, first, expected):
    assert savings(traced(tmp_path, [CONV], slowdowns=[first] + [1] * 10)) == expected


@pytest.mark.parametrize(("other", "expected"), [(1.6, {"noisy-measurement": None}), (1.05, {})])
def test_noisy_measurement(tmp_path, other, expected):
    assert savings(traced(tmp_path, [CONV], slowdowns=[1, other] * 6)) == expected


# The kind, the nodes, the same as one operator, how many passes fusing spares, and a chain that only looks like it.
UNFUSED = [
    (
        "unfused-attention",
        "s = MatMul(x, x) a = Mul(s, c) b = Add(a, x) p = Softmax(b) y = MatMul(p, x)",
        "y = Attention(x, x, x)",
        2,
        "s = MatMul(x, x) a = Mul(s, c) b = Add(a, x) y = Softmax(b)",
    ),
    (
        "unfused-layer-norm",
        "m = ReduceMean(x) d = Sub(x, m) q = Pow(d, c) v = ReduceMean(q) e = Add(v, c) r = Sqrt(e) y = Div(d, r)",
        "y = LayerNormalization(x, x)",
        6,
        "q = Pow(x, c) e = Add(q, c) r = Sqrt(e) y = Div(x, r)",
    ),
    (
        "unfused-gelu",
        "d = Div(x, c) e = Erf(d) a = Add(e, c) m = Mul(x, a) y = Mul(m, c)",
        "y = Gelu(x)",
        4,
        "d = Div(x, c) e = Erf(d) y = Add(e, c)",
    ),
    (
        "unfused-gelu",
        "p = Pow(x, c) a = Mul(p, c) b = Add(x, a) d = Mul(b, c) t = Tanh(d) e = Add(t, c) h = Mul(x, c) y = Mul(h, e)",
        'y = Gelu<approximate="tanh">(x)',
        7,
        "d = Mul(x, c) t = Tanh(d) e = Add(t, c) y = Mul(x, e)",
    ),
]


@pytest.mark.parametrize(("kind", "unfused", "fused", "spared", "lookalike"), UNFUSED)
def test_unfused_patterns(tmp_path, kind, unfused, fused, spared, lookalike):
    def found(nodes):
        text = f"(float[1,2,8,8] x) => (float[1,2,8,8] y) {{ {nodes} }}"
        model = write_model(tmp_path / "m.onnx", text, opset=23, c=np.float32(2))
        return savings(traced(tmp_path, kernels_of(model), model))

    assert found(unfused) == {kind: 100 * spared}
    assert found(fused) == {}
    assert found(lookalike) == {}


@pytest.mark.parametrize(("source", "expected"), [("w", {"weights-dequantized": 100}), ("q", {})])
def test_weights_dequantized_on_every_run(tmp_path, source, expected):
    text = f"(float[8,8] x, int8[8,8] q) => (float[8,8] y) {{ d = DequantizeLinear({source}, s) y = MatMul(x, d) }}"
    model = write_model(tmp_path / "m.onnx", text, w=np.ones((8, 8), np.int8), s=np.float32(0.1))
    assert savings(traced(tmp_path, kernels_of(model), model)) == expected


@pytest.mark.parametrize(("us", "expected"), [(100, {"shape-arithmetic": 200}), (None, {})])
def test_shape_arithmetic(tmp_path, us, expected):
    text = "(float[batch,8] x) => (float[batch,8] y) { s = Shape(x) z = ConstantOfShape(s) y = Add(x, z) }"
    model = write_model(tmp_path / "m.onnx", text)
    report = traced(tmp_path, kernels_of(model, s=us, z=us), model)
    assert savings(report) == expected
    assert all("batch" in finding["remedy"] for finding in report["findings"])


@pytest.mark.parametrize(("seed", "expected"), [(0, ["duplicate-weights"]), (1, [])])
def test_duplicate_weights(tmp_path, seed, expected):
    text = "(float[1,256] x) => (float[1,256] y) { h = MatMul(x, a) y = MatMul(h, b) }"
    model = write_model(tmp_path / "m.onnx", text, a=normal(256, 256), b=normal(256, 256, seed=seed))
    assert list(savings(traced(tmp_path, kernels_of(model), model))) == expected
    assert ("duplicate-weights" in savings(run_json("profile", model, "--runs", 2))) == bool(expected)


def test_findings_are_ranked_and_blame_a_kernel_once(tmp_path):
    kernels = [Kernel("t", "Transpose", 2000, parallel=False), Kernel("r", "Resize", 6000, parallel=False), CONV]
    findings = traced(tmp_path, kernels, threads=2)["findings"]
    assert [(f["kind"], f["saving_us"], f["kernels"]) for f in findings] == [
        ("single-threaded", 3000, [1]),
        ("layout-overhead", 2000, [0]),
    ]


@pytest.mark.parametrize(("us", "expected"), [(100, {}), (1000, {"below-roof": pytest.approx(1000 - 125)})])
def test_a_kernel_is_not_blamed_for_data_that_no_cache_held(tmp_path, us, expected):
    """Its roof is 5 µs, and from main memory its 2 MB take 125."""
    model = write_model(tmp_path / "m.onnx", "(float[500,500] x) => (y) { y = Relu(x) }")
    assert savings(traced(tmp_path, kernels_of(model, y=us), model, MACHINE)) == expected
