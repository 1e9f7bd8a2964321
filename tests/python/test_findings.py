"""Each finding, with its fault planted and without. Traces are made up, so that no test depends on timing."""

import shlex

import numpy as np
import onnx
import pytest

from advice_support import MACHINE, Kernel, kernels_of, traced, write_model
from runtime_support import normal
from support import run, run_json

CONV = Kernel("conv", "Conv", 9000)
PRODUCT = "(float[500,1000] x) => (float[500,1000] y) { y = MatMul(x, w) }"  # 1 GFLOP: 10 ms on one thread


def savings(report):
    for finding in report["findings"]:
        assert finding["message"] and ". To test it: onnxscope " in finding["remedy"]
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


@pytest.mark.parametrize(("opset", "advice"), [(18, "Export with opset 20 or later"), (20, "as rewriting does")])
def test_no_opset_is_asked_for_that_the_model_has(tmp_path, opset, advice):
    nodes = "d = Div(x, r) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"
    constants = {"r": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    model = write_model(tmp_path / "m.onnx", f"(float[8,8] x) => (float[8,8] y) {{ {nodes} }}", opset, **constants)
    [finding] = traced(tmp_path, kernels_of(model), model)["findings"]
    assert advice in finding["remedy"] and "transformers.optimizer" not in finding["remedy"]


def test_what_loses_on_a_cpu_is_not_offered_there(tmp_path):
    model = write_model(tmp_path / "m.onnx", f"(float[1,2,8,8] x) => (y) {{ {UNFUSED[0][1]} }}", c=np.float32(2))
    kernels = [*kernels_of(model), Kernel("ReorderInput", "ReorderInput", 300)]
    remedies = {finding["kind"]: finding["remedy"] for finding in traced(tmp_path, kernels, model)["findings"]}
    assert set(remedies) == {"unfused-attention", "layout-overhead"}
    assert not any(word in remedy for remedy in remedies.values() for word in ("optimizer", "opset", "extended"))


@pytest.mark.parametrize(("ir_version", "expected"), [(8, {"initializers-as-inputs": 1000}), (3, {})])
def test_initializers_that_are_inputs_too(tmp_path, ir_version, expected):
    text = "(float[8,8] x, float[8,8] w) => (float[8,8] y) { e = Exp(w) y = Add(x, e) }"
    model = onnx.load(path := write_model(tmp_path / "m.onnx", text, w=normal(8, 8)))
    model.ir_version = ir_version
    onnx.save(model, path)
    assert savings(traced(tmp_path, kernels_of(path, e=1000), path)) == expected


QUANTIZED = """(float[1,4,8,8] x) => (y) {{ q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)
    v = DequantizeLinear(w, s) c = Conv(d, v) {} }}"""
AGAIN = "r = QuantizeLinear(c, s, z) y = DequantizeLinear(r, s, z)"


@pytest.mark.parametrize(
    ("zero", "end", "cause"),
    [
        (np.int8(0), AGAIN, "activations are signed"),
        (np.uint8(0), "y = Tanh(c)", "results are not quantised"),
        (np.uint16(0), AGAIN, "not quantised to 8-bit"),
    ],
)
def test_quantised_layers_that_fell_back_to_float(tmp_path, zero, end, cause):
    weights = {"s": np.float32(0.1), "z": zero, "w": np.ones((4, 4, 1, 1), np.int8)}
    model = write_model(tmp_path / "m.onnx", QUANTIZED.format(end), 21, **weights)
    [finding] = traced(tmp_path, kernels_of(model, c=4000), model)["findings"]
    assert finding["kind"] == "quantized-in-float" and finding["message"].startswith("1 of 1 quantised layer")
    assert cause in finding["message"] and finding["saving_us"] == 3000 + 100 * (5 if end == AGAIN else 3)


def test_a_layer_that_ran_in_integers_has_not_fallen_back(tmp_path):
    weights = {"s": np.float32(0.1), "z": np.uint8(0), "w": np.ones((4, 4, 1, 1), np.int8)}
    report = run_json("profile", write_model(tmp_path / "m.onnx", QUANTIZED.format(AGAIN), **weights), "--runs", 2)
    assert "QLinearConv" in [kernel["op_type"] for kernel in report["kernels"]]
    assert "quantized-in-float" not in savings(report)


@pytest.mark.parametrize(("int8", "expected"), [(400, {"float-products": 9000}), (200, {})])
def test_float_products_on_a_processor_with_dot_products(tmp_path, int8, expected):
    model = write_model(tmp_path / "m.onnx", PRODUCT, w=normal(1000, 1000))
    peaks = [{"dtype": "float32", "gflops": 100}, {"dtype": "int8", "gflops": int8}]
    report = traced(tmp_path, kernels_of(model, y=12_000), model, MACHINE | {"threads": 1, "peaks": peaks})
    assert savings(report) == expected
    assert all(finding["remedy"].endswith("--data SAMPLES --tolerance 1%") for finding in report["findings"])


@pytest.mark.parametrize(("us", "expected"), [(100_000, {"denormal-weights": pytest.approx(90_000)}), (12_000, {})])
def test_denormal_weights_are_blamed_where_they_are_slow(tmp_path, us, expected):
    weight = normal(1000, 1000)
    weight[:20] = 1e-40
    model = write_model(tmp_path / "m.onnx", PRODUCT, w=weight)
    machine = MACHINE | {"threads": 1, "peaks": [{"dtype": "float32", "gflops": 100}]}
    report = traced(tmp_path, kernels_of(model, y=us), model, machine)
    assert savings(report) == expected and all("20,000 denormal" in f["message"] for f in report["findings"])


def test_the_command_that_tests_a_finding_runs_as_it_is_shown(tmp_path):
    text = "(float[N,64] x, float[64,64] w) => (float[N,64] y) { e = Exp(w) y = MatMul(x, e) }"
    model = write_model(tmp_path / "it's $(mine).onnx", text, w=normal(64, 64))
    shown = run("profile", model, "--dim", "N=2", "--threads", 1, "--runs", 5, env={"COLUMNS": "60"}).stdout
    command = next(line.strip()[2:] for line in shown.splitlines() if "$ onnxscope tune" in line)
    assert "Save up to" in shown or "Note" in shown
    assert shlex.split(command)[:7] == ["onnxscope", "tune", str(model), "--threads", "1", "--dim", "N=2"]
    run(*shlex.split(command)[1:], "--budget", 0.01)
