"""Simplifying a model, fixing its sizes, and cutting parts out of it."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from onnxscope._core import rewrite as native
from onnxscope._core.messages import ModelProto
from onnxscope._errors import InputError
from onnxscope._inputs import Data, Dims, Shapes, Values, fraction_of, input_options, samples_of

Names = str | Iterable[str]


def rewrite(
    model: Any,
    *,
    passes: Names | None = None,
    skip: Names = (),
    dims: Dims = None,
    shapes: Shapes = None,
    inputs: Names = (),
    outputs: Names = (),
    expose: Names = (),
    inline: bool | Iterable[tuple[str, str]] = False,
    check: bool = False,
    tolerance: float | str | None = None,
    data: Data = None,
    values: Values = None,
    engine: str | None = None,
    timeout: float | None = None,
) -> ModelProto:
    """A simpler model that gives the same results. `model` (a path, bytes or a ModelProto) stays as it is.

    The result shares the weights that no pass touched. Those of a path stay mapped, so that file must not be
    overwritten in place while the result lives; `onnxscope.onnx.save` never does so.

    Args:
        passes, skip: run only these passes, or all but these. By default all run, and with `passes=[]` none.
        dims, shapes: sizes to fix. All others stay open.
        inputs, outputs: cuts out the part between these tensors.
        expose: tensors to add to the outputs.
        inline: replaces calls of local functions by their bodies: of all, or of those of these domains and names.
        check: runs both models, and raises EngineError unless they agree. `tolerance`, `data` and `engine` imply it.
        tolerance, data, values, engine, timeout: for the check, as for `compare`.
    """
    check = check or tolerance is not None or data is not None or engine is not None
    if values and not check:
        raise InputError("values gives inputs for the check, and changes nothing in the model")
    return native.rewrite(
        model,
        input_options(dims, shapes, values),
        passes=None if passes is None else _pass_names(passes),
        skip=_pass_names(skip),
        inputs=_tensor_names(inputs),
        outputs=_tensor_names(outputs),
        expose=_tensor_names(expose),
        inline=inline is True,
        inlined_functions=list(inline) if isinstance(inline, Iterable) else [],
        check=check,
        tolerance=fraction_of(tolerance),
        data=samples_of(data),
        engine=engine or "",
        timeout=timeout,
        default_python=sys.executable,
    )


def _pass_names(names: Names) -> list[str]:
    return (
        [name for name in names.replace(",", " ").split() if name != "none"] if isinstance(names, str) else list(names)
    )


def _tensor_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
