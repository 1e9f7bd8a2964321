"""Moves a model to another opset. The onnx package does the work, so it must be installed."""

from __future__ import annotations

import subprocess
import sys
from typing import Any

from onnxscope._core.messages import ModelProto
from onnxscope._errors import EngineError, UnsupportedError

__all__ = ["ConvertError", "convert_version"]

_NOT_INSTALLED = "onnxscope does not convert opsets itself, and hands that over to the onnx package: pip install onnx"
_NOT_INSTALLED_STATUS = 3
_IN_A_CHILD = f"""
import sys
try:
    import onnx
except ImportError:
    sys.exit({_NOT_INSTALLED_STATUS})
model = onnx.load_from_string(sys.stdin.buffer.read())
sys.stdout.buffer.write(onnx.version_converter.convert_version(model, int(sys.argv[1])).SerializeToString())
"""


class ConvertError(EngineError):
    """The onnx package could not convert the model."""


def _convert_in_a_child(model: bytes, target_version: int) -> bytes:
    command = [sys.executable, "-c", _IN_A_CHILD, str(target_version)]
    child = subprocess.run(command, input=model, capture_output=True, check=False)
    if child.returncode == _NOT_INSTALLED_STATUS:
        raise UnsupportedError(_NOT_INSTALLED)
    if child.returncode != 0:
        raise ConvertError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "the converter crashed")
    return child.stdout


def convert_version(model: Any, target_version: int) -> ModelProto:
    """A copy of `model` in that opset of the default domain."""
    try:
        import onnx
    except ImportError:
        raise UnsupportedError(_NOT_INSTALLED) from None
    serialized = model.SerializeToString()
    if onnx.__name__ != "onnx":  # we stand in for it here, so only another process can import the real one
        return ModelProto.FromString(_convert_in_a_child(serialized, target_version))
    try:
        converted = onnx.version_converter.convert_version(onnx.load_from_string(serialized), target_version)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        raise ConvertError(str(error)) from None
    return ModelProto.FromString(converted.SerializeToString())
