"""Running a language model to see how many tokens a second it gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from onnxscope._core import profile as native
from onnxscope._engines import File, OptLevel, Settings, onnxruntime_options
from onnxscope._inputs import Data, Dims, Shapes, Values, input_options, samples_of
from onnxscope._report import Report


def llm(
    model: Any,
    *,
    prompt: int | None = None,
    context: int | Iterable[int] | None = None,
    tokens: int | None = None,
    batch: int | None = None,
    sweep: tuple[str, Iterable[int]] | None = None,
    estimate: bool = False,
    machine: File | None = None,
    engine: Literal["onnxruntime", "builtin"] | None = None,
    threads: int | None = None,
    dims: Dims = None,
    shapes: Shapes = None,
    values: Values = None,
    data: Data = None,
    timeout: float | None = None,
    python: File | None = None,
    provider: str | Sequence[str] | None = None,
    opt_level: OptLevel = None,
    provider_options: Settings = None,
    session_options: Settings = None,
    custom_op_libraries: Iterable[File] = (),
) -> Report:
    """Generates tokens with a decoder, and reports how fast that is and what limits it, in `Report.generation`.

    Args:
        model: a decoder with a cache, as a path, bytes or a ModelProto, or the path of a folder with one.
        prompt: the prompt's length, by default 128.
        context: the lengths of the cache at which to decode, by default the prompt's and 2048.
        tokens: the steps at each context, by default 32.
        sweep: "batch" or "threads", and values to measure one after another: `("batch", [1, 4, 16])`.
        estimate: runs nothing and needs no weights. It gives the limits, and whether the model fits in memory.
        machine: a file with the limits to judge by, in place of this machine's.
        values: a real prompt, as in `{"input_ids": ids}`, or an encoder's output.
        python: the interpreter that has onnxruntime. The arguments from there on are as for `profile`.
    """
    swept, swept_values = sweep or ("", ())
    report = native.llm(
        model,
        input_options(dims, shapes, values),
        prompt=prompt,
        context=[] if context is None else list(context) if isinstance(context, Iterable) else [context],
        tokens=tokens,
        batch=batch,
        sweep=swept,
        sweep_values=list(swept_values),
        estimate=bool(estimate),
        machine=machine,
        engine=engine or "",
        threads=threads or 0,
        data=samples_of(data),
        timeout=timeout,
        **onnxruntime_options(python, provider, opt_level, provider_options, session_options, custom_op_libraries),
    )
    return Report(report)
