"""OpenVINO as an engine: its results against onnxruntime's, and its kernels against the model's nodes."""

import os

import ml_dtypes
import numpy as np
import onnx
import pytest

import onnxscope
from attribution_support import assert_nodes_placed_once, groups, share_placed
from runtime_support import model_of, normal
from support import ROOT, data, python_with, run, run_json

MACHINE = ROOT / "tests/python/reports_v1/machine.json"  # so that this one is not measured
CONVOLUTIONS = """(float[1,8,32,32] x) => (y) {
    a = Conv <pads = [1,1,1,1]> (x, w) s = Sigmoid(a) b = Mul(a, s) c = Conv(b, v) y = Relu(c) }"""


def convolutions():
    return onnx.load_from_string(model_of(CONVOLUTIONS, w=normal(16, 8, 3, 3), v=normal(4, 16, 1, 1)))


def saved(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def profile(path, *options, runs=3, **more):
    quickly = ["--runs", runs, "--warmup", 1, "--threads", 1, "--machine", MACHINE]
    return run_json("profile", path, "--engine", "openvino", *quickly, *options, **more)


def compare(model, **options):
    return onnxscope.compare(model, **{"engine": "onnxruntime,openvino", "threads": 1, "budget": 0.02, **options})


def assert_macs_counted_once(report):
    assert_nodes_placed_once(report)
    left_out = [node for node in report.get("removed_nodes", []) if node["macs"]]
    assert all(node["reason"] != "unplaced" for node in left_out)
    in_kernels = sum(kernel["macs"] or 0 for kernel in report["kernels"])
    assert in_kernels + sum(node["macs"] for node in left_out) == report["totals"]["macs"]


def products(report):
    return [kernel for kernel in report["kernels"] if kernel["macs"]]


@pytest.mark.parametrize("names", [[""] * 5, ["same"] * 5, ["a,b", "a", "b", "<1>", 'é"\n']], ids=repr)
def test_kernels_have_their_nodes_whatever_those_are_called(tmp_path, names):
    model = convolutions()
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    report = profile(saved(model, tmp_path))
    assert groups(report) == ["Conv Relu", "Conv Sigmoid Mul"]
    first, second = products(report)
    assert (first["macs"], second["macs"]) == (32 * 32 * 16 * 8 * 9, 32 * 32 * 4 * 16)
    assert (first["op_type"], first["dtype"], first["implementation"][-4:]) == ("Convolution", "float32", "_f32")
    assert [kernel["aliases"][0]["original"] for kernel in (first, second)] == ["b", "y"]
    added = [kernel for kernel in report["kernels"] if not kernel["nodes"]]
    assert all((kernel["role"], kernel["conversion"]) == ("layout", "reorder") for kernel in added)
    assert (report["engine"]["name"], report["engine"]["provider"], report["engine"]["threads"]) == (
        "openvino",
        "CPU",
        1,
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bert_toy.onnx", ["--shape", "input_ids=2,12"]),  # fusions that lose names
        ("cnn_qdq.onnx", []),
        ("bidi_lstm.onnx", []),  # a node in two kernels
        ("mobius_gqa_ext/model.onnx", []),  # an expansion without names
    ],
)
def test_published_models_are_placed(name, options):
    report = profile(data(f"models/{name}"), *options)
    assert share_placed(report) > 0.999
    assert_macs_counted_once(report)
    multiplying = {"Convolution", "GroupConvolution", "FullyConnected", "MatMul", "LSTMSequence"}
    assert all(kernel["macs"] for kernel in report["kernels"] if kernel["op_type"] in multiplying)
    assert {kernel["op_type"] for kernel in products(report)} <= multiplying | {"Subgraph", "ScaledDotProductAttention"}
    if "qdq" in name:
        convolving = [kernel for kernel in products(report) if kernel["op_type"] == "Convolution"]
        assert {kernel["dtype"] for kernel in convolving} <= {"uint8", "int8"}


@pytest.mark.parametrize("rows", [4, 16])
def test_small_layers_that_may_become_one_kernel(tmp_path, rows):
    text = f"""(float[{rows},16] x) => (y) {{ a = MatMul(x, w) b = Add(a, p) c = Relu(b) d = MatMul(c, v) e = Add(d, q)
        f = Relu(e) g = MatMul(f, u) y = Add(g, p) }}"""
    weights = {name: normal(16, 16, seed=seed) for seed, name in enumerate("wvu")}
    report = profile(saved(model_of(text, p=normal(16), q=normal(16, seed=1), **weights), tmp_path))
    assert sum(kernel["macs"] for kernel in products(report)) == 3 * rows * 16 * 16


def test_a_step_that_only_moves_elements_gets_no_dropped_arithmetic(tmp_path):
    text = "(float[2,8,16] x) => (y) { a = Softmax(x) b = Add(a, zeros) y = Transpose <perm = [2,0,1]> (b) }"
    report = profile(saved(model_of(text, zeros=np.zeros(16, np.float32)), tmp_path))
    assert "Transpose" in groups(report)
    assert_nodes_placed_once(report)


def test_arithmetic_between_views_is_in_a_kernel_that_computes(tmp_path):
    text = """(float[n,16] x) => (y) { a = Gemm(x, w, b) u = Reshape(a, wide) d = Div(u, root) e = Erf(d)
        p = Add(e, one) m = Mul(u, p) g = Mul(m, half) f = Reshape(g, flat) y = Gemm(f, w, b) }"""
    numbers = {name: np.float32(value) for name, value in {"root": 2**0.5, "one": 1, "half": 0.5}.items()}
    model = model_of(
        text, w=normal(16, 16), b=normal(16), wide=np.array([1, -1, 16]), flat=np.array([-1, 16]), **numbers
    )
    report = profile(saved(model, tmp_path))
    (erf,) = (node["id"] for node in report["nodes"] if node["op_type"] == "Erf")
    (kernel,) = (kernel for kernel in report["kernels"] if erf in kernel["nodes"])
    assert kernel["op_type"] != "Reshape"


def test_a_loop_is_one_row_with_all_its_trips(tmp_path):
    text = """(float[4,16] x) => (y) { y = Loop (trips, go, x) <body = step (int64 i, bool c, float[4,16] h)
        => (bool d, float[4,16] out) { d = Identity(c) p = MatMul(h, w) out = Tanh(p) }> }"""
    report = profile(saved(model_of(text, trips=np.array(5), go=np.array(True), w=normal(16, 16)), tmp_path))
    (loop,) = products(report)
    assert loop["macs"] == 5 * 4 * 16 * 16
    assert {"Loop", "MatMul", "Tanh"} <= {report["nodes"][node]["op_type"] for node in loop["nodes"]}


def test_an_if_has_only_the_branch_that_ran(tmp_path):
    text = """(float[4,16] x, bool c) => (y) { y = If (c) <
        then_branch = one () => (float[4,16] a) { a = MatMul(x, w) },
        else_branch = other () => (float[4,16] b) { b = Neg(x) }> }"""
    report = profile(saved(model_of(text, w=normal(16, 16)), tmp_path))
    assert "If MatMul" in groups(report)
    assert products(report)[0]["dtype"] == "float32"
    assert [node["reason"] for node in report["removed_nodes"]] == ["not-run"]
    assert_macs_counted_once(report)


def test_the_runs_times_are_recovered_from_running_means(tmp_path):
    """OpenVINO's profiler is replaced by one whose readings come from known times."""
    (tmp_path / "sitecustomize.py").write_text("""
import datetime, itertools, sys, types
sys.modules["openvino.tools.ovc"] = None
import openvino
real, totals = openvino.InferRequest.get_profiling_info, enumerate(itertools.accumulate([3000] + [17, 19, 18] * 99), 1)
def readings(request):
    runs, total = next(totals)
    mean = datetime.timedelta(microseconds=total // runs)
    return [types.SimpleNamespace(node_name=r.node_name, node_type=r.node_type, exec_type=r.exec_type, real_time=mean)
            for r in real(request)]
openvino.InferRequest.get_profiling_info = readings
""")
    report = profile(saved(convolutions(), tmp_path), runs=100, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    kernel = products(report)[0]
    assert kernel["first_run_us"] == 3000
    assert (kernel["median_us"], kernel["p90_us"]) == pytest.approx((18, 18), abs=1)
    assert "mean-times" in [warning["kind"] for warning in report["warnings"]]


def test_it_agrees_with_onnxruntime_in_float32_with_external_weights_and_open_sizes(tmp_path):
    text = "(float[n,256] x, float unused) => (y, z) { p = MatMul(x, w) y = Tanh(p) z = ArgMax <axis = 1> (y) }"
    model = onnx.load_from_string(model_of(text, w=normal(256, 256) / 16))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    report = compare(tmp_path / "model.onnx", engine="any", sweep=("n", [1, 5]))
    assert [row.engine for row in report.candidates] == ["onnxruntime", "builtin", "openvino"] * 2
    assert all(row.relative_error < 1e-5 for row in report.candidates)
    assert report.candidates[2].kernels


def test_other_types_and_empty_tensors():
    text = """(bfloat16[3] x, double[2] d, float[0,4] e) => (bfloat16[3] y, z, r)
        { f = Cast <to = 1> (x) n = Neg(f) y = Cast <to = 16> (n) z = Neg(d) r = Relu(e) }"""
    model, inputs = model_of(text), {"x": np.array([1, -2.5, 300], ml_dtypes.bfloat16), "d": np.array([0.5, 3])}
    report = compare(model, engine="builtin,openvino", data=inputs)
    assert report.candidates[1].relative_error == 0


def test_properties_are_passed_on_and_sweeps_work():
    model = model_of("(float[n,8] x) => (y) { y = Relu(x) }")
    options = {"execution_mode_hint": "PERFORMANCE", "ENABLE_CPU_PINNING": True, "DEVICE": "cpu"}
    report = onnxscope.profile(model, engine_options=options, threads=1, runs=2, machine=MACHINE, sweep=("n", [1, 3]))
    assert (report.engine.name, [point.value for point in report.sweep.points]) == ("openvino", [1, 3])
    assert {option.key for option in report.engine.options} == {"EXECUTION_MODE_HINT", "ENABLE_CPU_PINNING"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--engine-option", "NO_SUCH=1"], "give DEVICE or one of"),
        (["--engine-option", "EXECUTION_MODE_HINT=fast"], "cannot be 'fast'"),
        (["--engine-option", "DEVICE=abacus"], "cannot use the device 'ABACUS'"),
        (["--engine", "openvino", "--opt-level", "basic"], "OpenVINO takes none of onnxruntime's options"),
        (["--engine", "onnxruntime", "--engine-option", "A=1"], "is for --engine openvino"),
    ],
)
def test_wrong_options_are_refused_at_once(tmp_path, options, message):
    assert message in run("compare", saved(convolutions(), tmp_path), *options, status=2).stderr


def test_a_model_that_it_cannot_compile(tmp_path):
    path = saved(model_of("(float[2,2] x) => (y) { y = Det(x) }"), tmp_path)
    failure = compare(path).candidates[1].failure
    assert failure == "OpenVINO could not compile the model: No conversion rule found for operations: Det-18"
    assert f"{path}: {failure}" in run("profile", path, "--engine", "openvino", status=3).stderr


def test_an_initializer_cannot_be_replaced():
    model = model_of("(float[2] x, float[2] w) => (y) { y = Mul(x, w) }", w=normal(2))
    report = compare(model, engine="builtin,openvino", data={"x": normal(2), "w": normal(2, seed=1)})
    assert "as a constant" in report.candidates[1].failure


def test_a_missing_package_and_one_that_hangs(tmp_path):
    command = ["profile", saved(convolutions(), tmp_path), "--python", python_with(tmp_path, None)]
    assert "onnxscope[openvino]" in run(*command, "--engine", "openvino", status=3).stderr
    (tmp_path / "openvino.py").write_text("import time\ntime.sleep(600)")
    assert "timeout" in run(*command, "--timeout", 1, status=3).stderr


def test_its_telemetry_is_never_loaded_and_the_home_folder_stays_empty(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "openvino_telemetry.py").write_text("import os\nos._exit(9)")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("XDG_")}
    profile(saved(convolutions(), tmp_path), env={**environment, "HOME": str(home), "PYTHONPATH": str(tmp_path)})
    assert list(home.iterdir()) == []
