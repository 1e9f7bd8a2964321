"""The part of `helper` that deals with attributes."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

from onnxscope._core.messages import AttributeProto, NodeProto
from onnxscope._errors import InputError
from onnxscope.onnx._files import as_bytes

A = AttributeProto


class _Kind(NamedTuple):
    accepts: Any  # classes, or the full name of a message, which the onnx package's share
    single_type: int
    single_field: str
    list_type: int
    list_field: str

    def matches(self, value_class: type) -> bool:
        if isinstance(self.accepts, str):
            return getattr(getattr(value_class, "DESCRIPTOR", None), "full_name", None) == self.accepts
        return issubclass(value_class, self.accepts)


_KINDS = (
    _Kind(numbers.Integral, A.INT, "i", A.INTS, "ints"),
    _Kind(numbers.Real, A.FLOAT, "f", A.FLOATS, "floats"),
    _Kind((str, bytes), A.STRING, "s", A.STRINGS, "strings"),
    _Kind("onnx.TensorProto", A.TENSOR, "t", A.TENSORS, "tensors"),
    _Kind("onnx.SparseTensorProto", A.SPARSE_TENSOR, "sparse_tensor", A.SPARSE_TENSORS, "sparse_tensors"),
    _Kind("onnx.GraphProto", A.GRAPH, "g", A.GRAPHS, "graphs"),
    _Kind("onnx.TypeProto", A.TYPE_PROTO, "tp", A.TYPE_PROTOS, "type_protos"),
)
_SINGLE_FIELDS = {kind.single_type: kind.single_field for kind in _KINDS}
_LIST_FIELDS = {kind.list_type: kind.list_field for kind in _KINDS}


def _kind_of(classes: set[type]) -> _Kind | None:
    return next((kind for kind in _KINDS if all(map(kind.matches, classes))), None)


def _list_type_of(key: str, values: list[Any]) -> int:
    kind = _kind_of(set(map(type, values))) if values else None
    if kind is None:
        raise InputError(f"the type of attribute {key!r} cannot be told from its elements: give attr_type")
    return kind.list_type


def make_attribute(key: str, value: Any, doc_string: str | None = None, attr_type: int | None = None) -> AttributeProto:
    """The type follows from the value. An empty list needs `attr_type`."""
    if kind := _kind_of({type(value)}):
        found, field, value = kind.single_type, kind.single_field, as_bytes(value)
    elif isinstance(value, Iterable):
        value = list(map(as_bytes, value))
        found = attr_type if attr_type in _LIST_FIELDS else _list_type_of(key, value)
        field = _LIST_FIELDS[found]
    else:
        raise TypeError(f"attribute {key!r} cannot hold a {type(value).__name__}")
    if attr_type not in (None, found):
        name = A.AttributeType.Name
        raise TypeError(f"attribute {key!r} is to be {name(attr_type)}, but its value is {name(found)}")
    return AttributeProto(name=key, doc_string=doc_string or None, type=found, **{field: value})


def make_attribute_ref(
    name: str, attr_type: int, doc_string: str | None = None, *, ref_attr_name: str | None = None
) -> AttributeProto:
    """In a function's body: takes the value of the function's attribute `ref_attr_name`, by default `name`."""
    referred = name if ref_attr_name is None else ref_attr_name
    if not referred:
        raise InputError("a reference must name an attribute")
    return AttributeProto(name=name, type=attr_type, ref_attr_name=referred, doc_string=doc_string or None)


def get_attribute_value(attr: AttributeProto) -> Any:
    if attr.ref_attr_name:
        raise InputError(f"attribute {attr.name!r} has no value: it refers to {attr.ref_attr_name!r}")
    if attr.type in _LIST_FIELDS:
        return list(getattr(attr, _LIST_FIELDS[attr.type]))
    return getattr(attr, _SINGLE_FIELDS[attr.type]) if attr.type != A.UNDEFINED else None


def get_node_attr_value(node: NodeProto, attr_name: str) -> Any:
    found = [attribute for attribute in node.attribute if attribute.name == attr_name]
    if len(found) != 1:
        raise InputError(f"the node has {len(found)} attributes named {attr_name!r}")
    return get_attribute_value(found[0])
