"""tune, on models whose remedy gains many times over. Its code is run, and held to onnxruntime's results."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxscope
from advice_support import write_model
from runtime_support import normal
from support import COMMAND, run, run_json

QUICK = {"threads": 1, "budget": 30}


def with_listed_weights(path, rows="N"):
    """Unless its weights are constants, each run multiplies them with each other."""
    text = f"(float[{rows}, 256] x) => (float[{rows}, 256] y) {{ w = MatMul(a, b) y = MatMul(x, w) }}"
    model = onnx.load(write_model(path, text, a=normal(256, 256), b=normal(256, 256, seed=1)))
    model.graph.input.extend(onnx.helper.make_tensor_value_info(name, 1, [256, 256]) for name in "ab")
    onnx.save(model, path)
    return path


def outputs_of(code, inputs):
    names = {}
    exec(code, names)
    return names["run"](inputs)


def as_given(path, inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)


def error(found, expected):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def by_label(report):
    return {row.label: row for row in report.candidates}


def python_where(tmp_path, source):
    """An interpreter that runs `source` first."""
    (tmp_path / "sitecustomize.py").write_text(source)
    script = tmp_path / "python3"
    script.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    return script


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    model, saved = with_listed_weights(folder / "m.onnx"), folder / 'it\'s "fast" é.onnx'
    before = model.read_bytes()
    report = run_json("tune", model, "--save", saved, "--threads", 1, "--budget", 30, "-o", folder / "report.json")
    assert model.read_bytes() == before
    assert {file.name for file in folder.iterdir()} == {"m.onnx", saved.name, "report.json"}
    return model, saved, report


def test_the_gain_is_found_saved_and_confirmed(tuned):
    model, saved, report = tuned
    tuning, rows = report["tuning"], report["candidates"]
    best = rows[tuning["best"]]
    assert (rows[0]["remedies"], rows[0]["speedup"], rows[0]["outcome"]) == ([], 1, "original")
    assert tuning["confirmed"] and best["outcome"] == "best" and "freeze-initializers" in tuning["remedies"]
    assert 1 < tuning["speedup_low"] < tuning["speedup"] == best["speedup"] < tuning["speedup_high"]
    assert tuning["relative_error"] <= tuning["allowed_error"] == 1e-4
    assert report["findings"][0]["kind"] == "initializers-as-inputs"
    assert [row["threads"] for row in rows] == [1] * len(rows)
    assert tuning["fixed_sizes"] == [] and tuning["removed_inputs"] == ["a", "b"] and best["kernels"]
    onnx.checker.check_model(saved, full_check=True)
    inputs = {"x": normal(5, 256)}  # not the size that was timed
    assert error(outputs_of(tuning["code"], inputs), as_given(model, inputs)) < 1e-5


def test_every_format_tells_the_result(tuned):
    report = onnxscope.Report.load(tuned[0].parent / "report.json")
    text = report.to_text(width=80)
    assert len(text.splitlines()) <= 32 and f"{report.tuning.code}" in text + "\n"
    assert all(word in " ".join(text.split()) for word in ("as fast (95%", "measured afresh", "did not help"))
    assert "takes no value for a" in text
    assert run_json("tune", tuned[0].parent / "report.json")["tuning"] == tuned[2]["tuning"]
    assert "\n    def run(inputs):\n" in report.to_markdown()
    rows = list(csv.DictReader(io.StringIO(report.to_csv())))
    assert rows[report.tuning.best]["remedies"].split() == list(report.tuning.remedies)


@pytest.mark.parametrize(("after_us", "has_varied"), [(50, False), (70, True), (40, True)])
def test_times_that_contradict_the_speedup_are_explained(tuned, tmp_path, after_us, has_varied):
    report = json.loads(json.dumps(tuned[2]))
    report["tuning"] |= {"speedup": 2, "speedup_low": 1.9, "speedup_high": 2.1}
    report["candidates"][0]["median_us"], report["candidates"][report["tuning"]["best"]]["median_us"] = 100, after_us
    (tmp_path / "r.json").write_text(json.dumps(report))
    assert ("speed varied" in " ".join(run("tune", tmp_path / "r.json").stdout.split())) == has_varied


def test_what_holds_a_search_back_is_said(tmp_path):
    model = onnx.load(with_listed_weights(tmp_path / "m.onnx"))
    report = onnxscope.tune(model, values={"a": normal(256, 256)}, budget=0.01)
    assert {"initializers-kept", "not-saved"} <= {warning.kind for warning in report.warnings}


def test_a_tie_in_a_quantised_model_may_round_either_way(tmp_path):
    text = """(float[1] x) => (float[1] y) { q = QuantizeLinear(x, s) d = DequantizeLinear(q, s) y = Neg(d) }"""
    model = write_model(tmp_path / "m.onnx", text, s=np.array(1, np.float32))
    for x, allowed in (20.5, 0.01 + 1 / 20), (20.1, 0.01):
        report = onnxscope.tune(model, data={"x": np.array([x], np.float32)}, budget=0.01)
        assert report.tuning.allowed_error == pytest.approx(allowed)
        assert ("sensitive-to-rounding" in [warning.kind for warning in report.warnings]) == (x == 20.5)


def test_only_given_sizes_are_fixed_and_only_where_that_pays(tmp_path):
    text = """(float[N, K] x) => (float[N, K] y) { k = Shape<start = 1>(x) s = Concat<axis = 0>(k, k)
        c = ConstantOfShape<value = float[1] {0.01}>(s) e = Exp(c) w = MatMul(e, e) y = MatMul(x, w) }"""
    model, saved = write_model(tmp_path / "m.onnx", text), tmp_path / "fast.onnx"
    report = onnxscope.tune(model, dims={"K": 160}, save=saved, **QUICK)
    assert list(report.tuning.fixed_sizes) == ["K=160"] and "takes only K=160" in str(report)
    assert onnxruntime.InferenceSession(saved).get_inputs()[0].shape == ["N", 160]


def test_nothing_gains_within_a_tiny_budget(tmp_path):
    model, saved = with_listed_weights(tmp_path / "m.onnx"), tmp_path / "same.onnx"
    tuning = onnxscope.tune(model, save=saved, budget=0.01).tuning
    assert (tuning.best, list(tuning.remedies), tuning.speedup, tuning.end) == (0, [], 1, "budget")
    assert onnx.load(saved) == onnx.load(model)
    assert outputs_of(tuning.code, {"x": normal(1, 256)})[0].shape == (1, 256)


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "builtin", "threads": 1},
        {"engine": "openvino", "threads": 1},
        {"opt_level": "basic", "session_options": {"execution_mode": "parallel", "session.disable_prepacking": 1}},
    ],
)
def test_the_code_of_each_engine_gives_the_outputs_in_order(tmp_path, options):
    text = "(float[2, 4] x, float[1] unused) => (float[2, 4] z, float[2, 4] a) { a = Relu(x) z = Neg(x) }"
    model = write_model(tmp_path / "m\\n'.onnx", text)
    code = onnxscope.tune(model, budget=0.01, **options).tuning.code
    inputs = {"x": normal(2, 4), "unused": normal(1)}
    np.testing.assert_array_equal(outputs_of(code, inputs), as_given(model, inputs))
    assert "engine" in options or all(word in code for word in ("ORT_ENABLE_BASIC", "ORT_PARALLEL", "prepacking"))


def test_a_candidate_that_crashes_or_hangs_is_a_row(tmp_path):
    python = python_where(
        tmp_path,
        """
import os, time, onnxruntime
def entry(self, key, value, usual=onnxruntime.SessionOptions.add_session_config_entry):
    os.abort() if "denormal" in key else time.sleep(100) if "spinning" in key else usual(self, key, value)
onnxruntime.SessionOptions.add_session_config_entry = entry
""",
    )
    model = write_model(tmp_path / "m.onnx", "(float[4] x) => (float[4] y) { y = Relu(x) }")
    report = onnxscope.tune(model, python=python, threads=2, timeout=4, budget=30)
    rows = by_label(report)
    assert "killed" in rows["denormals-as-zero"].failure and "did not answer" in rows["no-spinning"].failure
    assert rows["no-spinning"].outcome == "failed" and "Failed" in str(report)


def test_ctrl_c_gives_the_best_so_far(tmp_path):
    """A later candidate says that the first has won, and waits."""
    reached = tmp_path / "reached"
    python = python_where(
        tmp_path,
        f"""
import time, onnxruntime
def entry(self, key, value, usual=onnxruntime.SessionOptions.add_session_config_entry):
    (open({str(reached)!r}, "w").close(), time.sleep(100)) if "denormal" in key else usual(self, key, value)
onnxruntime.SessionOptions.add_session_config_entry = entry
""",
    )
    model, saved = with_listed_weights(tmp_path / "m.onnx"), tmp_path / "fast.onnx"
    words = [COMMAND, "tune", model, "--save", saved, "--threads", "1", "--python", python, "--format", "json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        while not reached.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        tuning = json.load(process.stdout)["tuning"]
    assert (process.returncode, tuning["end"], tuning["confirmed"]) == (130, "interrupted", False)
    assert tuning["best"] > 0 and len(onnx.load(saved).graph.node) == 1


def test_ctrl_c_in_python_returns_the_report(tmp_path, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def metric(reference, candidate):
        os.kill(os.getpid(), signal.SIGINT)
        return 0

    model = with_listed_weights(tmp_path / "m.onnx")
    report = onnxscope.tune(model, data={"x": normal(1, 256)}, tolerance=0.1, metric=metric, engine="builtin")
    assert report.tuning.end == "interrupted"


def layers_with_an_outlier(path):
    """Memory-bound, so that bytes gain on any processor. The huge feature that `odd` gets leaves no bits for others."""
    text = """(float[1, 1024] x, float[1, 16] side) => (float[1, 1024] y) {
        a = MatMul(x, w0) b = MatMul(a, w1) c = MatMul(b, w2) d = MatMul(c, w3)
        odd = MatMul(side, v) y = Add(d, odd) }"""
    weights = {f"w{i}": normal(1024, 1024, seed=i) / 32 for i in range(4)}
    weights["v"] = normal(16, 1024) * (np.arange(16) > 0)[:, None].astype(np.float32) / 4
    outlier = np.eye(1, 16, dtype=np.float32) * 500
    samples = [{"x": normal(1, 1024, seed=i), "side": normal(1, 16, seed=i) + outlier} for i in range(10, 17)]
    return write_model(path, text, **weights), samples


@pytest.mark.alone
def test_the_layer_that_costs_the_accuracy_stays_in_float(tmp_path):
    model, samples = layers_with_an_outlier(tmp_path / "m.onnx")
    report = onnxscope.tune(model, data=samples, tolerance="5%", save=tmp_path / "fast.onnx", threads=1, budget=90)
    tuning = report.tuning
    assert by_label(report)["int8-dynamic"].outcome == "inexact"
    assert "odd" in tuning.kept_in_float and not set("abc") & set(tuning.kept_in_float)
    assert (tuning.judged_samples, tuning.calibration_samples) == (4, 3)
    found, expected = zip(*((outputs_of(tuning.code, s), as_given(model, s)) for s in samples[::2]), strict=True)
    assert tuning.relative_error == pytest.approx(error(found, expected), rel=1e-3) and tuning.relative_error < 0.05


def test_a_missing_package_is_named(tmp_path):
    model, samples = layers_with_an_outlier(tmp_path / "m.onnx")
    python = python_where(tmp_path, "import sys\nsys.modules['onnx'] = None")
    report = onnxscope.tune(model, data=samples[0], tolerance=0.5, python=python, engine="onnxruntime", **QUICK)
    assert "package onnx: pip install 'onnxscope[tune]'" in by_label(report)["int8-dynamic"].failure
    assert "int8-static" not in by_label(report) and "one-sample" in [warning.kind for warning in report.warnings]


def test_a_float16_model_of_an_old_opset_is_widened_and_quantised(tmp_path):
    text = "(float16[1, 16, 8, 8] x) => (float16[1, 16, 8, 8] y) { a = Conv(x, w) b = Relu(a) y = Conv(b, w) }"
    model = write_model(tmp_path / "m.onnx", text, opset=11, w=(normal(16, 16, 1, 1) / 4).astype(np.float16))
    samples = [{"x": normal(1, 16, 8, 8, seed=seed).astype(np.float16)} for seed in range(4)]
    rows = onnxscope.tune(model, data=samples, tolerance=0.2, threads=1).candidates
    [wide] = [row for row in rows if row.label == "float32"]
    [quantized] = [row for row in rows if row.label.endswith("int8-static")][:1]
    assert wide.relative_error < 2e-3 < quantized.relative_error < 0.2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tolerance", "1%"], "needs --data"),
        (["--save", "m.onnx"], "m.onnx"),
        (["--save", "missing/fast.onnx"], "missing"),
        (["--save", "fast.onnxtxt"], "binary"),
        (["--budget", "0"], "seconds"),
        (["--dim", "M=3"], "'M'"),
    ],
)
def test_mistakes_are_refused_before_the_search(tmp_path, words, message):
    before = with_listed_weights(tmp_path / "m.onnx").read_bytes()
    assert message in run("tune", "m.onnx", *words, cwd=tmp_path, status=2).stderr
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_tolerance_that_lacks_its_percent_sign_is_refused(tmp_path):
    with pytest.raises(onnxscope.Error, match="would accept any result"):
        onnxscope.tune(with_listed_weights(tmp_path / "m.onnx"), data={"x": normal(1, 256)}, tolerance=5)
