"""Where the onnx package keeps its generated messages. Here, each name is the one that `onnxscope.onnx` has."""

from typing import Any

from onnxscope import onnx as _package
from onnxscope._core.messages import FIELDS as _FIELDS

_ENUMS = ("EXPERIMENTAL", "IR_VERSION", "STABLE", "OperatorStatus", "Version")
__all__ = [name for name in _package.__all__ if name in _ENUMS or vars(_package).get(name) in _FIELDS]


def __getattr__(name: str) -> Any:
    if name in __all__ or name.startswith("IR_VERSION_"):
        return getattr(_package, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
