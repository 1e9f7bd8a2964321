"""A pytest plugin that keeps the small inputs which the tests make, as seeds in $ONNXSCOPE_SEEDS/TARGET."""

import contextlib
import hashlib
import os
from pathlib import Path

import numpy as np
import pytest

from onnxscope import onnx, runtime
from onnxscope._core import cost
from onnxscope.onnx import numpy_helper, printer, serialization

SEEDS = Path(os.environ["ONNXSCOPE_SEEDS"])
MOST_BYTES = {"trace": 16_000, "report": 24_000}


def keep(target, contents):
    if len(contents) <= MOST_BYTES.get(target, 6_000):
        (SEEDS / target).mkdir(parents=True, exist_ok=True)
        (SEEDS / target / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def keep_model(model, feeds=None):
    """Inputs become initializers, whose values the fuzzer can then change."""
    if isinstance(model, str | os.PathLike):
        return
    with contextlib.suppress(Exception):  # many tests are about models that cannot be read
        contents = model if isinstance(model, bytes) else model.SerializeToString()
        if len(contents) > 6_000:
            return
        model = onnx.load_from_string(contents)
        for target in "wire", "analysis", "runtime", "rewrite":
            keep(target, contents)
        for name, value in (feeds or {}).items():
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        for target in "analysis", "runtime", "rewrite":
            keep(target, model.SerializeToString())
        for target in "json", "textproto":
            keep(target, serialization.registry.get(target).serialize_proto(model))
        keep("text", printer.to_text(model).encode())


def keep_file(path):
    contents = path.read_bytes()
    if path.suffix == ".onnx":
        keep_model(contents)
    elif path.suffix == ".npy":
        keep("npy", contents)
    elif path.suffix in (".json", ".gz"):
        keep("report" if b'"onnxscope-report"' in contents else "trace", contents)


@pytest.fixture(autouse=True)
def collect(monkeypatch, tmp_path):
    analyze, create, run = cost.analyze, runtime.RuntimeSession.__init__, runtime.RuntimeSession.run

    def analyze_and_keep(model, *arguments):
        keep_model(model)
        return analyze(model, *arguments)

    def create_and_remember(session, model, *arguments, **options):
        session.seed = model
        create(session, model, *arguments, **options)

    def run_and_keep(session, feeds):
        keep_model(vars(session).pop("seed", b""), feeds)
        return run(session, feeds)

    monkeypatch.setattr(cost, "analyze", analyze_and_keep)
    monkeypatch.setattr(runtime.RuntimeSession, "__init__", create_and_remember)
    monkeypatch.setattr(runtime.RuntimeSession, "run", run_and_keep)
    yield
    for path in tmp_path.rglob("*"):
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_size < 100_000:
                keep_file(path)
