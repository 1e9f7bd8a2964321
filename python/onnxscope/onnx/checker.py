"""Checks that messages are what ONNX allows. `onnxscope.check` lists all of a model's problems instead."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import SimpleNamespace

from onnxscope._core import checker as _native
from onnxscope._core.messages import (
    IR_VERSION,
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
from onnxscope.onnx._files import PathLike, load_model_from_string
from onnxscope.onnx._interchange import as_ours
from onnxscope.onnx._refusals import ValidationError, refuse
from onnxscope.onnx.defs import onnx_opset_version

__all__ = [
    "DEFAULT_CONTEXT",
    "LEXICAL_SCOPE_CONTEXT",
    "MAXIMUM_PROTOBUF",
    "C",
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


@dataclass
class CheckerContext:
    """What a part of a model is checked under. Without `opset_imports`, any domain will do, at its newest."""

    ir_version: int = IR_VERSION
    opset_imports: dict[str, int] = field(default_factory=dict)


class LexicalScopeContext:
    """The names around a part. As in the onnx package, Python can only make an empty one."""


C = SimpleNamespace(
    CheckerContext=CheckerContext, LexicalScopeContext=LexicalScopeContext, ValidationError=ValidationError
)
DEFAULT_CONTEXT = CheckerContext(opset_imports={"": onnx_opset_version()})
LEXICAL_SCOPE_CONTEXT = LexicalScopeContext()

_Context = CheckerContext | None
_Scope = LexicalScopeContext | None


def _check(message: Message, expected: type[Message], context: _Context) -> None:
    message, context = as_ours(message), context or CheckerContext()
    if not isinstance(message, expected):
        raise TypeError(f"expected {expected.__name__}, not {type(message).__name__}")
    refuse(_native.problems_of_part(message, context.ir_version, dict(context.opset_imports)))


def check_model(
    model: ModelProto | bytes | PathLike,
    full_check: bool = False,
    skip_opset_compatibility_check: bool = False,
    check_custom_domain: bool = False,
    check_external_data_files: bool = True,
) -> None:
    """Checks structure, order, names, payload sizes, and each node against its schema and its shapes, at any size.

    Given a path, it checks the weights files too. `full_check` adds types, and compares declared shapes with inferred
    ones. What inference finds is an `InferenceError` as well as a `ValidationError`.
    """
    try:
        problems = _native.problems_of_model(
            load_model_from_string(model) if isinstance(model, bytes) else model,
            full=bool(full_check),
            function_opsets=not skip_opset_compatibility_check,
            custom_domains=bool(check_custom_domain),
            data_files=bool(check_external_data_files),
        )
    except (InputError, FileNotFoundError) as error:
        raise ValidationError(error.args[-1]) from None
    refuse(problems)


def check_graph(graph: GraphProto, ctx: _Context = None, lexical_scope_ctx: _Scope = None) -> None:
    _check(graph, GraphProto, ctx)


def check_function(function: FunctionProto, ctx: _Context = None, lexical_scope_ctx: _Scope = None) -> None:
    _check(function, FunctionProto, ctx)


def check_node(node: NodeProto, ctx: _Context = None, lexical_scope_ctx: _Scope = None) -> None:
    _check(node, NodeProto, ctx)


def check_attribute(attr: AttributeProto, ctx: _Context = None, lexical_scope_ctx: _Scope = None) -> None:
    _check(attr, AttributeProto, ctx)


def check_tensor(tensor: TensorProto, ctx: _Context = None) -> None:
    _check(tensor, TensorProto, ctx)


def check_sparse_tensor(sparse: SparseTensorProto, ctx: _Context = None) -> None:
    _check(sparse, SparseTensorProto, ctx)


def check_value_info(value_info: ValueInfoProto, ctx: _Context = None) -> None:
    _check(value_info, ValueInfoProto, ctx)
