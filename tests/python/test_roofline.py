"""The machine's limits, and kernels held against them. Expected figures are worked out by hand."""

import json
import os

import numpy as np
import pytest

from advice_support import MACHINE, kernels_of, traced, write_json, write_model
from onnxscope import cost
from support import run, run_json


def product(folder, rows, size=1000):
    text = f"(float[{rows},{size}] x) => (float[{rows},{size}] y) {{ y = MatMul(x, w) }}"
    return write_model(folder / "m.onnx", text, w=np.ones((size, size), np.float32))


@pytest.mark.parametrize(
    ("rows", "size", "bound", "roof_us"),
    [
        (500, 1000, "compute", 5000),  # 1 GFLOP at 200 GFLOP/s
        (1, 1000, "memory", 250.04),  # 4 MB of weights from memory at 16 GB/s, and 8 kB from the cache at 200
        (1, 500, "memory", 5.02),  # 1 MB of weights fit in the cache
    ],
)
def test_a_kernel_against_its_roof(tmp_path, rows, size, bound, roof_us):
    model = product(tmp_path, rows, size)
    [kernel] = traced(tmp_path, kernels_of(model, y=10_000), model, MACHINE, threads=2)["kernels"]
    assert kernel["bound"] == bound
    assert kernel["roof_fraction"] == pytest.approx(roof_us / 10_000, rel=1e-3)
    assert kernel["saving_us"] == pytest.approx(10_000 - roof_us, rel=1e-3)


def test_a_trace_is_judged_only_by_a_machine_that_is_given_and_suits_it(tmp_path):
    model = product(tmp_path, 500)
    kernels = kernels_of(model, y=10_000)
    assert traced(tmp_path, kernels, model)["kernels"][0]["roof_fraction"] is None
    assert traced(tmp_path, kernels, model, MACHINE | {"device": "gpu"})["kernels"][0]["roof_fraction"] is None
    kernels[0].provider = "CUDAExecutionProvider"
    for device in ("cpu", "gpu"):  # the time is only that of the launch
        assert traced(tmp_path, kernels, model, MACHINE | {"device": device})["kernels"][0]["roof_fraction"] is None


def test_a_kernel_above_the_roof_is_pointed_out(tmp_path):
    model = product(tmp_path, 500)
    report = traced(tmp_path, kernels_of(model, y=2500), model, MACHINE, threads=2)
    assert report["kernels"][0]["saving_us"] == 0
    assert "above-roof" in [warning["kind"] for warning in report["warnings"]]


@pytest.mark.parametrize(("rows", "bound_us"), [(500, 5000), (1, 250)])
def test_a_bound_on_latency_without_running(tmp_path, rows, bound_us):
    model, machine = product(tmp_path, rows), write_json(tmp_path / "machine.json", MACHINE)
    assert run_json("cost", model, "--machine", machine)["totals"]["latency_bound_us"] == pytest.approx(bound_us)
    assert cost.analyze(model, machine=machine).totals.latency_bound_us == pytest.approx(bound_us)


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({}, "needs at least"),
        ([1], "must be an object"),
        (MACHINE | {"peaks": [{"dtype": "float32", "gflops": 0}]}, 'positive "gflops"'),
        (MACHINE | {"bandwidths": [{"level": "memory"}]}, 'positive "gbps"'),
        (MACHINE | {"device": "tpu"}, '"cpu" or "gpu"'),
        ({"format": "onnxscope-report", "version": 1}, "holds no machine"),
    ],
)
def test_a_bad_machine_file(tmp_path, machine, cause):
    error = run(
        "cost", product(tmp_path, 1, 4), "--machine", write_json(tmp_path / "bad.json", machine), status=2
    ).stderr
    assert "bad.json" in error and cause in error


@pytest.mark.alone
def test_the_machine_is_measured_once_and_again_where_its_cache_is_damaged(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    profile = ["profile", product(tmp_path, 1, 4), "--engine", "builtin", "--runs", 2]

    def undisturbed(*words):
        """The limits of a busy machine are not kept."""
        for _ in range(5):
            if not (machine := run_json(*words, env=environment)["machine"])["disturbed"]:
                return machine
        pytest.skip("this machine is too busy to be measured")

    machine = undisturbed("machine")
    assert [peak["dtype"] for peak in machine["peaks"]] == ["float32", "float64", "int8"]
    assert machine["bandwidths"][-1]["level"] == "memory"
    assert run_json(*profile, env=environment)["machine"] == machine

    [cached] = (tmp_path / "cache" / "onnxscope").iterdir()
    cached.write_text("{")
    assert undisturbed(*profile) == json.loads(cached.read_text())["machine"]


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert "GFLOP/s" in run("machine", env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "file")}).stdout


def test_metrics_for_netron(tmp_path):
    model = product(tmp_path, 2, 4)
    run("profile", model, "--runs", 2, "--netron", tmp_path / "netron.json")
    attachment = json.loads((tmp_path / "netron.json").read_text())
    assert attachment["signature"] == "netron:attachment"
    assert {"kind": "node", "target": "y", "name": "macs", "value": 32} in attachment["metrics"]
    assert "kernel time" in [metric["name"] for metric in attachment["metrics"]]
