"""Conversion to and from the onnx package's messages."""

import functools
import importlib
from typing import Any

from onnxscope._core import messages


def _counterpart(module: object, message: Any) -> Any:
    full_name = getattr(getattr(message, "DESCRIPTOR", None), "full_name", "")
    if not full_name.startswith("onnx."):
        raise TypeError(f"expected one of ONNX's messages, not {type(message).__name__}")
    return functools.reduce(getattr, full_name.split(".")[1:], module)


def from_onnx(message: Any) -> Any:
    """A copy of any of the onnx package's messages, as one of ours."""
    return _counterpart(messages, message).FromString(message.SerializeToString())


def as_ours(message: Any) -> Any:
    return message if isinstance(message, messages.Message) else from_onnx(message)


def to_onnx(message: messages.Message) -> Any:
    """A copy of any of our messages, as one of the onnx package's, which must be installed."""
    return _counterpart(importlib.import_module("onnx"), message).FromString(message.SerializeToString())
