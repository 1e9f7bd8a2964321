"""Runs the examples of the README and the manual on small models, and follows the links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxscope
from decoder_support import decoder
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [code for language, code in found if language in languages]


def product(shape):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 21]> g (float[{shape}] x) => (float[{shape}] y)'
        "{ [product] p = MatMul(x, w) [activation] y = Relu(p) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(32, dtype=np.float32), "w"))
    return model


@pytest.fixture
def names(tmp_path, monkeypatch):
    """Writes the files that examples read, and gives the variables that they take for granted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for folder in "out", "reports", "samples":
        Path(folder).mkdir()
    for name in "model", "main", "branch", "quantized", "resnet18", "simple", "ultraface":
        onnx.save(product("batch, 32"), f"{name}.onnx")
    onnx.save(product("batch, seq, 32"), "bert.onnx")
    onnx.save(product("batch_size, sequence_length, 32"), "minilm.onnx")
    Path("smollm2").mkdir()
    onnx.save(decoder("grouped"), "smollm2/model.onnx")
    np.save("ids.npy", [[1, 2, 3]])
    Path("phone.json").write_text(blocks(ROOT / "docs/language-models.md", "json")[0])
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.optimized_model_filepath, options.log_severity_level = True, "optimized.onnx", 3
    session, inputs = onnxruntime.InferenceSession("model.onnx", options), {"x": np.ones((1, 32), np.float32)}
    np.savez("samples/0.npz", **inputs)
    for _ in range(5):
        session.run(None, inputs)
    Path(session.end_profiling()).rename("profile.json")
    report = onnxscope.profile("model.onnx", engine="builtin", runs=3)
    report.save("report.json")
    report.save("reports/first.json")
    modules = {"onnxscope": onnxscope, "onnxruntime": onnxruntime, "runtime": onnxscope.runtime}
    return modules | {"model": "model.onnx", "inputs": inputs, "array": inputs["x"], "before": report, "after": report}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, names):
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), names)


def commands(page):
    lines = [line for code in blocks(page, "sh") for line in code.splitlines()]
    return [line for line in lines if line.startswith("onnxscope ")]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
@pytest.mark.usefixtures("names")
def test_commands(page):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    for line in commands(page):
        result = subprocess.run(line, shell=True, capture_output=True, text=True, env=environment)
        assert result.returncode in ((0, 1) if "--fail-above" in line else (0,)), f"{line}\n{result.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
