"""The counting interface of onnx-tool 1.0, on onnxscope's analysis."""

import csv
import os
import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from onnxscope._core.messages import ModelProto, NodeProto, ValueInfoProto
from onnxscope._errors import InputError
from onnxscope._inputs import Values
from onnxscope.cost._node_figures import Counted, cells, count_nodes, shape_text, unique_names, write_table
from onnxscope.cost._tool_nodes import Node
from onnxscope.onnx._files import load_model, save_model
from onnxscope.onnx._interchange import as_ours
from onnxscope.onnx.helper import make_tensor_value_info
from onnxscope.onnx.inliner import inline_selected_functions

File = str | os.PathLike[str]
Operators = Collection[str] | None

_LARGEST_MESSAGE = 2**31 - 1
_MOVING_OPERATORS = (
    *("Cast", "Concat", "Constant", "ConstantOfShape", "Gather", "Identity"),
    *("Pad", "Reshape", "Shape", "Slice", "Squeeze", "Unsqueeze"),
)


def _wiring(nodes: Iterable[Node | NodeProto]) -> list[object]:
    return [(node.name, node.op_type, list(node.input), list(node.output)) for node in nodes]


class Graph:
    """A model's main graph. `shape_infer`, `profile` and `print_node_map` come in that order.

    The totals are set by `profile`, and leave out what is unknown.
    """

    nodemap: dict[str, Node]
    input: list[str]
    output: list[str]
    macs: list[int]  # forward and backward, which is 0
    flops: int
    params: int
    memory: int

    def __init__(self, model: ModelProto, verbose: bool = False) -> None:
        self._model, self._verbose = model, verbose
        self._counted: Counted | None = None
        self._profiled: list[Node] | None = None
        self._read_nodes()

    def _read_nodes(self) -> None:
        graph = self._model.graph
        names = unique_names([(index, node.name, node.op_type) for index, node in enumerate(graph.node)])
        self.nodemap = {name: Node(node) for name, node in zip(names, graph.node, strict=True)}
        for name, node in self.nodemap.items():
            node.name = name
        self._as_mapped, self._as_read = _wiring(self.nodemap.values()), _wiring(graph.node)
        weights = {tensor.name for tensor in graph.initializer}
        self.input = [info.name for info in graph.input if info.name not in weights]
        self.output = [info.name for info in graph.output]

    def _follow_edits(self) -> None:
        if _wiring(self.nodemap.values()) != self._as_mapped:
            raise InputError("nodemap was edited, which does not change the model: edit Model.mproto instead")
        if _wiring(self._model.graph.node) != self._as_read:
            self._counted = self._profiled = None
            self._read_nodes()

    def graph_reorder_nodes(self) -> None:
        """Does nothing: the analysis takes nodes in any order."""

    def shape_infer(self, inputs: Values = None) -> None:
        """Infers every shape, for these arrays by input name. A size that stays open is assumed, with a warning."""
        self._follow_edits()
        self._counted = self._profiled = None
        self._counted = count_nodes(self._model, inputs, self._verbose)
        for warning in self._counted.report.warnings:
            warnings.warn(warning.message, stacklevel=2)

    def profile(self, exclude_ops: Operators = None) -> None:
        """Sets each node's figures, and the totals of all but these operators."""
        self._follow_edits()
        if self._counted is None:
            raise InputError("call shape_infer before profile")
        figures = {tuple(filter(None, (value.name for value in row.outputs))): of for row, of in self._counted.nodes}
        for node in self.nodemap.values():
            of = figures[tuple(filter(None, node.output))]
            node.macs, node.flops, node.params, node.memory = [of.macs, 0], of.flops, of.params, of.memory
            node.inshape, node.outshape = (None if dims is None else list(dims) for dims in (of.inshape, of.outshape))
        self._profiled = nodes = [node for node in self.nodemap.values() if node.op_type not in (exclude_ops or ())]
        self.macs = [sum(node.macs[0] or 0 for node in nodes), 0]
        self.flops = sum(node.flops or 0 for node in nodes)
        self.params = sum(node.params for node in nodes)
        self.memory = sum(node.memory or 0 for node in nodes)

    def print_node_map(self, f: File | None = None, metric: str = "MACs", exclude_ops: Operators = None) -> None:
        """Prints the table, or writes it to `f`, as CSV if that ends in `.csv`. `exclude_ops` only hides rows."""
        if self._profiled is None:
            raise InputError("call shape_infer and profile before print_node_map")
        if metric not in ("MACs", "FLOPs"):
            raise InputError(f"the metric is MACs or FLOPs, not '{metric}'")
        as_csv = f is not None and Path(f).suffix == ".csv"

        def costs(of: Node | Graph) -> list[str]:
            work = (of.macs[0], self.macs[0]) if metric == "MACs" else (of.flops, self.flops)
            parts = work, (of.memory, self.memory), (of.params, self.params)
            return [cell for part, total in parts for cell in cells(part, total, grouped=not as_csv)]

        figures = [f"Forward_{metric}", "FPercent", "Memory", "MPercent", "Params", "PPercent"]
        rows = [["Name", "Type", *figures, "InShape", "OutShape"]]
        for node in self._profiled:
            if node.op_type not in (exclude_ops or ()):
                rows.append([node.name, node.op_type, *costs(node), *map(shape_text, (node.inshape, node.outshape))])
        rows.append(["Total", "_", *costs(self), "_", "_"])
        if f is None or not as_csv:
            write_table(rows, "<<>>>>>><<", f)
            return
        with open(f, "w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)

    def _with_shapes(self) -> ModelProto:
        """A copy of the model, with the shapes that were last inferred."""
        self._follow_edits()
        model = ModelProto()
        model.CopyFrom(self._model)
        if self._counted is None:
            return model
        graph, shaped = model.graph, self._counted.shaped
        inferred: dict[str, ValueInfoProto] = {info.name: info for info in (*shaped.value_info, *shaped.input)}
        ends = {info.name for info in (*graph.input, *graph.output)}
        for info in (*graph.input, *graph.output):
            if info.name in inferred:
                info.type.CopyFrom(inferred[info.name].type)
        del graph.value_info[:]
        graph.value_info.extend(info for name, info in inferred.items() if name not in ends)
        return model


def _load(path: File) -> ModelProto:
    try:
        return load_model(path, no_copy=True)
    except FileNotFoundError:  # a model can be counted without its weights file
        return load_model(path, load_external_data=False)


class Model:
    """A model from a path, or from a `ModelProto` of ours or of the `onnx` package, with its local functions inlined.

    Of the settings in `mcfg`, only `verbose` has an effect.
    """

    mproto: ModelProto
    graph: Graph
    modelname: str

    def __init__(self, m: Any, mcfg: Mapping[str, Any] | None = None) -> None:
        settings = dict(mcfg or {})
        verbose = bool(settings.pop("verbose", False))
        if edits := [name for name, value in settings.items() if value]:
            warnings.warn(f"mcfg's {', '.join(edits)} has no effect: onnxscope.rewrite edits a model", stacklevel=2)
        is_path = isinstance(m, str | os.PathLike)
        self.modelname = Path(m).stem if is_path else ""
        model = _load(m) if is_path else as_ours(m)
        self.mproto = inline_selected_functions(model, [], exclude=True) if model.functions else model
        self.graph = Graph(self.mproto, verbose)

    def save_model(self, f: File, shape_only: bool = False, no_shape: bool = False) -> None:
        """Saves it with its shapes. `shape_only` makes inputs of its weights; `no_shape` drops `value_info`."""
        model = self.graph._with_shapes()
        graph = model.graph
        if shape_only:
            listed = {info.name for info in graph.input}
            weights = [tensor for tensor in graph.initializer if tensor.name not in listed]
            graph.input.extend(make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims) for tensor in weights)
            del graph.initializer[:]
        if no_shape:
            del graph.value_info[:]
        save_model(model, f, save_as_external_data=model.ByteSize() > _LARGEST_MESSAGE)


def model_profile(
    m: Any,
    dynamic_shapes: Values = None,
    exclude_ops: Operators = None,
    hidden_ops: Operators = _MOVING_OPERATORS,
    mcfg: Mapping[str, Any] | None = None,
    save_profile: File | None = None,
    save_model: File | None = None,
    shape_only: bool = False,
    no_shape: bool = False,
    *,
    verbose: bool = False,
) -> None:
    """Prints a model's table, or writes it to `save_profile`. `dynamic_shapes` has arrays by input name.

    `hidden_ops` get no rows but count in the totals, so that an embedding's parameters do. `exclude_ops` do neither.
    """
    model = Model(m, {"verbose": verbose, **(mcfg or {})})
    model.graph.shape_infer(dynamic_shapes)
    model.graph.profile(exclude_ops)
    model.graph.print_node_map(save_profile, exclude_ops=hidden_ops)
    if save_model is not None:
        model.save_model(save_model, shape_only, no_shape)
