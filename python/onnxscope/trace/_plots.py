"""The two plots of a trace's frame."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from onnxscope._errors import InputError
from onnxscope._optional import optional_module
from onnxscope.trace._frames import FIRST_RUN, INPUT_SHAPES, true_runs, with_keys

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_MAIN_COLOUR = "#2563b8"
_OTHER_COLOUR = "#e8a33d"
_BAR_FONT_SIZE = 9
_LONGEST_LABEL = 44
_NAMED_KERNELS = 12
_DEFAULT_ITERATION = -2


def plot_ort_profile(df: DataFrame, ax0: Axes | None = None, ax1: Axes | None = None, title: str | None = None) -> Axes:
    """Draws kernel time for each operator and provider on `ax0`, which it returns, and their occurrences on `ax1`.

    An aggregated frame with node indices gets a bar for each node. Bars are split by `it==0` and by input shapes where
    the frame has them. Those that do not fit the axes' height share the last bar.
    """
    ax0 = ax0 or _new_axes()
    aggregated = "event_name" in df.index.names
    kernels = _kernel_rows(df.reset_index() if aggregated else df)
    keys = ["args_node_index"] * aggregated + ["args_op_name", INPUT_SHAPES, "args_provider"]
    bars = with_keys(kernels, keys).assign(count=1, first=kernels["dur"] * kernels.get(FIRST_RUN, 0))
    bars = bars.groupby(keys).sum().sort_values("dur", ascending=False, kind="stable")
    bars = _fold_tail(
        bars.set_axis([_bar_label(*key[::-1]) for key in bars.index]), _rows_that_fit(ax0, _BAR_FONT_SIZE)
    )

    rows = np.arange(len(bars))
    unit, scale = _time_unit(bars["dur"].max())
    later = (bars["dur"] - bars["first"]) / scale
    ax0.barh(rows, later, color=_MAIN_COLOUR, label="later runs")
    if FIRST_RUN in kernels.columns:
        ax0.barh(rows, bars["first"] / scale, left=later, color=_OTHER_COLOUR, label="first run")
        ax0.legend(loc="lower right", fontsize=_BAR_FONT_SIZE)
    _finish_axes(ax0, bars.index, f"time ({unit})", title, _BAR_FONT_SIZE)
    if ax1 is not None and aggregated:
        ax1.set_axis_off()
        ax1.text(0.5, 0.5, "an aggregated frame\nkeeps no occurrences", ha="center", transform=ax1.transAxes)
    elif ax1 is not None:
        ax1.barh(rows, bars["count"], color=_MAIN_COLOUR)
        ax1.locator_params(axis="x", integer=True)
        _finish_axes(ax1, bars.index, "executions", "occurrences", _BAR_FONT_SIZE)
    return ax0


def plot_ort_profile_timeline(
    df: DataFrame,
    ax: Axes | None = None,
    iteration: int = _DEFAULT_ITERATION,
    title: str | None = None,
    quantile: float = 0.5,
    fontsize: float = 12,
) -> Axes:
    """Draws one run's kernels along time, a row for each operator, and names the longest. Returns the axes.

    A negative `iteration` counts from the end. Kernels shorter than the `quantile` of this run's get another colour.
    """
    if "ts" not in df.columns:
        raise InputError("a timeline needs a row for each event: pass a frame that is not aggregated")
    ax = ax or _new_axes()
    kernels = _kernel_rows(df.assign(iteration=true_runs(df)))
    run = _choose_run(sorted(set(kernels["iteration"]) - {-1}) or [-1], iteration)
    kernels = kernels[kernels["iteration"] == run]

    operators = with_keys(kernels, ["args_op_name"])
    lanes = operators.groupby("args_op_name").sum().sort_values("dur", ascending=False, kind="stable")
    lanes = _fold_tail(lanes, _rows_that_fit(ax, fontsize))
    row_of = {operator: row for row, operator in enumerate(lanes.index)}
    starts = kernels["ts"] - kernels["ts"].min()
    unit, scale = _time_unit((starts + kernels["dur"]).max())
    spans = kernels.assign(
        row=[row_of.get(operator, len(lanes) - 1) for operator in operators["args_op_name"]],
        start=starts / scale,
        width=kernels["dur"] / scale,
    )

    threshold = spans["dur"].quantile(quantile)
    short = spans["dur"] < threshold
    for part, colour, relation in ((spans[short], _OTHER_COLOUR, "under"), (spans[~short], _MAIN_COLOUR, "at least")):
        if len(part):
            # The edge keeps a kernel visible when it is narrower than a pixel.
            style: dict[str, Any] = {"color": colour, "edgecolor": colour, "linewidth": 0.4, "height": 0.36}
            ax.barh(part["row"], part["width"], left=part["start"], label=f"{relation} {threshold:g} µs", **style)
    ax.legend(loc="best", fontsize=fontsize * 0.75)
    _finish_axes(ax, lanes.index, f"time since the first kernel ({unit})", title or f"run {max(run, 0)}", fontsize)
    _name_longest(ax, spans, fontsize * 0.65)
    return ax


def _new_axes() -> Axes:
    """In a figure of their own, which leaves room for their labels."""
    _, axes = optional_module("matplotlib.pyplot").subplots(figsize=(10, 6), layout="constrained")
    return cast("Axes", axes)


def _kernel_rows(frame: DataFrame) -> DataFrame:
    if "event_name" not in frame.columns:
        raise InputError("the frame has no event_name: pass it through post_process_df_profile first")
    kernels = frame[frame["event_name"] == "kernel_time"]
    if kernels.empty:
        raise InputError("the frame holds no kernel: the session never ran, or every kernel was filtered out")
    return kernels


def _choose_run(runs: list[int], iteration: int) -> int:
    if iteration >= 0 and iteration in runs:
        return iteration
    if -len(runs) <= iteration < 0:
        return runs[iteration]
    if iteration == _DEFAULT_ITERATION:
        return runs[0]
    raise InputError(f"there is no iteration {iteration}: the frame has {len(runs)} run(s), the last being {runs[-1]}")


def _bar_label(provider: str, shapes: str, operator: str, index: object = "") -> str:
    node = f"#{index}" if index != "" else ""
    where = f"({provider.removesuffix('ExecutionProvider')})" if provider else ""
    return " ".join(part for part in (node, _shorten(operator), _shorten(shapes), where) if part)


def _shorten(text: str) -> str:
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def _size_in_points(ax: Axes) -> tuple[float, float]:
    points_per_pixel = 72 / ax.figure.dpi
    return ax.bbox.width * points_per_pixel, ax.bbox.height * points_per_pixel


def _rows_that_fit(ax: Axes, fontsize: float) -> int:
    return max(2, int(_size_in_points(ax)[1] / (fontsize * 1.4)))


def _fold_tail(table: DataFrame, rows: int) -> DataFrame:
    if len(table) <= rows:
        return table
    kept = table.iloc[: rows - 1].copy()
    kept.loc[f"{len(table) - len(kept)} others"] = table.iloc[rows - 1 :].sum()
    return kept


def _time_unit(microseconds: float) -> tuple[str, float]:
    return ("s", 1e6) if microseconds >= 5e6 else ("ms", 1e3) if microseconds >= 5e3 else ("µs", 1)


def _finish_axes(ax: Axes, rows: Iterable[str], xlabel: str, title: str | None, fontsize: float) -> None:
    labels = list(rows)
    ax.set_yticks(range(len(labels)), labels, fontsize=fontsize, parse_math=False)
    ax.set_ylim(len(labels) - 0.4, -0.8)
    ax.set_xlabel(xlabel, fontsize=fontsize)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    if title is not None:
        ax.set_title(title)


def _name_longest(ax: Axes, spans: DataFrame, fontsize: float) -> None:
    """Writes names above the longest kernels, leaving out those that would touch another."""
    left, right = ax.get_xlim()
    character = 0.7 * fontsize * (right - left) / _size_in_points(ax)[0]
    taken: list[tuple[int, float, float]] = []
    for name, row, start in spans.nlargest(_NAMED_KERNELS, "dur")[["op_name", "row", "start"]].to_numpy():
        text = _shorten(str(name))
        begin = max(left, min(start, right - character * len(text)))
        end = begin + character * len(text)
        if not any(row == other and begin < stop and origin < end for other, origin, stop in taken):
            taken.append((row, begin, end))
            ax.text(begin, row - 0.2, text, fontsize=fontsize, va="bottom", parse_math=False, clip_on=True)
