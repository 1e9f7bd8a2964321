"""The part of `helper` that describes the types of values."""

from __future__ import annotations

import numbers
from collections.abc import Sequence

from onnxscope._core.messages import TensorShapeProto, TypeProto, ValueInfoProto
from onnxscope._errors import InputError

# None is an unknown dimension, or an unknown rank.
Shape = Sequence[str | int | None] | None
Denotations = Sequence[str] | None


def _shape_proto(shape: Shape, denotations: Denotations) -> TensorShapeProto | None:
    if shape is None:
        return None
    if denotations and len(denotations) != len(shape):
        raise InputError(f"a shape of {len(shape)} dimensions cannot have {len(denotations)} denotations")
    proto = TensorShapeProto()
    for index, size in enumerate(shape):
        dim = proto.dim.add(denotation=denotations[index] if denotations else None)
        if isinstance(size, str):
            dim.dim_param = size
        elif isinstance(size, numbers.Integral):
            dim.dim_value = size
        elif size is not None:
            raise InputError(f"a dimension is an integer, a name or None, not {size!r}")
    return proto


def make_tensor_type_proto(elem_type: int, shape: Shape, shape_denotation: Denotations = None) -> TypeProto:
    return TypeProto(tensor_type={"elem_type": elem_type, "shape": _shape_proto(shape, shape_denotation)})


def make_sparse_tensor_type_proto(elem_type: int, shape: Shape, shape_denotation: Denotations = None) -> TypeProto:
    return TypeProto(sparse_tensor_type={"elem_type": elem_type, "shape": _shape_proto(shape, shape_denotation)})


def make_sequence_type_proto(inner_type_proto: TypeProto) -> TypeProto:
    return TypeProto(sequence_type={"elem_type": inner_type_proto})


def make_optional_type_proto(inner_type_proto: TypeProto) -> TypeProto:
    return TypeProto(optional_type={"elem_type": inner_type_proto})


def make_map_type_proto(key_type: int, value_type: TypeProto) -> TypeProto:
    return TypeProto(map_type={"key_type": key_type, "value_type": value_type})


def make_value_info(name: str, type_proto: TypeProto, doc_string: str = "") -> ValueInfoProto:
    return ValueInfoProto(name=name, type=type_proto, doc_string=doc_string or None)


def make_empty_tensor_value_info(name: str) -> ValueInfoProto:
    return ValueInfoProto(name=name)


def make_tensor_value_info(
    name: str, elem_type: int, shape: Shape, doc_string: str = "", shape_denotation: Denotations = None
) -> ValueInfoProto:
    return make_value_info(name, make_tensor_type_proto(elem_type, shape, shape_denotation), doc_string)


def make_sparse_tensor_value_info(
    name: str, elem_type: int, shape: Shape, doc_string: str = "", shape_denotation: Denotations = None
) -> ValueInfoProto:
    return make_value_info(name, make_sparse_tensor_type_proto(elem_type, shape, shape_denotation), doc_string)


def make_tensor_sequence_value_info(
    name: str, elem_type: int, shape: Shape, doc_string: str = "", elem_shape_denotation: Denotations = None
) -> ValueInfoProto:
    element = make_tensor_type_proto(elem_type, shape, elem_shape_denotation)
    return make_value_info(name, make_sequence_type_proto(element), doc_string)
