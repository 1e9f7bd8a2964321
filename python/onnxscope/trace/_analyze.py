"""What the `trace` command does."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from onnxscope._core import trace as native
from onnxscope._inputs import Dims, Shapes, Values, input_options
from onnxscope._report import Report

File = str | PathLike[str]


def analyze(
    trace: File | Iterable[File],
    model: Any = None,
    optimized: Any = None,
    *,
    warmup: int | None = None,
    runs: int | None = None,
    filter: str | Iterable[str] = (),
    by: str = "node",
    machine: File | None = None,
    dims: Dims = None,
    shapes: Shapes = None,
    values: Values = None,
) -> Report:
    """Says where the time goes in a profile that onnxruntime wrote.

    Args:
        trace: a file, several, or a folder of them.
        model: the model that was run, which ties kernels to its nodes and their costs.
        optimized: what the same session saved as `optimized_model_filepath`, which makes those ties exact.
        warmup: runs to leave out at the start; by default one, unless it is the only one.
        runs: runs to measure after those; by default all.
        filter: list only the kernels that have this text, or one of these, in a name or an operator.
        by: "op", "module", "block", "class", "shape" or "provider" fills the report's `groups`.
        machine: a file with the limits of the machine that made the trace.
        dims, shapes, values: the model's inputs, where the trace does not show them.
    """
    filters = [filter] if isinstance(filter, str) else list(filter)
    inputs = input_options(dims, shapes, values)
    report = Report(native.analyze(_files(trace), model, optimized, inputs, warmup, runs, filters, machine))
    return report if by == "node" else report.grouped(by)


def export_perfetto(trace: File | Iterable[File], output: File) -> None:
    """Writes a trace, several, or a folder of them as one file for ui.perfetto.dev, with clean names and nesting."""
    native.export_perfetto(_files(trace), output)


def _files(trace: File | Iterable[File]) -> list[File]:
    return [trace] if isinstance(trace, str | PathLike) else list(trace)
