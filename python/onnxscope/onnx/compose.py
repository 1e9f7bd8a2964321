"""Joins two models into one, and prepares them for that."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence

from onnxscope._core import compose as _native
from onnxscope._core.messages import GraphProto, ModelProto
from onnxscope._errors import InputError
from onnxscope.onnx import checker, defs
from onnxscope.onnx._interchange import as_ours
from onnxscope.onnx._messages import M

__all__ = [
    "add_prefix",
    "add_prefix_graph",
    "check_overlapping_names",
    "expand_out_dim",
    "expand_out_dim_graph",
    "merge_graphs",
    "merge_models",
]

_Pairs = Iterable[tuple[str, str]]
_Names = Sequence[str] | None


def _expect(message: object, expected: type[M]) -> M:
    if getattr(getattr(message, "DESCRIPTOR", None), "name", None) != expected.__name__:
        raise InputError(f"expected {expected.__name__}, not {type(message).__name__}")
    ours: M = as_ours(message)
    return ours


def _to_edit(message: M, expected: type[M], inplace: bool) -> M:
    ours = _expect(message, expected)
    return message if inplace else copy.copy(ours)


def _merging(
    io_map: _Pairs, inputs: _Names, outputs: _Names, prefix1: str | None, prefix2: str | None
) -> dict[str, object]:
    return {
        "connections": list(io_map),
        "inputs": list(inputs) if inputs else None,
        "outputs": list(outputs) if outputs else None,
        "first_prefix": prefix1 or "",
        "second_prefix": prefix2 or "",
    }


def _describe(graph: GraphProto, name: str | None, doc_string: str | None) -> None:
    if name is not None:
        graph.name = name
    if doc_string is not None:
        graph.doc_string = doc_string


def check_overlapping_names(
    g1: GraphProto, g2: GraphProto, io_map: _Pairs | None = None
) -> list[tuple[str, list[str]]]:
    """The names that both have, by sort: "edge", "value_info", "initializer" or "sparse_initializer"."""
    return _native.shared_names(_expect(g1, GraphProto), _expect(g2, GraphProto), list(io_map or ()))


def merge_graphs(
    g1: GraphProto,
    g2: GraphProto,
    io_map: _Pairs,
    inputs: _Names = None,
    outputs: _Names = None,
    prefix1: str | None = None,
    prefix2: str | None = None,
    name: str | None = None,
    doc_string: str | None = None,
) -> GraphProto:
    """One graph, in which each output of `g1` in `io_map` feeds the input of `g2` that it is paired with.

    `inputs` and `outputs` are those to keep, with their prefixes. By default they are all that are not connected.
    """
    how = _merging(io_map, inputs, outputs, prefix1, prefix2)
    graph = _native.merge_graphs(_expect(g1, GraphProto), _expect(g2, GraphProto), how)
    _describe(graph, name, doc_string)
    return graph


def merge_models(
    m1: ModelProto,
    m2: ModelProto,
    io_map: _Pairs,
    inputs: _Names = None,
    outputs: _Names = None,
    prefix1: str | None = None,
    prefix2: str | None = None,
    name: str | None = None,
    doc_string: str | None = None,
    producer_name: str | None = "onnx.compose.merge_models",
    producer_version: str | None = "1.0",
    domain: str | None = "",
    model_version: int | None = 1,
) -> ModelProto:
    """The same for models, which must agree in their IR version, opsets and metadata. The result is checked."""
    how = _merging(io_map, inputs, outputs, prefix1, prefix2)
    model = _native.merge_models(_expect(m1, ModelProto), _expect(m2, ModelProto), how)
    _describe(model.graph, name, doc_string)
    model.MergeFrom(
        ModelProto(
            producer_name=producer_name, producer_version=producer_version, domain=domain, model_version=model_version
        )
    )
    checker.check_model(model)
    return model


def add_prefix_graph(
    graph: GraphProto,
    prefix: str,
    rename_nodes: bool | None = True,
    rename_edges: bool | None = True,
    rename_inputs: bool | None = True,
    rename_outputs: bool | None = True,
    rename_initializers: bool | None = True,
    rename_value_infos: bool | None = True,
    inplace: bool | None = False,
    name_map: dict[str, str] | None = None,
) -> GraphProto:
    """Puts `prefix` before names of the chosen sorts, in subgraphs too. `name_map` gains each renaming."""
    graph = _to_edit(graph, GraphProto, bool(inplace))
    sorts = [rename_nodes, rename_edges, rename_inputs, rename_outputs, rename_initializers, rename_value_infos, False]
    names = {} if name_map is None else name_map
    names.update(_native.prefix_graph(graph, prefix, list(map(bool, sorts)), names))
    return graph


def add_prefix(
    model: ModelProto,
    prefix: str,
    rename_nodes: bool | None = True,
    rename_edges: bool | None = True,
    rename_inputs: bool | None = True,
    rename_outputs: bool | None = True,
    rename_initializers: bool | None = True,
    rename_value_infos: bool | None = True,
    rename_functions: bool | None = True,
    inplace: bool | None = False,
) -> ModelProto:
    model = _to_edit(model, ModelProto, bool(inplace))
    sorts = [rename_nodes, rename_edges, rename_inputs, rename_outputs, rename_initializers, rename_value_infos]
    _native.prefix_model(model, prefix, list(map(bool, [*sorts, rename_functions])))
    return model


def expand_out_dim_graph(graph: GraphProto, dim_idx: int, inplace: bool | None = False) -> GraphProto:
    """Gives each output a further dimension of 1, such as the batch that the next model expects."""
    graph = _to_edit(graph, GraphProto, bool(inplace))
    _native.unsqueeze_outputs(graph, dim_idx, defs.onnx_opset_version())
    return graph


def expand_out_dim(model: ModelProto, dim_idx: int, inplace: bool | None = False) -> ModelProto:
    model = _to_edit(model, ModelProto, bool(inplace))
    opsets = [opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")]
    _native.unsqueeze_outputs(model.graph, dim_idx, max(opsets, default=defs.onnx_opset_version()))
    return model
