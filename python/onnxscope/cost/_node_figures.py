"""What both of onnx-tool's interfaces show: the main graph's nodes, with their figures, in a table."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnxscope._core import cost as native
from onnxscope._core.messages import GraphProto, ModelProto
from onnxscope._core.report import printable
from onnxscope._inputs import Values, input_options
from onnxscope._report import Report
from onnxscope._tables import Record


@dataclass
class Figures:
    """A node's own, and those of its subgraphs."""

    macs: int | None
    flops: int | None
    params: int
    memory: int | None
    inshape: tuple[Any, ...] | None
    outshape: tuple[Any, ...] | None


@dataclass
class Counted:
    report: Report
    shaped: GraphProto  # with the shape of every node's output in its value_info
    nodes: list[tuple[Record, Figures]]


def _first_shape(values: Sequence[Record]) -> tuple[Any, ...] | None:
    return () if not values else None if values[0].shape is None else tuple(values[0].shape)


def count_nodes(model: ModelProto, inputs: Values, verbose: bool) -> Counted:
    start = time.perf_counter()
    data, shaped, footprints = native.analyze_with_shapes(model, input_options(values=inputs))
    report = Report(data)
    figures = [
        Figures(node.macs, node.flops, node.params, memory, _first_shape(node.inputs), _first_shape(node.outputs))
        for node, memory in zip(report.nodes, footprints, strict=True)
    ]
    for node in reversed(report.nodes):
        if node.parent is not None and node.executions != 0:
            for key in ("macs", "flops", "memory"):
                parts = getattr(figures[node.parent], key), getattr(figures[node.id], key)
                setattr(figures[node.parent], key, None if None in parts else sum(parts))
        if node.parent is not None:  # a branch that is not taken stores its weights all the same
            figures[node.parent].params += figures[node.id].params
    if verbose:
        print(f"Inferred shapes and counted costs in {time.perf_counter() - start:.3f} s")
    return Counted(report, shaped, [(node, figures[node.id]) for node in report.nodes if node.parent is None])


def unique_names(nodes: Sequence[tuple[int, str, str]]) -> list[str]:
    """For each `(number, name, operator)`: a name that is empty or taken gains the number."""
    given = {name for _, name, _ in nodes}
    names: dict[str, None] = {}
    for number, own, op_type in nodes:
        name = own
        while not name or name in names or (name != own and name in given):
            name = f"{name or op_type}_{number}"
        names[name] = None
    return list(names)


def cells(part: int | None, total: int, grouped: bool = True) -> list[str]:
    """A figure and its share."""
    if part is None:
        return ["?", "?"]
    return [f"{part:,}" if grouped else str(part), f"{part / (total or 1):.2%}"]


def shape_text(dims: Sequence[Any] | None) -> str:
    return "?" if dims is None else "x".join(map(str, dims)) or "()"


def write_table(rows: Sequence[Sequence[str]], alignment: str, file: str | os.PathLike[str] | None) -> None:
    """To the file, or else to standard output. `alignment` has `<` or `>` for each column."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, alignment, widths, strict=True)).rstrip()
        for row in rows
    ]
    if file is None:
        print("\n".join(lines))
    else:
        Path(file).write_text("\n".join(lines) + "\n", encoding="utf-8")
