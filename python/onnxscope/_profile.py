"""Running a model to see where its time goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from onnxscope._core import profile as native
from onnxscope._engines import File, OptLevel, Settings, as_text, onnxruntime_options
from onnxscope._inputs import Data, Dims, Shapes, Values, input_options, samples_of
from onnxscope._report import Report


def profile(
    model: Any,
    *,
    engine: Literal["onnxruntime", "openvino", "builtin"] | None = None,
    dims: Dims = None,
    shapes: Shapes = None,
    values: Values = None,
    threads: int | None = None,
    runs: int | None = None,
    warmup: int | None = None,
    counters: bool = False,
    perfetto: File | None = None,
    machine: File | None = None,
    sweep: tuple[str, Iterable[int]] | None = None,
    python: File | None = None,
    provider: str | Sequence[str] | None = None,
    opt_level: OptLevel = None,
    provider_options: Settings = None,
    session_options: Settings = None,
    custom_op_libraries: Iterable[File] = (),
    save_trace: File | None = None,
    save_optimized: File | None = None,
    timeout: float | None = None,
    data: Data = None,
    engine_options: Settings = None,
) -> Report:
    """Runs a model, given as a path, bytes or a ModelProto, and reports where the time goes and why.

    Args:
        engine: by default onnxruntime, in a child process, where it is installed.
        dims, shapes, values: what is known of the inputs. The rest is made up to suit the graph and their names.
        data: real inputs, as for `compare`. The first sample is used.
        runs, warmup: by default enough for a steady median in a few seconds.
        counters: adds the threads' and the processor's statistics.
        perfetto: saves the timeline for ui.perfetto.dev.
        machine: a file with the limits to judge by, in place of this machine's.
        sweep: "threads" or a dimension, and values to profile one after another: `("batch", [1, 8, 32])`.
        timeout: the seconds after which an engine is given up, for opening the model and for each run.
        python: the interpreter that has onnxruntime or OpenVINO, by default this one. The arguments from there to
            `save_optimized` are for onnxruntime alone.
        engine_options: OpenVINO's properties, and its "DEVICE": `{"INFERENCE_PRECISION_HINT": "bf16"}`.
    """
    swept, swept_values = sweep or ("", ())
    report = native.profile(
        model,
        input_options(dims, shapes, values),
        engine=engine or "",
        threads=threads or 0,
        runs=runs,
        warmup=warmup,
        counters=bool(counters),
        perfetto=perfetto,
        machine=machine,
        sweep=swept,
        sweep_values=list(swept_values),
        data=samples_of(data),
        timeout=timeout,
        engine_options=as_text(engine_options),
        **onnxruntime_options(
            python,
            provider,
            opt_level,
            provider_options,
            session_options,
            custom_op_libraries,
            save_trace,
            save_optimized,
        ),
    )
    return Report(report)
