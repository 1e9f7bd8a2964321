"""Writes inferred types and shapes into a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnxscope._core import cost as _native
from onnxscope._core.messages import (
    IR_VERSION,
    AttributeProto,
    FunctionProto,
    GraphProto,
    Message,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
    SparseTensorProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
)
from onnxscope._errors import InputError
from onnxscope.onnx import checker
from onnxscope.onnx._files import PathLike, load_model, save_model
from onnxscope.onnx._refusals import CheckedInferenceError, InferenceError
from onnxscope.onnx.defs import OpSchema

__all__ = ["InferenceError", "infer_function_output_types", "infer_node_outputs", "infer_shapes", "infer_shapes_path"]


def infer_shapes(
    model: Any, check_type: bool = False, strict_mode: bool = False, data_prop: bool = False
) -> ModelProto:
    """A copy of `model` with every shape that can be known, as a number or a formula. Values always propagate.

    With `strict_mode` or `check_type` a contradiction is an error; otherwise what follows from it is left unknown.
    `check_type` also refuses a type that an operator does not take.
    """
    try:
        return _native.infer_shapes(model, bool(strict_mode), bool(check_type))
    except InputError as error:
        raise InferenceError(*error.args) from None


def infer_shapes_path(
    model_path: PathLike,
    output_path: PathLike = "",
    check_type: bool = False,
    strict_mode: bool = False,
    data_prop: bool = False,
) -> None:
    """The same from file to file, by default in place. External weights stay where they are."""
    model = load_model(model_path, load_external_data=False, no_copy=True)
    save_model(infer_shapes(model, check_type, strict_mode, data_prop), output_path or model_path)


def _dimensions(message: Message) -> Iterator[TensorShapeProto.Dimension]:
    if isinstance(message, TensorShapeProto.Dimension):
        yield message
    for field, value in message.ListFields():
        if field.message_class is not None:
            for child in value if field.is_repeated else [value]:
                yield from _dimensions(child)


def _graph_of(node: NodeProto, input_types: Mapping[str, TypeProto]) -> GraphProto:
    return GraphProto(node=[node], input=[{"name": name, "type": known} for name, known in input_types.items()])


def _output_types(model: ModelProto) -> dict[str, TypeProto]:
    """A name that inference made up would mean nothing beside those of another call, so its size is left unknown."""
    try:
        graph = infer_shapes(model, check_type=True).graph
    except InferenceError as error:
        raise CheckedInferenceError(*error.args) from None
    given = {dim.dim_param for value in graph.input for dim in _dimensions(value)}
    for dim in (dim for value in graph.value_info for dim in _dimensions(value)):
        if dim.dim_param not in given:
            dim.ClearField("dim_param")
    return {value.name: value.type for value in graph.value_info}


def infer_node_outputs(
    schema: OpSchema,
    node: NodeProto,
    input_types: Mapping[str, TypeProto],
    input_data: Mapping[str, TensorProto] | None = None,
    input_sparse_data: Mapping[str, SparseTensorProto] | None = None,
    opset_imports: Sequence[OperatorSetIdProto] | None = None,
    ir_version: int = IR_VERSION,
) -> dict[str, TypeProto]:
    """The types of one node's outputs. `input_types` also has the values that its subgraphs read from outside."""
    opsets = {opset.domain: opset.version for opset in opset_imports or ()} | {schema.domain: schema.since_version}
    dense, sparse = input_data or {}, input_sparse_data or {}
    for name in filter(None, node.input):
        if name not in input_types:
            raise KeyError(name)
    graph = _graph_of(node, {name: known for name, known in input_types.items() if name not in {*dense, *sparse}})
    for name, tensor in dense.items():
        graph.initializer.append(tensor)
        graph.initializer[-1].name = name
    for name, sparse_tensor in sparse.items():
        graph.sparse_initializer.append(sparse_tensor)
        graph.sparse_initializer[-1].values.name = name
    if not any(attribute.HasField("g") for attribute in node.attribute):  # which may read names that are not defined
        checker.check_node(node, checker.CheckerContext(ir_version, opsets))
    imports = [{"domain": domain, "version": version} for domain, version in opsets.items()]
    return _output_types(ModelProto(ir_version=ir_version, graph=graph, opset_import=imports))


def infer_function_output_types(
    function: FunctionProto, input_types: Sequence[TypeProto], attributes: Sequence[AttributeProto]
) -> list[TypeProto]:
    """Of a call with these inputs and attributes. An empty type stands for an input that is left out."""
    typed = {f"input {index}": known for index, known in enumerate(input_types) if known.WhichOneof("value")}
    call = NodeProto(
        op_type=function.name,
        domain=function.domain,
        overload=function.overload,
        input=[name if name in typed else "" for name in map("input {}".format, range(len(input_types)))],
        output=[f"output {index}" for index in range(len(function.output))],
        attribute=attributes,
    )
    graph = _graph_of(call, typed)
    found = _output_types(ModelProto(graph=graph, opset_import=function.opset_import, functions=[function]))
    return [found.get(name, TypeProto()) for name in call.output]
