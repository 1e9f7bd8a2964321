"""What the tests share: the outside data, and the native command."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("ONNXSCOPE_TEST_DATA", ROOT.parent / "shared"))
COMMAND = shutil.which("onnxscope", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))


def data(name):
    """The path of a file in the test data. Skips the test where that is absent, unless it is required."""
    __tracebackhide__ = True  # so that the summary names the test that was skipped
    path = DATA / name
    if not path.exists():
        reason = f"{path} is missing: set ONNXSCOPE_TEST_DATA to the folder that holds models/ and traces/"
        if os.environ.get("ONNXSCOPE_REQUIRE_TEST_DATA") == "1":
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)
    return path


def model_cases():
    __tracebackhide__ = True
    return json.loads(data("models/cases.json").read_text())


def published_models(only_runnable=False):
    """Their names, as a test's parameters. Without the data that test is skipped, but not the rest of its file."""
    try:
        return [name for name, case in model_cases().items() if case["runs_in_onnxruntime"] or not only_runnable]
    except pytest.skip.Exception as absent:
        return [pytest.param(None, marks=pytest.mark.skip(reason=absent.msg))]


def run(*arguments, status=0, **options):
    """Runs the native command, and checks its exit status."""
    result = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    assert result.returncode == status, result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", **options).stdout)


def python_with(tmp_path, onnxruntime_source):
    """An interpreter without our packages, and with this in place of onnxruntime."""
    if onnxruntime_source is not None:
        (tmp_path / "onnxruntime.py").write_text(onnxruntime_source)
    script = tmp_path / "python3"
    script.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" -S "$@"\n')
    script.chmod(0o755)
    return script
