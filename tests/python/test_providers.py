"""Choosing onnxruntime's providers. Those with ONNXSCOPE_WEBGPU_PYTHON need a Vulkan driver: docs/testing.md."""

import os
import sys

import pytest

import onnxscope
from support import data, run, run_json

QUICK = ["--runs", 2, "--warmup", 1]


@pytest.fixture
def model():
    return data("devices/conv.onnx")


def python_after(tmp_path, source):
    """An interpreter in which this has run on the real onnxruntime."""
    (tmp_path / "sitecustomize.py").write_text("import sys, types, onnxruntime as ort\n" + source)
    script = tmp_path / "python3"
    script.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    return script


def test_a_list_and_a_provider_that_takes_no_node(model):
    assert onnxscope.profile(model, provider=["cpu", "azure"], runs=1).engine.provider == (
        "CPUExecutionProvider, AzureExecutionProvider"
    )
    for command in ["profile", model, *QUICK], ["compare", model, model, "--budget", 0.05]:
        error = run(*command, "--provider", "azure, cpu", status=2).stderr
        assert "AzureExecutionProvider takes none of the model's nodes" in error
    error = run("profile", model, "--provider", "cpu", "--provider-option", "cuda:device_id=1", status=2).stderr
    assert "'cuda:device_id' is for a provider that --provider does not list" in error


def test_a_provider_that_does_not_start_is_quoted(model, tmp_path):
    line = (
        "\x1b[1;31m2026-01-01 [E:onnxruntime:Default, bridge.cc:20 TryGet] Get() [ONNXRuntimeError] : 1 : FAIL : "
        "Failed to load library with error: libcudnn.so.9: cannot open shared object file\n\x1b[m"
    )
    source = f"""
ort.get_available_providers = lambda: ["ROCMExecutionProvider", "CPUExecutionProvider"]
real = ort.InferenceSession
ort.InferenceSession = lambda *given, **_: print({line!r}, file=sys.stderr) or real(*given)"""
    error = run("profile", model, "--provider", "rocm", "--python", python_after(tmp_path, source), status=3).stderr
    assert 'ROCMExecutionProvider did not start. Its log says: "Failed to load library with error: libcudnn' in error


def test_a_plug_in_is_found_by_its_package_and_needs_a_device(model, tmp_path):
    (tmp_path / "onnxruntime_ep_toy.py").write_text(
        "get_ep_names = lambda: ['ToyExecutionProvider']\nget_library_path = lambda: 'libtoy.so'"
    )
    python = python_after(tmp_path, "ort.register_execution_provider_library = lambda name, library: None")
    assert "ToyExecutionProvider" in run("profile", model, "--provider", "qnn", "--python", python, status=2).stderr
    error = run("profile", model, "--provider", "toy:npu", "--python", python, status=3).stderr
    assert "ToyExecutionProvider finds no npu that it can use" in error
    error = run("profile", model, "--provider", tmp_path / "onnxruntime_ep_toy.py", status=3).stderr
    assert "could not load a provider" in error and "onnxruntime_ep_toy.py" in error


@pytest.mark.parametrize("python", os.environ.get("ONNXSCOPE_WEBGPU_PYTHON", "").split())
def test_webgpu(python):
    report = run_json("profile", data("devices/fallback.onnx"), "--provider", "webgpu", "--python", python, *QUICK)
    devices = {kernel["op_type"]: kernel["device"] for kernel in report["kernels"]}
    assert (devices["MatMul"], devices["Hardmax"]) == ("gpu", "cpu")
    assert sum(kernel["macs"] or 0 for kernel in report["kernels"]) == 256**3
