"""Comparing two reports."""

import os
from typing import Any

from onnxscope._core import cost, profile
from onnxscope._core import report as native
from onnxscope._inputs import Dims, Shapes, Values, input_options
from onnxscope._report import Report


def diff(before: Any, after: Any, *, dims: Dims = None, shapes: Shapes = None, values: Values = None) -> Report:
    """What changed. Each side is a `Report`, a model, or the path of a saved report, a trace or a model.

    Models are not run: their costs are compared, for `dims`, `shapes` and `values`.
    """

    inputs = input_options(dims, shapes, values)

    def data_of(side: Any) -> native.Report:
        if isinstance(side, str | os.PathLike):
            return profile.report_of_file(side, inputs)
        return side._native if isinstance(side, Report) else cost.analyze(side, inputs, False, None, None)

    return Report(profile.diff(data_of(before), data_of(after)))
