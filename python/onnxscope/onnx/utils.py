"""Cuts the part between named tensors out of a model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from onnxscope._core.messages import ModelProto
from onnxscope._errors import InputError
from onnxscope._rewrite import rewrite
from onnxscope.onnx import checker
from onnxscope.onnx._files import PathLike, save_model

__all__ = ["Extractor", "extract_model"]


class Extractor:
    """The tensors need no value_info, since their types and shapes are inferred."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def extract_model(self, input_names: Sequence[str], output_names: Sequence[str]) -> ModelProto:
        """The model's own inputs that the part still needs follow those that are named."""
        return rewrite(self.model, passes=[], inputs=input_names, outputs=output_names)


def extract_model(
    input_path: PathLike,
    output_path: PathLike,
    input_names: Sequence[str],
    output_names: Sequence[str],
    check_model: bool = True,
    infer_shapes: bool = True,
) -> None:
    """The same from file to file. Past 2 GiB, the weights go to a file of their own. Shapes are always inferred."""
    if not os.path.exists(input_path):
        raise InputError(f"Invalid input model path: {input_path!s}")
    if not output_path:
        raise InputError("Output model path shall not be empty!")
    if os.path.exists(output_path) and os.path.samefile(input_path, output_path):
        raise InputError(f"Output model path shall not refer to the input model: {output_path!s}")
    for side, names in ("Input", input_names), ("Output", output_names):
        if not names:
            raise InputError(f"{side} tensor names shall not be empty!")
        if len(set(names)) != len(names):
            raise InputError(f"Duplicate names found in the {side.lower()} tensor names.")
    if check_model:
        checker.check_model(input_path)
    part = Extractor(input_path).extract_model(input_names, output_names)
    save_model(part, output_path, save_as_external_data=part.ByteSize() > checker.MAXIMUM_PROTOBUF)
    if check_model:
        checker.check_model(output_path)
