"""The original interface of onnx-tool, on onnxscope's analysis."""

import json
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxscope._core.messages import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto
from onnxscope._errors import InputError
from onnxscope._inputs import Values
from onnxscope.cost._node_figures import Counted, cells, count_nodes, shape_text, unique_names, write_table
from onnxscope.onnx._interchange import as_ours

_LARGEST_COPIED = 65536  # elements: analysis reads a larger tensor only if a shape depends on it
_MASK_TYPES = (TensorProto.BOOL, TensorProto.INT64)
_OPEN_SHAPE = "\nShape before graph_profile: "  # in an input's doc_string, so that a later call can give other sizes

NodeMap = dict[str, dict[str, Any]]


def create_ndarray_f32(shape: int | Sequence[int]) -> NDArray[np.float32]:
    return np.ones(shape, np.float32)


def create_ndarray_int64(shape: int | Sequence[int]) -> NDArray[np.int64]:
    return np.zeros(shape, np.int64)


def _light_tensor(tensor: Any) -> Any:
    if math.prod(tensor.dims) <= _LARGEST_COPIED or tensor.data_type in _MASK_TYPES:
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


def _light_node(node: Any) -> NodeProto:
    fields = ("name", "op_type", "domain", "overload", "input", "output")
    return NodeProto(
        **{field: getattr(node, field) for field in fields if hasattr(node, field)},
        attribute=[_light_attribute(attribute) for attribute in node.attribute],
    )


def _light_graph(graph: Any) -> GraphProto:
    """The onnx package's graph as one of ours, without the contents of its big weights."""
    if isinstance(graph, GraphProto):
        return graph
    lists = ("input", "output", "value_info", "sparse_initializer")
    return GraphProto(
        node=[_light_node(node) for node in graph.node],
        initializer=[_light_tensor(tensor) for tensor in graph.initializer],
        **{field: [as_ours(item) for item in getattr(graph, field)] for field in lists},
    )


def _light_model(model: Any) -> ModelProto:
    functions = [as_ours(function) for function in model.functions]
    opsets = [as_ours(opset) for opset in model.opset_import]
    return ModelProto(graph=_light_graph(model.graph), functions=functions, opset_import=opsets)


def _sizes(info: Any) -> list[int | str] | None:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim]


def _set_sizes(info: Any, sizes: Sequence[int | str] | None) -> None:
    tensor = info.type.tensor_type
    if sizes is None:
        tensor.ClearField("shape")
        return
    tensor.shape.SetInParent()
    for axis, size in enumerate(sizes):
        dim = tensor.shape.dim[axis] if axis < len(tensor.shape.dim) else tensor.shape.dim.add()
        dim.ClearField("dim_value")
        if size != "":
            setattr(dim, "dim_value" if isinstance(size, int) else "dim_param", size)


def _reopen(info: Any) -> None:
    """Undoes `_fix`."""
    if _OPEN_SHAPE in info.doc_string:
        info.doc_string, _, sizes = info.doc_string.rpartition(_OPEN_SHAPE)
        _set_sizes(info, json.loads(sizes))


def _fix(info: Any, sizes: Sequence[int | str] | None) -> None:
    _reopen(info)
    before = _sizes(info)
    if sizes is not None and before is not None:
        sizes = [new if isinstance(new, int) else old for new, old in zip(sizes, before, strict=True)]
    if sizes != before:
        info.doc_string += _OPEN_SHAPE + json.dumps(before)
        _set_sizes(info, sizes)


def _node_map(counted: Counted) -> NodeMap:
    names = unique_names([(node.id, node.name, node.op_type) for node, _ in counted.nodes])
    return {
        name: {key: getattr(figures, key) for key in ("macs", "params", "inshape", "outshape")}
        for name, (_, figures) in zip(names, counted.nodes, strict=True)
    }


def graph_profile(
    graph: Any, inputs: Values = None, verbose: bool = False, *, dynamic_shapes: Values = None
) -> tuple[int, int, NodeMap]:
    """Returns `(macs, params, node_map)` for a graph or a model. Only a model brings its local functions.

    It writes the inferred shapes into the graph's `value_info`, and fixes the sizes of the inputs that are given.
    A node whose MACs are unknown has `None`; a warning says why, and the total leaves it out.
    `dynamic_shapes` is onnx-tool's name for `inputs`, and `verbose` prints the time that it took.
    """
    if inputs is not None and dynamic_shapes is not None:
        raise InputError("dynamic_shapes is another name for inputs: give one of them")
    is_model = hasattr(graph, "graph")
    model = _light_model(graph) if is_model else ModelProto(graph=_light_graph(graph))
    graph = graph.graph if is_model else graph
    for info in model.graph.input:
        _reopen(info)
    counted = count_nodes(model, inputs or dynamic_shapes, verbose)
    report, shaped = counted.report, counted.shaped
    for warning in report.warnings:
        may_be_call = warning.kind == "unknown-operator" and not is_model
        hint = ". If it is a local function, give graph_profile the model instead of its graph" if may_be_call else ""
        warnings.warn(warning.message + hint, stacklevel=2)
    for info, given in zip(graph.input, shaped.input, strict=True):
        _fix(info, _sizes(given))
    del graph.value_info[:]
    for info in shaped.value_info:
        graph.value_info.add().ParseFromString(info.SerializeToString())
    return report.totals.get("macs_at_least", report.totals.macs), report.totals.params, _node_map(counted)


def print_node_map(node_map: Mapping[str, Mapping[str, Any]], f: str | os.PathLike[str] | None = None) -> None:
    """Prints the table, or writes it to the file named `f`."""
    totals = {key: sum(entry[key] or 0 for entry in node_map.values()) for key in ("macs", "params")}
    rows = [["Name", "Macs", "MPercent", "Params", "PPercent", "InShape", "OutShape"]]

    def costs(entry: Mapping[str, Any]) -> list[str]:
        return [cell for key, total in totals.items() for cell in cells(entry[key], total)]

    for name, entry in node_map.items():
        rows.append([name, *costs(entry), shape_text(entry["inshape"]), shape_text(entry["outshape"])])
    write_table([*rows, ["Total", *costs(totals), "", ""]], "<>>>><<", f)
