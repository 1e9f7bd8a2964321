"""Writes ONNX's text syntax."""

from onnxscope._core import onnx as _native
from onnxscope._core.messages import FunctionProto, GraphProto, ModelProto, NodeProto
from onnxscope.onnx._interchange import as_ours

__all__ = ["to_text"]


def to_text(proto: ModelProto | FunctionProto | GraphProto | NodeProto) -> str:
    message = as_ours(proto)
    if not isinstance(message, ModelProto | FunctionProto | GraphProto | NodeProto):
        raise TypeError(f"the text syntax has no form for a {type(message).__name__} on its own")
    return _native.to_text(message, "onnxtxt")
