"""Writes inferred types and shapes into a model."""

from __future__ import annotations

from typing import Any

from onnxscope._core import cost as _native
from onnxscope._core.messages import ModelProto
from onnxscope._errors import InputError
from onnxscope.onnx._files import PathLike, load_model, save_model

__all__ = ["InferenceError", "infer_shapes", "infer_shapes_path"]


class InferenceError(InputError):
    """Names the node whose shapes contradict each other."""


def infer_shapes(
    model: Any, check_type: bool = False, strict_mode: bool = False, data_prop: bool = False
) -> ModelProto:
    """A copy of `model` with every shape that can be known, as a number or a formula. Values always propagate.

    With `strict_mode` or `check_type` a contradiction is an error; otherwise what follows from it is left unknown.
    """
    try:
        return _native.infer_shapes(model, strict_mode or check_type)
    except InputError as error:
        raise InferenceError(*error.args) from None


def infer_shapes_path(
    model_path: PathLike,
    output_path: PathLike = "",
    check_type: bool = False,
    strict_mode: bool = False,
    data_prop: bool = False,
) -> None:
    """The same from file to file, by default in place. External weights stay where they are."""
    model = load_model(model_path, load_external_data=False, no_copy=True)
    save_model(infer_shapes(model, check_type, strict_mode, data_prop), output_path or model_path)
