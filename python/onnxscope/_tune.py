"""Searching for a faster model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from onnxscope._compare import Metric
from onnxscope._core import profile as native
from onnxscope._engines import File, OptLevel, Settings, as_text, engine_names, onnxruntime_options, thread_counts
from onnxscope._inputs import Data, Dims, Shapes, Values, fraction_of, input_options, samples_of
from onnxscope._report import Report


def tune(
    model: Any,
    *,
    save: File | None = None,
    budget: float = 60,
    data: Data = None,
    tolerance: float | str | None = None,
    metric: Metric | None = None,
    engine: str | Iterable[str] | None = None,
    threads: int | Iterable[int] | None = None,
    dims: Dims = None,
    shapes: Shapes = None,
    values: Values = None,
    timeout: float | None = None,
    python: File | None = None,
    provider: str | Sequence[str] | None = None,
    opt_level: OptLevel = None,
    provider_options: Settings = None,
    session_options: Settings = None,
    custom_op_libraries: Iterable[File] = (),
    engine_options: Settings = None,
) -> Report:
    """Tries remedies on a model (a path, bytes or a ModelProto), and keeps what is proven faster.

    `report.tuning` has the gain, the error and the `code` that runs the result. Ctrl-C returns the best so far.

    Args:
        save: where to keep the best model.
        budget: the most seconds to take.
        data: real inputs, as for `compare`. Times are for the first sample.
        tolerance: the largest error on the data, as 0.01 or "1%". It allows quantising; without it, results are kept.
        metric: replaces the relative error, as for `compare`.
        engine, threads: those that may be used. The first of each runs the original.
        dims, shapes: the only sizes that may be fixed in the saved model.
        values, timeout: as for `profile`, whose later arguments from `python` on hold here too.
    """
    report = native.tune(
        model,
        input_options(dims, shapes, values),
        save=save,
        budget=budget,
        data=samples_of(data),
        tolerance=fraction_of(tolerance),
        metric=metric,
        engines=engine_names(engine),
        threads=thread_counts(threads),
        timeout=timeout,
        engine_options=as_text(engine_options),
        **onnxruntime_options(python, provider, opt_level, provider_options, session_options, custom_op_libraries),
    )
    return Report(report)
