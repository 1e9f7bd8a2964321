"""Where commands write: never over an input, checked before the work, and to standard output for "-"."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxscope
from support import data, python_with, run, run_json


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 19]>
        g (float[batch, H, 32] x, float[?, ?] mask) => (y, mask) { p = MatMul(x, w) y = Softmax(p) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(32, dtype="f"), "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights.json")
    os.symlink("m.onnx", "link.json")
    os.mkdir("runs")
    shutil.copyfile(data("traces/generated/1.21.1_basic.json"), "runs/t.json")
    np.save("x.npy", np.ones((1, 2, 32), "f"))
    run("cost", "m.onnx", "-o", "cost.json")


@pytest.mark.parametrize(
    "words",
    [
        "cost m.onnx --netron m.onnx",
        "cost m.onnx -o link.json",
        "inspect m.onnx -o weights.json",
        "cost m.onnx --value x=@x.npy --netron x.npy",
        "profile m.onnx --save-trace weights.json",
        "profile m.onnx --save-optimized ./m.onnx",
        "compare m.onnx m.onnx -o weights.json",
        "trace runs/t.json --perfetto runs/t.json",
        "trace runs -o runs/t.json",
        "trace runs/t.json --model m.onnx --netron m.onnx",
        "diff cost.json m.onnx -o cost.json",
        "cost m.onnx -o twice.json --netron ./twice.json",
    ],
)
def test_no_input_is_replaced(words):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    assert Path(words.split()[-1]).name in run(*words.split(), status=2).stderr
    assert contents() == before


def test_nor_from_python():
    with pytest.raises(onnxscope.InputError, match=r"weights\.json"):
        onnxscope.profile("m.onnx", perfetto="weights.json")
    with pytest.raises(onnxscope.InputError, match=r"m\.onnx"):
        onnxscope.cost.analyze("m.onnx").save_netron("m.onnx")


def test_a_report_among_the_traces_may_be_written_again():
    for _ in range(2):
        run("trace", "runs", "-o", "runs/report.json")


@pytest.mark.parametrize("option", ["-o", "--perfetto", "--netron", "--save-trace", "--save-optimized"])
def test_a_missing_folder_is_found_before_anything_runs(tmp_path, option):
    python = python_with(tmp_path, "open('started', 'w')")
    assert "absent" in run("profile", "m.onnx", "--python", python, option, "absent/out.json", status=2).stderr
    assert not Path("started").exists()


def test_standard_output_holds_one_thing():
    assert "traceEvents" in json.loads(run("trace", "runs", "--perfetto", "-").stdout)
    assert "metrics" in json.loads(run("cost", "m.onnx", "--netron", "-").stdout)
    assert run_json("cost", "m.onnx", "-o", "-")["command"] == "cost"
    assert run("cost", "m.onnx", "--format", "MD").stdout == run("cost", "m.onnx", "--format", "markdown").stdout
    assert not Path("-").exists()


@pytest.mark.parametrize(
    "words",
    [
        ["--dim", "batch=4,H=8"],
        ["--dim", "batch = 4, H = 8"],
        ["--shape", "mask=1,1,x=4,8,32"],
        ["--shape", "x=[4, 8, 32], mask=1x1"],
    ],
)
def test_several_sizes_in_one_option(words):
    assert run_json("cost", "m.onnx", *words)["totals"]["macs"] == 4 * 8 * 32 * 32


def test_a_saved_trace_reads_back_alike():
    model = data("models/ultraface_rfb320.onnx")
    profiled = onnxscope.profile(model, runs=2, save_trace="saved.json")
    again = onnxscope.trace.analyze("saved.json", model=model)
    assert [kernel.nodes for kernel in again.kernels] == [kernel.nodes for kernel in profiled.kernels]
