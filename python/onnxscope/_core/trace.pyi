from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxscope._core.report import Report
from onnxscope._inputs import InputOptions

def analyze(
    traces: Sequence[str | PathLike[str]],
    model: Any,
    optimized: Any,
    inputs: InputOptions,
    warmup: int | None,
    runs: int | None,
    filters: Sequence[str],
    machine: str | PathLike[str] | None,
) -> Report: ...
def read_rows(file: str | PathLike[str], /) -> list[dict[str, Any]]: ...
def read_columns(file: str | PathLike[str], left_out: Sequence[str], /) -> dict[str, list[Any]]: ...
def find_runs(events: NDArray[np.int64], run_rows: Sequence[int], /) -> list[int]: ...
def export_perfetto(traces: Sequence[str | PathLike[str]], output: str | PathLike[str], /) -> None: ...
