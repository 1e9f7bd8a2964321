"""Running models or engines in turns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsFloat

from onnxscope._core import profile as native
from onnxscope._engines import File, OptLevel, Settings, as_text, engine_names, onnxruntime_options, thread_counts
from onnxscope._inputs import Data, Dims, Shapes, Values, fraction_of, input_options, samples_of
from onnxscope._report import Report

Metric = Callable[[list[dict[str, Any]], list[dict[str, Any]]], SupportsFloat]


def compare(
    models: Any,
    *,
    data: Data = None,
    engine: str | Iterable[str] | None = None,
    threads: int | Iterable[int] | None = None,
    dims: Dims = None,
    shapes: Shapes = None,
    values: Values = None,
    sweep: tuple[str, Iterable[int]] | None = None,
    fail_above: float | str | None = None,
    tolerance: float | str | None = None,
    metric: Metric | None = None,
    budget: float | None = None,
    timeout: float | None = None,
    python: File | None = None,
    provider: str | Sequence[str] | None = None,
    opt_level: OptLevel = None,
    provider_options: Settings = None,
    session_options: Settings = None,
    custom_op_libraries: Iterable[File] = (),
    engine_options: Settings = None,
    layers: bool = False,
) -> Report:
    """Runs candidates in turns, on the same inputs: which is faster, and do they agree.

    The candidates are each of `models` (paths, bytes or ModelProtos) on each engine with each number of threads. The
    first is the reference. One that cannot run is a row of `report.candidates` with its `failure`.

    Args:
        data: real inputs: a dict of arrays, a list of those, or the path of an .npz file or a folder. Errors are over
            all samples, and times are for the first.
        engine: "onnxruntime", "openvino", "builtin" or "any", or several. By default as for `profile`.
        dims, shapes, values: as for `profile`, whose later arguments from `python` on hold here too.
        sweep: a dimension or "threads", and the values at which to repeat the comparison.
        fail_above, tolerance: the largest slowdown and the largest error, as 0.1 or "10%", with which
            `report.comparison.passed` is true.
        metric: replaces the relative error. It gets the reference's outputs and a candidate's: a dict per sample.
        budget: the most seconds for taking turns; by default 2.5 for each candidate.
        timeout: the seconds after which an engine is given up, for opening a model and for each run.
        layers: for two candidates, fills `report.tensors` with the error of every tensor that both have.
    """
    is_one_model = isinstance(models, str | bytes | os.PathLike) or not isinstance(models, Iterable)
    swept, swept_values = sweep or ("", ())
    report = native.compare(
        [models] if is_one_model else list(models),
        input_options(dims, shapes, values),
        data=samples_of(data),
        engines=engine_names(engine),
        threads=thread_counts(threads),
        sweep=swept,
        sweep_values=list(swept_values),
        fail_above=fraction_of(fail_above),
        tolerance=fraction_of(tolerance),
        metric=metric,
        budget=budget,
        timeout=timeout,
        layers=layers,
        engine_options=as_text(engine_options),
        **onnxruntime_options(python, provider, opt_level, provider_options, session_options, custom_op_libraries),
    )
    return Report(report)
