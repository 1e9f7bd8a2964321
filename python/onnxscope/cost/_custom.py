"""Operators that Python describes. The library calls the functions at the end."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from onnxscope._core.messages import NodeProto

T = TypeVar("T", bound=type)


class Registry(dict[str, type]):
    """Classes by the name of the operator that they describe, in any domain. They override the built-in rules.

    A class has `__init__(nodeproto)`, `infer_shape(intensors)`, which returns an array for each output, and
    `profile(intensors, outtensors)`, which returns `(macs, params)`.
    """

    def register(self) -> Callable[[T], T]:
        def add(described: T) -> T:
            self[described.__name__] = described
            return described

        return add


NODEPROFILER_REGISTRY = Registry()


def registered_names() -> list[str]:
    return list(NODEPROFILER_REGISTRY)


def instance_for(node: NodeProto) -> Any:
    return NODEPROFILER_REGISTRY[node.op_type](node)


def stand_in(dtype: np.dtype[Any], shape: Sequence[int]) -> NDArray[Any]:
    return np.broadcast_to(np.zeros((), dtype), shape)


def output_types(instance: Any, inputs: list[Any]) -> list[tuple[np.dtype[Any], tuple[int, ...]]]:
    return [(array.dtype, array.shape) for array in map(np.asarray, instance.infer_shape(inputs))]


def counts(instance: Any, inputs: list[Any]) -> tuple[int, int]:
    # Some classes keep what infer_shape found for profile to use, so the one instance gets both calls.
    macs, params = instance.profile(inputs, instance.infer_shape(inputs))
    return int(macs), int(params)
