"""What callers say of a model's inputs, in the form that the library takes."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

from onnxscope._errors import InputError

Dims = Mapping[str, int] | None
Shapes = Mapping[str, Iterable[int]] | None
Values = Mapping[str, Any] | None
Data = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any]] | None
Samples = str | os.PathLike[str] | list[dict[str, Any]] | None
InputOptions = tuple[dict[str, int], dict[str, list[int]], dict[str, Any]]


def input_options(dims: Dims = None, shapes: Shapes = None, values: Values = None) -> InputOptions:
    return (
        {name: operator.index(size) for name, size in (dims or {}).items()},
        {name: [operator.index(size) for size in shape] for name, shape in (shapes or {}).items()},
        dict(values or {}),
    )


def samples_of(data: Data) -> Samples:
    if data is None or isinstance(data, str | os.PathLike):
        return data
    return [dict(sample) for sample in ([data] if isinstance(data, Mapping) else data)]


def fraction_of(limit: float | str | None) -> float | None:
    if not isinstance(limit, str):
        return limit
    if not limit.endswith("%"):
        raise InputError(f"'{limit}' is not a percentage, such as 5%")
    return float(limit[:-1]) / 100
