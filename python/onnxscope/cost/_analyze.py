import os
from typing import Any

from onnxscope._core import cost as native
from onnxscope._inputs import Data, Dims, Shapes, Values, input_options, samples_of
from onnxscope._report import Report


def analyze(
    model: Any,
    dims: Dims = None,
    shapes: Shapes = None,
    values: Values = None,
    *,
    symbolic: bool = False,
    by: str = "node",
    machine: str | os.PathLike[str] | None = None,
    data: Data = None,
) -> Report:
    """What `model` should cost. It is a path, `bytes` or a `ModelProto`.

    `dims` binds named dimensions, `shapes` gives inputs' shapes and `values` their contents. With `symbolic`, each node
    gets its formulas too. With the file of a `machine`, the totals get a lower bound on latency. `data`
    gives real inputs, as for `compare`, of which the first sample is used.
    """
    report = Report(native.analyze(model, input_options(dims, shapes, values), symbolic, machine, samples_of(data)))
    return report if by == "node" else report.grouped(by)


def inspect(model: Any, *, weights: bool = False) -> Report:
    """What is in `model`. With `weights`, each is read for its range, zeros, NaN and duplicates."""
    return Report(native.inspect(model, weights))
