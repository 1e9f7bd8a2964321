"""`onnxscope profile` and `onnxscope.profile`: both engines, the inputs that they get, and how they fail."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx as reference
import onnxruntime
import pytest

import onnxscope
from onnxscope import onnx
from support import COMMAND, data, python_with, run, run_json

QUICK = ["--runs", 2, "--warmup", 1]
RESNET = Path(reference.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
PRODUCT = """<ir_version: 9, opset_import: ["" : 19]>
g (float[N, 4] x) => (float[N, 2] y) <float[4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}> { t = MatMul(x, w) y = Softmax(t) }"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(PRODUCT)
    return tmp_path / "m.onnxtxt"


def placed_macs(report):
    return sum(row["macs"] or 0 for row in report["kernels"] + report.get("removed_nodes", []))


@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
@pytest.mark.parametrize(
    ("name", "macs"), [(RESNET, 4_089_184_256), ("yolox_nano.onnx", 522_553_408), ("mnist_ext/mnist.onnx", None)]
)
def test_the_kernels_macs_add_up_to_the_models(name, macs, engine):
    macs = macs or json.loads(data("models/cases.json").read_text())[name]["macs"]
    report = run_json("profile", data("models") / name, "--engine", engine, "--threads", 2, *QUICK)
    assert report["totals"]["macs"] == placed_macs(report) == macs
    assert (report["engine"]["name"], report["engine"]["threads"]) == (engine, 2)
    latency = report["latency"]
    assert (latency["runs"], latency["warmup_runs"], len(latency["samples_us"])) == (2, 1, 2)
    assert latency["median_us"] == pytest.approx(np.median(latency["samples_us"]), rel=1e-3)


@pytest.mark.parametrize(
    "name", ["silero_vad_v6.onnx", "gpt2_past_fp32.onnx", "mobius_gqa_ext/model.onnx", "bert_toy.onnx"]
)
def test_made_up_inputs_are_accepted(name):
    report = onnxscope.profile(data("models") / name, runs=1, warmup=0)
    assert report.engine.name == "onnxruntime"
    assert placed_macs(report.to_dict()) == report.totals.macs > 0
    assert any("sr=16000" in warning.message for warning in report.warnings) == name.startswith("silero")


def test_inputs_of_every_kind_reach_onnxruntime():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 19]>
    g (string[2] s, bfloat16[3] b, seq(float[2]) q, int64[1] k, float[5] x) => (string[2] t, float[3] f, int64 n,
       float[?] top, int64[?] at)
    { t = Identity(s) f = Cast <to = 1> (b) n = SequenceLength(q) top, at = TopK(x, k) }""")
    report = onnxscope.profile(model, values={"k": [3]}, runs=1, opt_level="disable")
    assert [kernel.output_shapes for kernel in report.kernels if kernel.op_type == "TopK"] == ["float[3], int64[3]"]


def test_unnamed_and_oddly_named_nodes_keep_their_own_names():
    model = onnx.parser.parse_model(PRODUCT)
    model.graph.node[1].name = 'say "hi"\\n'
    report = onnxscope.profile(model.SerializeToString(), dims={"N": 3}, runs=1)
    assert [(kernel.nodes, kernel.macs) for kernel in report.kernels] == [([0], 24), ([1], 0)]
    assert report.kernels[1].label == model.graph.node[1].name


def test_options_are_passed_on_and_files_kept(model, tmp_path):
    files = {name: tmp_path / name for name in ("perfetto", "save-trace", "save-optimized")}
    options = [word for name, file in files.items() for word in (f"--{name}", file)]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    settings = ["--provider", "cpu", "--session-option", "session.disable_prepacking=1", "--counters"]
    report = run_json("profile", model, *settings, *options, env={**os.environ, "TMPDIR": str(scratch)})
    assert report["engine"]["provider"] == "CPUExecutionProvider"
    assert report["kernels"][0]["input_shapes"] == "float[1x4], float[4x2]"  # a packed weight would not be listed
    assert report["latency"]["runs"] > 3 and report["counters"]["page_faults"] >= 0
    assert len(reference.load(files["save-optimized"]).graph.node) == 2
    assert all(json.loads(files[name].read_text()) for name in ("perfetto", "save-trace"))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("level", ["disable_all", onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 0])
def test_a_session_option_may_be_a_field(level):
    model = onnx.parser.parse_model(PRODUCT.replace("y = Softmax(t)", "u = Identity(t) y = Softmax(u)"))
    options = {"graph_optimization_level": level, "enable_mem_pattern": False, "execution_mode": "ORT_SEQUENTIAL"}
    kernels = onnxscope.profile(model, runs=1, session_options=options).kernels
    assert [kernel.op_type for kernel in kernels] == ["MatMul", "Identity", "Softmax"]


def test_the_builtin_engine_counts_each_kernels_threads():
    report = onnxscope.profile(data("models/yolox_nano.onnx"), engine="builtin", threads=1, runs=1, counters=True)
    assert {kernel.counters.threads for kernel in report.kernels if kernel.macs} == {1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dim", "M=2"], "N"),
        (["--provider", "abacus"], "CPUExecutionProvider"),
        (["--python", "/absent/python"], "is not a program"),
        (["--engine", "builtin", "--opt-level", "basic"], "none of onnxruntime's options"),
        (["--session-option", "execution_mood=parallel"], "execution_mode"),
        (["--session-option", "execution_mode=quick"], "ort_parallel"),
        (["--session-option", "enable_profiling=0"], "cannot be set"),
        (["--opt-level", "most"], "disable, basic"),
    ],
)
def test_mistakes_say_what_to_do(model, arguments, message):
    assert message in run("profile", model, *arguments, status=2).stderr


def test_models_that_cannot_run(model):
    assert "is missing" in run("profile", data("models/static_only/phi4_no_weights.onnx"), status=2).stderr
    model.write_text(PRODUCT.replace("Softmax", "mine.Secret").replace("19]", '19, "mine" : 1]'))
    assert "--custom-op-library" in run("profile", model, status=3).stderr
    assert "Secret" in run("profile", model, "--engine", "builtin", status=2).stderr


def test_without_onnxruntime(model, tmp_path, monkeypatch):
    python = python_with(tmp_path, None)
    assert "pip install onnxruntime" in run("profile", model, "--python", python, status=3).stderr
    monkeypatch.setattr(sys, "executable", str(python))
    assert onnxscope.profile(model, runs=1).engine.name == "builtin"


def test_a_crash_is_an_error(model, tmp_path):
    python = python_with(tmp_path, "import os\nprint('last words', flush=True)\nos.kill(os.getpid(), 9)")
    with pytest.raises(onnxscope.EngineError, match=r"signal 9.*last words"):
        onnxscope.profile(model, python=python)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_us(model, tmp_path, ending):
    pipe, scratch = tmp_path / "pipe", tmp_path / "scratch"
    os.mkfifo(pipe)
    scratch.mkdir()
    python = python_with(
        tmp_path, f"import time\nheld = open({str(pipe)!r}, 'w')\ntime.sleep(60)\nprint(1, file=held, flush=True)"
    )
    command = [COMMAND, "profile", model, "--python", python]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}) as process, pipe.open() as child:
        process.send_signal(ending)
        assert child.read() == ""
    if ending == signal.SIGINT:
        assert (process.returncode, list(scratch.iterdir())) == (130, [])


ENDLESS = """<ir_version: 9, opset_import: ["" : 19]> g (float[2] x) => (y) <int64 n = {TRIPS}, bool t = {1}> {
  y = Loop(n, t, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
    d = Identity(c) a = Neg(v) w = Abs(a) }> }"""


@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
def test_a_run_that_never_ends_is_given_up(model, engine):
    model.write_text(ENDLESS.replace("TRIPS", str(10**15)))
    assert "did not answer within 5 s" in run("profile", model, "--engine", engine, "--timeout", 5, status=3).stderr


def test_a_latency_outlasts_the_profilers_limit_of_events(model):
    model.write_text(ENDLESS.replace("TRIPS", "300000"))
    report = run_json("profile", model, "--runs", 1, "--warmup", 1)
    assert report["latency"]["median_us"] > 0 and "event-cap" in [warning["kind"] for warning in report["warnings"]]


@pytest.mark.parametrize(("given", "expected"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_telemetry_is_off_unless_the_user_says(model, tmp_path, given, expected):
    python = python_with(tmp_path, "import os\nraise ImportError('set to ' + os.environ['ORT_DISABLE_TELEMETRY'])")
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"} | given
    assert f"set to {expected}" in run("profile", model, "--python", python, env=environment, status=3).stderr


def test_nohup_protects_a_run(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.onnxtxt")
    with (
        subprocess.Popen(["nohup", COMMAND, "cost", pipe], stdout=subprocess.DEVNULL) as process,
        pipe.open("w") as file,
    ):
        process.send_signal(signal.SIGHUP)
        file.write(PRODUCT)
    assert process.returncode == 0


def large_product(path, **options):
    model = reference.parser.parse_model("""<ir_version: 9, opset_import: ["" : 19]>
        g (float[1, 1024] x) => (y) { y = MatMul(x, w) }""")
    model.graph.initializer.append(reference.numpy_helper.from_array(np.eye(1024, dtype="f"), "w"))
    reference.save(model, path, **options)
    return path


def test_external_weights_are_not_copied_for_onnxruntime(tmp_path):
    model = large_product(tmp_path / "m.onnx", save_as_external_data=True)
    limited = ["prlimit", "--fsize=1000000", COMMAND, "profile", model, "--runs", "1", "--format", "json"]
    report = json.loads(subprocess.run(limited, capture_output=True, check=True).stdout)
    assert [(kernel["basis"], kernel["macs"]) for kernel in report["kernels"]] == [("tensor", 1024 * 1024)]


def test_the_saved_optimised_model_has_its_weights(tmp_path):
    model = large_product(tmp_path / "m.onnx", save_as_external_data=True)
    (tmp_path / "out").mkdir()
    run("profile", model, *QUICK, "--save-optimized", tmp_path / "out/m.onnx")
    [weight] = reference.load(tmp_path / "out/m.onnx").graph.initializer
    np.testing.assert_array_equal(reference.numpy_helper.to_array(weight), np.eye(1024))


def test_a_session_is_of_the_model_and_not_of_its_file(tmp_path):
    path = large_product(tmp_path / "m.onnx")
    edited = onnx.load(path, no_copy=True)
    edited.graph.node[0].output[0] = "p"
    edited.graph.node.append(onnx.helper.make_node("Neg", ["p"], ["y"]))
    assert onnxscope.compare([path, edited], budget=0.01).candidates[1].relative_error == pytest.approx(2)


@pytest.mark.parametrize("name", ["yolox_nano.onnx", "gtcrn_stream.onnx"], ids=["by its inputs", "by its trace"])
def test_a_full_temporary_folder_is_named(tmp_path, name):
    in_private = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        'mount -t tmpfs -o size=900k none "$TMPDIR"; "$@"',
        "sh",
    ]
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "capture_output": True, "text": True}
    if subprocess.run([*in_private, "true"], **options).returncode != 0:
        pytest.skip("this system lets no process mount a small file system of its own")
    result = subprocess.run([*in_private, COMMAND, "profile", data("models") / name, "--runs", "2"], **options)
    assert result.returncode == 2 and f"{tmp_path} is full" in result.stderr
