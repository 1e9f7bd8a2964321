"""The original interface of onnx-tool, on onnxscope's analysis."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxscope._core import cost as native
from onnxscope._core.messages import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto
from onnxscope._core.report import printable
from onnxscope._inputs import Values, input_options
from onnxscope._report import Report
from onnxscope._tables import Record
from onnxscope.onnx._interchange import as_ours

_LARGEST_COPIED = 65536  # elements: analysis reads no larger tensor

NodeMap = dict[str, dict[str, Any]]


def create_ndarray_f32(shape: int | Sequence[int]) -> NDArray[np.float32]:
    return np.ones(shape, np.float32)


def create_ndarray_int64(shape: int | Sequence[int]) -> NDArray[np.int64]:
    return np.zeros(shape, np.int64)


def _light_tensor(tensor: Any) -> Any:
    if math.prod(tensor.dims) <= _LARGEST_COPIED:
        return as_ours(tensor)
    return TensorProto(
        name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, data_location=TensorProto.EXTERNAL
    )


def _light_attribute(attribute: Any) -> Any:
    if attribute.HasField("t"):
        return AttributeProto(name=attribute.name, type=attribute.type, t=_light_tensor(attribute.t))
    if attribute.HasField("g"):
        return AttributeProto(name=attribute.name, type=attribute.type, g=_light_graph(attribute.g))
    return as_ours(attribute)


def _light_graph(graph: Any) -> GraphProto:
    """The onnx package's graph as one of ours, without the contents of its big weights."""
    if isinstance(graph, GraphProto):
        return graph
    nodes = [
        NodeProto(
            **{field: getattr(node, field) for field in ("name", "op_type", "domain", "input", "output")},
            attribute=[_light_attribute(attribute) for attribute in node.attribute],
        )
        for node in graph.node
    ]
    lists = ("input", "output", "value_info", "sparse_initializer")
    return GraphProto(
        node=nodes,
        initializer=[_light_tensor(tensor) for tensor in graph.initializer],
        **{field: [as_ours(item) for item in getattr(graph, field)] for field in lists},
    )


def _first_shape(values: Sequence[Record]) -> tuple[Any, ...] | None:
    return () if not values else None if values[0].shape is None else tuple(values[0].shape)


def _node_map(report: Report) -> NodeMap:
    """The main graph's nodes, each with the costs of its subgraphs."""
    entries = [
        {
            "macs": node.macs,
            "params": node.params,
            "inshape": _first_shape(node.inputs),
            "outshape": _first_shape(node.outputs),
        }
        for node in report.nodes
    ]
    for node in reversed(report.nodes):
        if node.parent is not None:
            for key in ("macs", "params"):
                parts = entries[node.parent][key], entries[node.id][key]
                entries[node.parent][key] = None if None in parts else sum(parts)
    node_map: NodeMap = {}
    given = {node.name for node in report.nodes}
    for node in (node for node in report.nodes if node.parent is None):
        name = node.name
        while not name or name in node_map or (name != node.name and name in given):
            name = f"{name or node.op_type}_{node.id}"
        node_map[name] = entries[node.id]
    return node_map


def graph_profile(graph: Any, inputs: Values = None) -> tuple[int, int, NodeMap]:
    """Returns `(macs, params, node_map)`, and writes the inferred shapes into `graph.value_info`.

    A node whose MACs are unknown has `None`; a warning says why, and the total leaves it out.
    """
    data, shaped = native.analyze_with_shapes(ModelProto(graph=_light_graph(graph)), input_options(values=inputs))
    report = Report(data)
    for warning in report.warnings:
        warnings.warn(warning.message, stacklevel=2)
    del graph.value_info[:]
    for info in shaped.value_info:
        graph.value_info.add().ParseFromString(info.SerializeToString())
    return report.totals.get("macs_at_least", report.totals.macs), report.totals.params, _node_map(report)


def print_node_map(node_map: Mapping[str, Mapping[str, Any]], f: str | os.PathLike[str] | None = None) -> None:
    """Prints the table, or writes it to the file named `f`."""
    totals = {key: sum(entry[key] or 0 for entry in node_map.values()) for key in ("macs", "params")}

    def figures(entry: Mapping[str, Any], key: str) -> list[str]:
        return ["?", "?"] if entry[key] is None else [f"{entry[key]:,}", f"{entry[key] / (totals[key] or 1):.2%}"]

    def shape(dims: Sequence[Any] | None) -> str:
        return "?" if dims is None else printable("x".join(map(str, dims))) or "()"

    rows = [["Name", "Macs", "MPercent", "Params", "PPercent", "InShape", "OutShape"]]
    for name, entry in node_map.items():
        costs = [*figures(entry, "macs"), *figures(entry, "params")]
        rows.append([printable(name), *costs, shape(entry["inshape"]), shape(entry["outshape"])])
    rows.append(["Total", *figures(totals, "macs"), *figures(totals, "params"), "", ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, "<>>>><<", widths, strict=True)).rstrip()
        for row in rows
    ]
    if f is None:
        print("\n".join(lines))
    else:
        Path(f).write_text("\n".join(lines) + "\n", encoding="utf-8")
