"""What is in an ONNX model, what it should cost, where the time goes, and why."""

import importlib
from typing import TYPE_CHECKING

from onnxscope import onnx
from onnxscope._check import check
from onnxscope._compare import compare
from onnxscope._core import __version__
from onnxscope._diff import diff
from onnxscope._errors import EngineError, Error, InputError, UnsupportedError
from onnxscope._llm import llm
from onnxscope._machine import machine
from onnxscope._profile import profile
from onnxscope._report import Report
from onnxscope._rewrite import rewrite
from onnxscope._tune import tune

if TYPE_CHECKING:
    from onnxscope import cost, runtime, trace
else:

    def __getattr__(name: str) -> object:
        # These import NumPy, which takes longer than loading a large model does.
        if name in ("cost", "runtime", "trace"):
            return importlib.import_module(f"onnxscope.{name}")
        raise AttributeError(f"module 'onnxscope' has no attribute '{name}'")


__all__ = [
    "EngineError",
    "Error",
    "InputError",
    "Report",
    "UnsupportedError",
    "__version__",
    "check",
    "compare",
    "cost",
    "diff",
    "llm",
    "machine",
    "onnx",
    "profile",
    "rewrite",
    "runtime",
    "trace",
    "tune",
]
