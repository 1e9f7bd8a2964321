"""The machine's limits, and kernels held against them. Expected figures are worked out by hand."""

import json
import os
from pathlib import Path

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
        (1, 1000, "memory", 184.96),  # of 4.008 MB, all but the cache's 1 MiB come from memory, at 16 GB/s
        (1, 500, "memory", 5.02),  # 1 MB of weights fit in the cache
    ],
)
def test_a_kernel_against_its_roof(tmp_path, rows, size, bound, roof_us):
    model = product(tmp_path, rows, size)
    [kernel] = traced(tmp_path, kernels_of(model, y=10_000), model, MACHINE, threads=2)["kernels"]
    assert kernel["bound"] == bound
    assert kernel["roof_fraction"] == pytest.approx(roof_us / 10_000, rel=1e-3)
    assert kernel["saving_us"] == pytest.approx(10_000 - roof_us, rel=1e-3)


CURVE = [
    {"bytes": 1 << 14, "read_gbps_one_thread": 100, "read_gbps": 400, "copy_gbps_one_thread": 200, "copy_gbps": 800},
    {"bytes": 1 << 20, "read_gbps_one_thread": 10, "read_gbps": 20, "copy_gbps_one_thread": 16, "copy_gbps": 32},
]


@pytest.mark.parametrize(
    ("operator", "floats", "threads", "roof_us"),
    [
        ("Transpose", 1 << 17, 4, 2**20 / 800e3),  # a copy that just fits in the cache
        ("Transpose", (1 << 17) + 1024, 4, (2**20 + 8192) / 800e3),  # and one that just does not: there is no step
        ("Transpose", 1 << 20, 4, 7 * 2**20 / 32e3),
        ("Relu", 1 << 20, 4, 3 * 2**20 / 20e3),  # it could work in place
        ("Relu", 1 << 18, 2, 2**19 / 100e3),  # two of four threads, each at the speed of one alone
        ("Relu", 1 << 20, 2, 3 * 2**20 / 20e3),  # or, for more bytes, at the speed of all four
    ],
)
def test_bytes_against_the_curve(tmp_path, operator, floats, threads, roof_us):
    model = write_model(tmp_path / "m.onnx", f"(float[{floats // 2},2] x) => (y) {{ y = {operator}(x) }}")
    machine = MACHINE | {"threads": 4, "curve": CURVE, "peaks": [{"dtype": "float32", "gflops": 1e6}]}
    [kernel] = traced(tmp_path, kernels_of(model, y=1000), model, machine, threads=threads)["kernels"]
    assert (kernel["bound"], kernel["roof_fraction"]) == ("memory", pytest.approx(roof_us / 1000))


def test_weights_leave_the_cache_between_runs_unless_another_kernel_reads_them(tmp_path):
    text = "(float[1,500] x) => (d) { a = MatMul(x, u) b = MatMul(a, v) c = MatMul(b, w) d = MatMul(c, w) }"
    model = write_model(tmp_path / "m.onnx", text, **{name: np.ones((500, 500), np.float32) for name in "uvw"})
    kernels = traced(tmp_path, kernels_of(model, 1000), model, MACHINE, threads=2)["kernels"]
    streamed_us = (2e6 - 2**20) / 16e3 / 2  # each has half of what the cache cannot keep of u and v
    assert [1000 * kernel["roof_fraction"] for kernel in kernels] == pytest.approx([streamed_us] * 2 + [5.02] * 2)


def warning_kinds(report):
    return [warning["kind"] for warning in report["warnings"]]


def test_a_peak_that_is_unknown_gives_no_roof_and_one_that_is_missing_a_warning(tmp_path):
    model = write_model(tmp_path / "m.onnx", "(uint8[500,500] x) => (y) { y = MatMulInteger(x, x) }")
    floats = MACHINE["peaks"][0]

    def with_peaks(*peaks):
        return traced(tmp_path, kernels_of(model, y=10_000), model, MACHINE | {"peaks": peaks}, threads=2)

    assert with_peaks(*MACHINE["peaks"])["kernels"][0]["roof_fraction"] == pytest.approx(312.5 / 10_000)
    unknown = with_peaks(floats, {"dtype": "int8", "unknown_reason": "it has wings"})
    assert unknown["kernels"][0]["roof_fraction"] is None and "it has wings" in unknown["warnings"][-1]["message"]
    missing = with_peaks(floats)
    assert missing["kernels"][0]["roof_fraction"] == pytest.approx(0.125) and "assumed-peak" in warning_kinds(missing)


def test_a_machine_that_an_earlier_release_measured_gives_roofs_and_a_warning(tmp_path):
    model, machine = product(tmp_path, 500), json.loads((Path(__file__).parent / "reports_v1/machine.json").read_text())
    report = traced(tmp_path, kernels_of(model, y=10_000), model, machine, threads=2)
    assert report["kernels"][0]["roof_fraction"] == pytest.approx(100 / 153.4116)
    assert "outdated-machine" in warning_kinds(report)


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


@pytest.mark.parametrize(("rows", "bound_us"), [(500, 5000), (1, 184.464)])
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
        (MACHINE | {"curve": [{"bytes": 1024}]}, 'positive "read_gbps"'),
        (MACHINE | {"curve": [{"read_gbps": 1}]}, 'positive "bytes"'),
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
    assert [peak["dtype"] for peak in machine["peaks"]][:3] == ["float32", "float64", "int8"]
    assert all("unknown_reason" in peak or (peak["instruction"] and peak["gflops"]) for peak in machine["peaks"])
    for rate in ("read_gbps", "copy_gbps_one_thread"):
        rates = [point[rate] for point in machine["curve"]]
        assert len(rates) > 10 and rates == sorted(rates, reverse=True)
    assert machine["bandwidths"][-1]["level"] == "memory"
    assert run_json(*profile, env=environment)["machine"] == machine

    [cached] = (tmp_path / "cache" / "onnxscope").iterdir()
    cached.write_text("{")
    assert undisturbed(*profile) == json.loads(cached.read_text())["machine"]

    # As if the host had been busy: a kernel that passes the cached limits has them measured again.
    slowed = json.loads(cached.read_text())
    slowed["machine"]["peaks"][0] |= {"gflops": 1e-5, "gflops_one_thread": 1e-5}
    write_json(cached, slowed)
    report = run_json("profile", product(tmp_path, 300, 300), "--engine", "builtin", "--runs", 2, env=environment)
    assert report["machine"] == json.loads(cached.read_text())["machine"]
    assert report["machine"]["peaks"][0]["gflops"] > 1e-3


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
