"""Checks that messages are what ONNX allows."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from onnxscope._core import cost as _operators
from onnxscope._core import onnx as _native
from onnxscope._core.messages import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    Message,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
)
from onnxscope._errors import InputError
from onnxscope.onnx._files import PathLike, load_model, load_model_from_string
from onnxscope.onnx._interchange import as_ours

__all__ = [
    "MAXIMUM_PROTOBUF",
    "ValidationError",
    "check_attribute",
    "check_function",
    "check_graph",
    "check_model",
    "check_node",
    "check_sparse_tensor",
    "check_tensor",
    "check_value_info",
]

MAXIMUM_PROTOBUF = 2**31 - 1


class ValidationError(InputError):
    """Names the first thing that is wrong, and where."""


@contextlib.contextmanager
def _validating() -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError) as error:
        raise ValidationError(error.args[-1]) from None


def _check(message: Message, expected: type[Message]) -> None:
    message = as_ours(message)
    if not isinstance(message, expected):
        raise TypeError(f"expected {expected.__name__}, not {type(message).__name__}")
    with _validating():
        _native.check_structure(message)


def check_model(
    model: ModelProto | bytes | PathLike,
    full_check: bool = False,
    skip_opset_compatibility_check: bool = False,
    check_custom_domain: bool = False,
    check_external_data_files: bool = True,
) -> None:
    """Checks structure, order, names, payload sizes, and each operator's inputs, outputs and shapes, at any size.

    Given a path, it checks the weights files too. `full_check` compares declared shapes with inferred ones.
    """
    with _validating():
        if isinstance(model, str | os.PathLike):
            model = load_model(model, load_external_data=check_external_data_files, no_copy=True)
        elif isinstance(model, bytes):
            model = load_model_from_string(model)
    model = as_ours(model)
    _check(model, ModelProto)
    with _validating():
        _operators.check_operators(model, full_check)


def check_graph(graph: GraphProto) -> None:
    _check(graph, GraphProto)


def check_function(function: FunctionProto) -> None:
    _check(function, FunctionProto)


def check_node(node: NodeProto) -> None:
    _check(node, NodeProto)


def check_attribute(attr: AttributeProto) -> None:
    _check(attr, AttributeProto)


def check_tensor(tensor: TensorProto) -> None:
    _check(tensor, TensorProto)


def check_sparse_tensor(sparse: SparseTensorProto) -> None:
    _check(sparse, SparseTensorProto)


def check_value_info(value_info: ValueInfoProto) -> None:
    _check(value_info, ValueInfoProto)
