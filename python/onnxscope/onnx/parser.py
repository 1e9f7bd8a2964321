"""Reads ONNX's text syntax."""

from onnxscope._core import onnx as _native
from onnxscope._core.messages import FunctionProto, GraphProto, ModelProto, NodeProto
from onnxscope._errors import InputError
from onnxscope.onnx._files import as_bytes
from onnxscope.onnx._messages import M

__all__ = ["ParseError", "parse_function", "parse_graph", "parse_model", "parse_node"]


class ParseError(InputError):
    """Its message gives the line and column."""


def _parse(text: str, message: M) -> M:
    try:
        _native.parse_text(as_bytes(text), message, "onnxtxt")
    except InputError as error:
        raise ParseError(*error.args) from None
    return message


def parse_model(model_text: str) -> ModelProto:
    return _parse(model_text, ModelProto())


def parse_graph(graph_text: str) -> GraphProto:
    return _parse(graph_text, GraphProto())


def parse_function(function_text: str) -> FunctionProto:
    return _parse(function_text, FunctionProto())


def parse_node(node_text: str) -> NodeProto:
    return _parse(node_text, NodeProto())
