"""What is in an ONNX model, what it should cost, where the time goes, and why."""

from onnxscope import cost, onnx, runtime, trace
from onnxscope._core import __version__
from onnxscope._diff import diff
from onnxscope._errors import EngineError, Error, InputError, UnsupportedError
from onnxscope._machine import machine
from onnxscope._profile import profile
from onnxscope._report import Report

__all__ = [
    "EngineError",
    "Error",
    "InputError",
    "Report",
    "UnsupportedError",
    "__version__",
    "cost",
    "diff",
    "machine",
    "onnx",
    "profile",
    "runtime",
    "trace",
]
