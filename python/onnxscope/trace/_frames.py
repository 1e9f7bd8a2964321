"""A trace as a pandas frame, under the names that the js_profile module made known."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from onnxscope._core import trace as native
from onnxscope._errors import InputError
from onnxscope._optional import optional_module

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from pandas import DataFrame, Series

FIRST_RUN = "it==0"
INPUT_SHAPES = "args_input_type_shape"
_SHAPE_COLUMNS = (INPUT_SHAPES, "args_output_type_shape")
_EVENT_SUFFIXES = ("_kernel_time", "_fence_before", "_fence_after")
_SHORT_TYPES = {"float": "F", "double": "D", "float16": "H"} | {
    f"{kind}{bits}": f"{kind[0].upper()}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}
# In `DataFrame.attrs`: the frame's `iteration` holds true runs, which stay right when rows are filtered out.
_TRUE_RUNS = "onnxscope.true_runs"


@overload
def js_profile_to_dataframe(
    filename: str | PathLike[str],
    as_df: Literal[True] = ...,
    first_it_out: bool = ...,
    agg: bool = ...,
    agg_op_name: bool = ...,
    with_shape: bool = ...,
    *,
    legacy_iterations: bool = ...,
) -> DataFrame: ...


@overload
def js_profile_to_dataframe(
    filename: str | PathLike[str],
    as_df: bool,
    first_it_out: bool = ...,
    agg: bool = ...,
    agg_op_name: bool = ...,
    with_shape: bool = ...,
    *,
    legacy_iterations: bool = ...,
) -> DataFrame | list[dict[str, Any]]: ...


def js_profile_to_dataframe(
    filename: str | PathLike[str],
    as_df: bool = True,
    first_it_out: bool = False,
    agg: bool = False,
    agg_op_name: bool = False,
    with_shape: bool = False,
    *,
    legacy_iterations: bool = False,
) -> DataFrame | list[dict[str, Any]]:
    """Reads a profile: one row for each event, in the file's order.

    A row holds the event's fields, each argument as `args_KEY`, and for a node's event its name as `op_name`.
    `as_df=False` returns the rows as dicts. Otherwise the frame goes through `post_process_df_profile`, which explains
    the other options. What had to be mended or left out is told as a `UserWarning`.
    """
    if not as_df:
        return native.read_rows(filename)
    pandas = optional_module("pandas")
    left_out = [] if with_shape else [column.removeprefix("args_") for column in _SHAPE_COLUMNS]
    columns = native.read_columns(filename, left_out)
    # pandas would first search each list for nested sequences, which takes longer than all the rest.
    arrays = {key: np.fromiter(cells, object, len(cells)) for key, cells in columns.items()}
    frame = pandas.DataFrame(
        {key: pandas.Series(cells, dtype=object, copy=False).infer_objects() for key, cells in arrays.items()},
        copy=False,
    )
    if not {"name", "ts", "dur"} <= set(frame.columns):
        raise InputError(f"{filename}: this is not a trace from onnxruntime: it holds no event with a name and a time")
    return post_process_df_profile(
        frame, first_it_out, agg, agg_op_name, with_shape, legacy_iterations=legacy_iterations
    )


def post_process_df_profile(
    df: DataFrame,
    first_it_out: bool = False,
    agg: bool = False,
    agg_op_name: bool = True,
    with_shape: bool = False,
    *,
    legacy_iterations: bool = False,
) -> DataFrame:
    """Adds `event_name` and `iteration` to a frame of events, raw or from `js_profile_to_dataframe`.

    Args:
        df: the events. It is left unchanged.
        first_it_out: add `it==0`, which is 1 up to and including the first run.
        agg: return the sum of `dur` for each category, node, operator, provider and event name.
        agg_op_name: with `agg`, add up the nodes of one operator.
        with_shape: keep the shapes, as text such as `F[2x4]+I64[3]`; `agg` then tells input shapes apart.
        legacy_iterations: `iteration` is the run that contains the event, and -1 outside any. With this, it is instead
            what the original js_profile gives: the executor events so far, less one.
    """
    if "name" not in df.columns:
        raise InputError("the frame must have a row for each event, with its name: an aggregated one has lost them")
    frame = _with_flat_arguments(df) if "args" in df.columns else df.copy(deep=False)
    frame["event_name"] = frame["name"].map({name: _event_name(name) for name in frame["name"].unique()})
    frame["iteration"] = _executor_counts(frame) if legacy_iterations else true_runs(frame)
    frame.attrs[_TRUE_RUNS] = not legacy_iterations
    for column in _SHAPE_COLUMNS:
        if with_shape:
            frame[column] = frame[column].map(_shape_text) if column in frame.columns else ""
        elif column in frame.columns:
            del frame[column]
    if first_it_out:
        early = frame["iteration"] <= 0 if legacy_iterations else _up_to_first_run(frame)
        frame[FIRST_RUN] = early.astype(int)
    if not agg:
        return frame
    keys = [FIRST_RUN] * first_it_out + ["cat"] + ["args_node_index"] * (not agg_op_name)
    keys += ["args_op_name", "args_provider", "event_name"] + [INPUT_SHAPES] * with_shape
    return with_keys(frame, keys).groupby(keys)[["dur"]].sum()


def with_keys(frame: DataFrame, keys: list[str]) -> DataFrame:
    """The frame's `dur` and `keys`, with the empty string where a key is missing."""
    return frame[["dur"]].assign(**{key: frame[key].fillna("") if key in frame.columns else "" for key in keys})


def true_runs(frame: DataFrame) -> NDArray[np.int64]:
    """For each event, the run that contains it."""
    run_rows = np.flatnonzero(frame["name"] == "model_run")
    if "iteration" in frame.columns and (frame.attrs.get(_TRUE_RUNS) or run_rows.size == 0):
        return frame["iteration"].to_numpy(np.int64)
    threads = frame["tid"].factorize()[0] if "tid" in frame.columns else np.zeros(len(frame), np.int64)
    starts = _nanoseconds(frame["ts"])
    places = np.stack([threads, starts, starts + _nanoseconds(frame["dur"])], axis=1)
    return np.array(native.find_runs(places, run_rows.tolist()), np.int64)


def _nanoseconds(microseconds: Series[Any]) -> NDArray[np.int64]:
    numbers = optional_module("pandas").to_numeric(microseconds, errors="coerce").fillna(-1).to_numpy(float)
    return np.array(np.rint(numbers.clip(-1, 2.0**51) * 1000), np.int64)


def _executor_counts(frame: DataFrame) -> Series[int]:
    return (frame["name"] == "SequentialExecutor::Execute").cumsum() - 1


def _up_to_first_run(frame: DataFrame) -> Series[bool]:
    starts = _nanoseconds(frame["ts"])
    runs_begin = starts[frame["iteration"] >= 0].min(initial=np.iinfo(np.int64).max)
    return frame["iteration"].eq(0).mask(starts < runs_begin, True)


def _with_flat_arguments(events: DataFrame) -> DataFrame:
    """For a frame made straight from the JSON, whose `args` column holds dicts."""
    records = [arguments if isinstance(arguments, dict) else {} for arguments in events["args"]]
    arguments = optional_module("pandas").DataFrame(records, index=events.index).add_prefix("args_")
    node_names = events["name"].str.extract(f"(?s)^(.*)(?:{'|'.join(_EVENT_SUFFIXES)})$", expand=False)
    return events.drop(columns="args").assign(**arguments, op_name=node_names)


def _event_name(name: object) -> object:
    return next((suffix[1:] for suffix in _EVENT_SUFFIXES if isinstance(name, str) and name.endswith(suffix)), name)


def _shape_text(operands: object) -> str:
    if not isinstance(operands, list):
        return operands if isinstance(operands, str) else ""
    return "+".join(
        _operand_text(*item) for operand in operands if isinstance(operand, dict) for item in operand.items()
    )


def _operand_text(dtype: str, shape: object) -> str:
    short = _SHORT_TYPES.get(dtype, dtype)
    return f"{short}[{'x'.join(map(str, shape))}]" if shape and isinstance(shape, list) else short
