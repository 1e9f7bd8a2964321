"""What callers say of a model's inputs, in the form that the library takes."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

Dims = Mapping[str, int] | None
Shapes = Mapping[str, Iterable[int]] | None
Values = Mapping[str, Any] | None
InputOptions = tuple[dict[str, int], dict[str, list[int]], dict[str, Any]]


def input_options(dims: Dims = None, shapes: Shapes = None, values: Values = None) -> InputOptions:
    return (
        {name: operator.index(size) for name, size in (dims or {}).items()},
        {name: [operator.index(size) for size in shape] for name, shape in (shapes or {}).items()},
        dict(values or {}),
    )
