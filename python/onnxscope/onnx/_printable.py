"""The part of `helper` that shows a graph in the onnx package's older notation. `printer.to_text` can be read back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnxscope._core.messages import (
    AttributeProto,
    GraphProto,
    NodeProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
    ValueInfoProto,
)
from onnxscope.onnx._tensors import tensor_dtype_to_field

_LONGEST_STRING = 64


def _quoted(value: bytes) -> str:
    text = value.decode(errors="ignore")
    excess = len(text) - _LONGEST_STRING
    return repr(f"{text[:_LONGEST_STRING]}...<+len={excess}>" if excess >= 0 else text)


def _tensor(tensor: TensorProto) -> str:
    if tensor.dims:
        return "<Tensor>"
    return f"<Scalar Tensor {getattr(tensor, tensor_dtype_to_field(tensor.data_type))}>"


def _listed(items: Iterable[str], padding: str = "") -> str:
    return f"[{padding}{', '.join(items)}{padding}]"


_VALUE_TEXTS: dict[str, Any] = {
    "f": "{:.15g}".format,
    "i": str,
    "s": _quoted,
    "t": _tensor,
    "g": "<graph {0.name}>".format,
    "tp": "<Type Proto {}>".format,
    "sparse_tensor": lambda _: "<Sparse Tensor>",
    "floats": lambda values: _listed(map("{:.15g}".format, values)),
    "ints": lambda values: _listed(map(str, values)),
    "strings": lambda values: _listed(map(_quoted, values)),
    "tensors": lambda _: "[<Tensor>, ...]",
    "sparse_tensors": lambda _: "[<Sparse Tensor>, ...]",
    "graphs": lambda values: _listed(map("<graph {0.name}>".format, values), " "),
    "type_protos": lambda values: _listed(map("<Type Proto {}>".format, values), " "),
}


def _graphs_in(attribute: AttributeProto) -> list[GraphProto]:
    return [attribute.g] if attribute.HasField("g") else list(attribute.graphs)


def printable_attribute(attr: AttributeProto, subgraphs: bool = False) -> Any:
    """With `subgraphs`, the text and the graphs that it names."""
    texts = (_VALUE_TEXTS[field.name](value) for field, value in attr.ListFields() if field.name in _VALUE_TEXTS)
    text = f"{attr.name} = {next(texts, '<Unknown>')}"
    return (text, _graphs_in(attr)) if subgraphs else text


def printable_dim(dim: TensorShapeProto.Dimension) -> str:
    field = dim.WhichOneof("value")
    return "?" if field is None else str(getattr(dim, field))


def _type_and_shape(element_type: int, sizes: Iterable[str]) -> str:
    return f"{TensorProto.DataType.Name(element_type)}, {'x'.join(sizes) or 'scalar'}"


def printable_type(t: TypeProto) -> str:
    kind = t.WhichOneof("value")
    if kind != "tensor_type":
        return f"Unknown type {kind}" if kind else ""
    if not t.tensor_type.HasField("shape"):
        return str(TensorProto.DataType.Name(t.tensor_type.elem_type))
    return _type_and_shape(t.tensor_type.elem_type, map(printable_dim, t.tensor_type.shape.dim))


def printable_value_info(v: ValueInfoProto) -> str:
    return f"%{v.name}[{printable_type(v.type)}]"


def printable_tensor_proto(t: TensorProto) -> str:
    return f"%{t.name}[{_type_and_shape(t.data_type, map(str, t.dims))}]"


def _references(names: Iterable[str]) -> str:
    return ", ".join(f"%{name}" for name in names)


def printable_node(node: NodeProto, prefix: str = "", subgraphs: bool = False) -> Any:
    """With `subgraphs`, the text and the graphs that it names."""
    results = f"{_references(node.output)} = " if node.output else ""
    attributes = _listed(sorted(map(printable_attribute, node.attribute))) if node.attribute else ""
    text = f"{prefix}{results}{node.op_type}{attributes}({_references(node.input)})"
    return (text, [graph for attribute in node.attribute for graph in _graphs_in(attribute)]) if subgraphs else text


def printable_graph(graph: GraphProto, prefix: str = "") -> str:
    stored, inputs = {tensor.name for tensor in graph.initializer}, {value.name for value in graph.input}
    sections = {
        "": [printable_value_info(value) for value in graph.input if value.name not in stored],
        " optional inputs with matching initializers": [
            printable_value_info(value) for value in graph.input if value.name in stored
        ],
        " initializers": [printable_tensor_proto(tensor) for tensor in graph.initializer if tensor.name not in inputs],
    }
    lines = [f"graph {graph.name}"]
    for title, entries in sections.items():
        if entries:
            lines[-1] += f"{title} ("
            lines += [*(f"  {entry}" for entry in entries), ")"]
    lines[-1] += " {"
    nodes = [printable_node(node, "  ", subgraphs=True) for node in graph.node]
    lines += [text for text, _ in nodes]
    lines += [f"  return {_references(value.name for value in graph.output)}".rstrip(), "}"]
    inner = [printable_graph(subgraph) for _, found in nodes for subgraph in found]
    return "\n\n".join(["\n".join(prefix + line for line in lines), *inner])
