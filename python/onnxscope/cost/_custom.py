"""Operators that Python describes. The library calls the functions at the end."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from onnxscope._core.messages import NodeProto
from onnxscope.cost._tool_nodes import NodeAsProfiler
from onnxscope.cost._tool_nodes import stand_in as stand_in

T = TypeVar("T", bound=type)


class Registry(dict[str, type]):
    """Classes that describe operators, in any domain, by their own names. They override the built-in rules."""

    @overload
    def register(self) -> Callable[[T], T]: ...
    @overload
    def register(self, obj: T) -> T: ...
    def register(self, obj: Any = None) -> Any:
        """Adds a class, or without one returns the decorator that does."""
        if obj is None:
            return self.register
        self[obj.__name__] = obj
        return obj


# A class is named after its operator. It has `__init__(nodeproto)`, `infer_shape(intensors)`, which returns an array
# for each output, and `profile(intensors, outtensors)`, which returns `(macs, params)`.
NODEPROFILER_REGISTRY = Registry()

# A class derives from `Node`, and is named after its operator with "Node" at the end.
NODE_REGISTRY = Registry()


def registered_operators() -> dict[str, bool]:
    """For each, whether its class states the node's parameters itself."""
    of_nodes = [name.removesuffix("Node") for name in NODE_REGISTRY if name.endswith("Node")]
    return dict.fromkeys(of_nodes, False) | dict.fromkeys(NODEPROFILER_REGISTRY, True)


def instance_for(node: NodeProto) -> Any:
    if node.op_type in NODEPROFILER_REGISTRY:
        return NODEPROFILER_REGISTRY[node.op_type](node)
    return NodeAsProfiler(NODE_REGISTRY[node.op_type + "Node"](node))


def output_types(instance: Any, inputs: list[Any]) -> list[tuple[np.dtype[Any], tuple[int, ...]]]:
    return [(array.dtype, array.shape) for array in map(np.asarray, instance.infer_shape(inputs))]


def counts(instance: Any, inputs: list[Any]) -> tuple[int, int]:
    # Some classes keep what infer_shape found for profile to use, so the one instance gets both calls.
    macs, params = instance.profile(inputs, instance.infer_shape(inputs))
    return int(macs), int(params)
