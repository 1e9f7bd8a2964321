"""Measurements on a busy machine say so. The load is far beyond any threshold, so that no test rests on a timing."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from advice_support import MACHINE, write_json, write_model
from support import COMMAND, run, run_json


@pytest.fixture
def on_a_crowded_core(tmp_path):
    """Runs the command on one core, which three other processes want too."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    spin = "import time\nend = time.time() + 120\nprint(flush=True)\nwhile time.time() < end: pass"
    neighbours = [subprocess.Popen([*pinned, sys.executable, "-c", spin], stdout=subprocess.PIPE) for _ in range(3)]
    for neighbour in neighbours:
        neighbour.stdout.readline()

    def report_of(*words):
        command, environment = (
            [*pinned, COMMAND, *map(str, words), "--format", "json"],
            {"XDG_CACHE_HOME": str(tmp_path)},
        )
        return json.loads(subprocess.run(command, capture_output=True, check=True, env=os.environ | environment).stdout)

    yield report_of
    for neighbour in neighbours:
        neighbour.kill()
        neighbour.communicate()


@pytest.fixture
def model(tmp_path):
    text = "(float[512,512] x) => (float[512,512] y) { y = MatMul(x, w) }"
    return write_model(tmp_path / "m.onnx", text, w=np.ones((512, 512), np.float32))


def kinds(rows):
    return [row["kind"] for row in rows]


@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
def test_a_profile_blames_the_machine_and_not_the_model(on_a_crowded_core, model, tmp_path, engine):
    far_faster = MACHINE | {
        "peaks": [{"dtype": "float32", "gflops": 1e6}],
        "bandwidths": [{"level": "memory", "gbps": 1e6}],
    }
    machine = write_json(tmp_path / "machine.json", far_faster)
    report = on_a_crowded_core("profile", model, "--engine", engine, "--runs", 30, "--machine", machine)
    assert report["latency"]["disturbed"] and "waited for a core" in report["warnings"][-1]["message"]
    assert report["kernels"][0]["roof_fraction"] < 0.01 and "below-roof" not in kinds(report["findings"])

    before = write_json(tmp_path / "before.json", report)
    report["latency"]["median_us"] *= 10
    result = run("diff", before, write_json(tmp_path / "after.json", report), "--fail-above", "10%")
    assert "cannot tell" in result.stdout and "after: the measurement was disturbed" in result.stderr


def test_limits_measured_under_load_are_not_kept(on_a_crowded_core, tmp_path):
    report = on_a_crowded_core("machine")
    assert report["machine"]["disturbed"] and kinds(report["warnings"]) == ["disturbed-machine"]
    assert not list(tmp_path.rglob("*.json"))


def test_a_comparison_under_load_says_so(on_a_crowded_core, model):
    report = on_a_crowded_core("compare", model, model, "--engine", "builtin", "--budget", 1)
    assert report["comparison"]["disturbed_rounds"] > 0 and "disturbed-measurement" in kinds(report["warnings"])
    row = report["candidates"][1]
    assert {kernel["verdict"] for kernel in row["kernels"]} <= {"noise", row["verdict"]}


@pytest.mark.parametrize(("bare_metal", "verdict"), [(True, "worse"), (False, "noise")])
def test_diff_allows_for_a_shared_host(tmp_path, bare_metal, verdict):
    def profile(us):
        latency = {"runs": 20, "median_us": us, "samples_us": [us] * 20}
        engine = {"name": "builtin", "host": "any", "bare_metal": bare_metal}
        return write_json(
            tmp_path / f"{us}.json", {"format": "onnxscope-report", "version": 1, "latency": latency, "engine": engine}
        )

    report = run_json("diff", profile(1000), profile(1400))
    assert report["diff"]["totals"][0]["verdict"] == verdict
    assert kinds(report["warnings"]) == ["cannot-tell"] * (not bare_metal)
    assert run_json("diff", profile(1000), profile(2000))["diff"]["totals"][0]["verdict"] == "worse"
