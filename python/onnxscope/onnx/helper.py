"""Functions that build messages, under the names and with the results of `onnx.helper`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onnxscope._core.messages import (
    IR_VERSION,
    AttributeProto,
    FunctionProto,
    GraphProto,
    MapProto,
    Message,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
    OptionalProto,
    SequenceProto,
    SparseTensorProto,
    TensorProto,
    TrainingInfoProto,
    ValueInfoProto,
)
from onnxscope._errors import InputError
from onnxscope.onnx._attributes import get_attribute_value, get_node_attr_value, make_attribute, make_attribute_ref
from onnxscope.onnx._printable import (
    printable_attribute,
    printable_dim,
    printable_graph,
    printable_node,
    printable_tensor_proto,
    printable_type,
    printable_value_info,
)
from onnxscope.onnx._releases import OP_SET_ID_VERSION_MAP, VERSION_TABLE
from onnxscope.onnx._tensors import (
    get_all_tensor_dtypes,
    make_sparse_tensor,
    make_tensor,
    np_dtype_to_tensor_dtype,
    tensor_dtype_to_field,
    tensor_dtype_to_np_dtype,
    tensor_dtype_to_storage_tensor_dtype,
    tensor_dtype_to_string,
)
from onnxscope.onnx._types import (
    make_empty_tensor_value_info,
    make_map_type_proto,
    make_optional_type_proto,
    make_sequence_type_proto,
    make_sparse_tensor_type_proto,
    make_sparse_tensor_value_info,
    make_tensor_sequence_value_info,
    make_tensor_type_proto,
    make_tensor_value_info,
    make_value_info,
)
from onnxscope.onnx.defs import onnx_opset_version
from onnxscope.onnx.numpy_helper import _field_stem

__all__ = [
    "OP_SET_ID_VERSION_MAP",
    "VERSION_TABLE",
    "find_min_ir_version_for",
    "get_all_tensor_dtypes",
    "get_attribute_value",
    "get_node_attr_value",
    "make_attribute",
    "make_attribute_ref",
    "make_empty_tensor_value_info",
    "make_function",
    "make_graph",
    "make_map",
    "make_map_type_proto",
    "make_model",
    "make_model_gen_version",
    "make_node",
    "make_operatorsetid",
    "make_opsetid",
    "make_optional",
    "make_optional_type_proto",
    "make_sequence",
    "make_sequence_type_proto",
    "make_sparse_tensor",
    "make_sparse_tensor_type_proto",
    "make_sparse_tensor_value_info",
    "make_tensor",
    "make_tensor_sequence_value_info",
    "make_tensor_type_proto",
    "make_tensor_value_info",
    "make_training_info",
    "make_value_info",
    "np_dtype_to_tensor_dtype",
    "printable_attribute",
    "printable_dim",
    "printable_graph",
    "printable_node",
    "printable_tensor_proto",
    "printable_type",
    "printable_value_info",
    "set_metadata_props",
    "set_model_props",
    "strip_doc_string",
    "tensor_dtype_to_field",
    "tensor_dtype_to_np_dtype",
    "tensor_dtype_to_storage_tensor_dtype",
    "tensor_dtype_to_string",
]

_OLDEST_IR_VERSION = 3


def make_node(
    op_type: str,
    inputs: Iterable[str],
    outputs: Iterable[str],
    name: str | None = None,
    doc_string: str | None = None,
    domain: str | None = None,
    overload: str | None = None,
    **kwargs: Any,
) -> NodeProto:
    """Further keywords become attributes, unless they are None."""
    return NodeProto(
        op_type=op_type,
        input=inputs,
        output=outputs,
        name=name or None,
        doc_string=doc_string or None,
        domain=domain,
        overload=overload,
        attribute=[make_attribute(key, kwargs[key]) for key in sorted(kwargs) if kwargs[key] is not None],
    )


def make_graph(
    nodes: Iterable[NodeProto],
    name: str,
    inputs: Iterable[ValueInfoProto],
    outputs: Iterable[ValueInfoProto],
    initializer: Iterable[TensorProto] | None = None,
    doc_string: str | None = None,
    value_info: Iterable[ValueInfoProto] | None = None,
    sparse_initializer: Iterable[SparseTensorProto] | None = None,
) -> GraphProto:
    return GraphProto(
        node=nodes,
        name=name,
        input=inputs,
        output=outputs,
        initializer=initializer,
        doc_string=doc_string or None,
        value_info=value_info,
        sparse_initializer=sparse_initializer,
    )


def make_function(
    domain: str,
    fname: str,
    inputs: Iterable[str],
    outputs: Iterable[str],
    nodes: Iterable[NodeProto],
    opset_imports: Iterable[OperatorSetIdProto],
    attributes: Iterable[str] | None = None,
    attribute_protos: Iterable[AttributeProto] | None = None,
    doc_string: str | None = None,
    overload: str | None = None,
    value_info: Iterable[ValueInfoProto] | None = None,
) -> FunctionProto:
    return FunctionProto(
        domain=domain,
        name=fname,
        input=inputs,
        output=outputs,
        node=nodes,
        opset_import=opset_imports,
        attribute=attributes,
        attribute_proto=attribute_protos,
        doc_string=doc_string or None,
        overload=overload,
        value_info=value_info,
    )


def make_opsetid(domain: str, version: int) -> OperatorSetIdProto:
    return OperatorSetIdProto(domain=domain, version=version)


make_operatorsetid = make_opsetid


def make_model(graph: GraphProto, **kwargs: Any) -> ModelProto:
    """Takes `opset_imports`, by default the newest, and any of the model's fields."""
    imports = kwargs.pop("opset_imports", None)
    if imports is None:
        imports = [OperatorSetIdProto(version=onnx_opset_version())]
    return ModelProto(graph=graph, opset_import=imports, **{"ir_version": IR_VERSION, **kwargs})


def make_model_gen_version(graph: GraphProto, **kwargs: Any) -> ModelProto:
    """As `make_model`, with the oldest IR version that the operator sets allow."""
    if "ir_version" not in kwargs:
        kwargs["ir_version"] = find_min_ir_version_for(kwargs.get("opset_imports") or [])
    return make_model(graph, **kwargs)


def find_min_ir_version_for(opsetidlist: Iterable[OperatorSetIdProto], ignore_unknown: bool = False) -> int:
    needed = _OLDEST_IR_VERSION
    for opset in opsetidlist:
        # No release has opsets 2 to 4 as its newest, so a later one speaks for them.
        domain = opset.domain or "ai.onnx"
        able = [
            ir for (known, last), ir in OP_SET_ID_VERSION_MAP.items() if known == domain and 0 < opset.version <= last
        ]
        if not able and not ignore_unknown:
            raise InputError(f"operator set {opset.version} of domain {opset.domain!r} is not one that ONNX defines")
        needed = max(needed, min(able, default=needed))
    return needed


def _entries(pairs: Iterable[tuple[str, str]] | None) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in pairs or ()]


def set_metadata_props(proto: Any, dict_value: Mapping[str, str]) -> None:
    del proto.metadata_props[:]
    proto.metadata_props.extend(_entries(dict_value.items()))


def set_model_props(model: ModelProto, dict_value: Mapping[str, str]) -> None:
    set_metadata_props(model, dict_value)


def make_training_info(
    algorithm: GraphProto,
    algorithm_bindings: Iterable[tuple[str, str]],
    initialization: GraphProto | None,
    initialization_bindings: Iterable[tuple[str, str]] | None,
) -> TrainingInfoProto:
    return TrainingInfoProto(
        algorithm=algorithm,
        update_binding=_entries(algorithm_bindings),
        initialization=initialization,
        initialization_binding=_entries(initialization_bindings),
    )


def make_sequence(name: str, elem_type: int, values: Iterable[Message]) -> SequenceProto:
    contents = {f"{_field_stem(elem_type)}_values": values} if elem_type else {}
    return SequenceProto(name=name, elem_type=elem_type, **contents)


def make_optional(name: str, elem_type: int, value: Message | None) -> OptionalProto:
    contents = {f"{_field_stem(elem_type)}_value": value} if elem_type else {}
    return OptionalProto(name=name, elem_type=elem_type, **contents)


def make_map(name: str, key_type: int, keys: Sequence[Any], values: SequenceProto) -> MapProto:
    field = "string_keys" if key_type == TensorProto.STRING else "keys"
    return MapProto(name=name, key_type=key_type, values=values, **{field: keys})


def strip_doc_string(proto: Message) -> None:
    for field, value in proto.ListFields():
        if field.name == "doc_string":
            proto.ClearField(field.name)
        elif field.message_class is not None:
            for child in value if field.is_repeated else [value]:
                strip_doc_string(child)
