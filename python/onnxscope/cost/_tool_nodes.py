"""onnx-tool's nodes, and the tensors that a registered one is shown."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from onnxscope._core.messages import AttributeProto, NodeProto
from onnxscope._errors import InputError
from onnxscope.onnx._attributes import get_attribute_value
from onnxscope.onnx.numpy_helper import to_array


def stand_in(dtype: DTypeLike, shape: Sequence[int]) -> NDArray[Any]:
    """Zeros that take no memory."""
    return np.broadcast_to(np.zeros((), dtype), shape)


class Tensor:
    """An input or output of a registered node. `numpy` has its contents where they are known, and otherwise zeros."""

    name: str
    numpy: NDArray[Any]

    def __init__(self, name: str, array: NDArray[Any] | None = None) -> None:
        self.name = name
        self.numpy = stand_in(np.float32, ()) if array is None else array

    @property
    def shape(self) -> list[int]:
        return list(self.numpy.shape)

    @property
    def dtype(self) -> type:
        scalar: type = self.numpy.dtype.type
        return scalar

    def get_shape(self) -> list[int]:
        return self.shape

    def get_numpy(self) -> NDArray[Any]:
        return self.numpy

    def get_elementsize(self) -> int:
        return self.numpy.itemsize

    def get_memsize(self) -> int:
        return math.prod(self.shape) * self.get_elementsize()

    def update_shape(self, shape: Sequence[int]) -> None:
        self.numpy = stand_in(self.dtype, shape)

    def update_dtype(self, dtype: DTypeLike) -> None:
        self.numpy = stand_in(dtype, self.shape)

    def update_tensor(self, data: Any) -> None:
        self.numpy = np.asarray(data)


class Node:
    """An entry of a graph's `nodemap`, and the base of the classes in `NODE_REGISTRY`.

    Its ONNX attributes are in `attr`, and are its own attributes too. `Graph.profile` sets the figures, of which an
    unknown one is None.
    """

    name: str
    op_type: str
    input: list[str]
    output: list[str]
    attr: Mapping[str, Any]
    proto: NodeProto
    macs: list[int | None]  # forward and backward, which is 0
    flops: int | None
    params: int
    memory: int | None
    inshape: list[Any] | None
    outshape: list[Any] | None

    def __init__(self, n: NodeProto) -> None:
        self.attr = MappingProxyType({attribute.name: get_attribute_value(attribute) for attribute in n.attribute})
        for attribute in n.attribute:
            is_tensor = attribute.type == AttributeProto.TENSOR and n.op_type != "Constant"  # which may be large
            setattr(self, attribute.name, to_array(attribute.t) if is_tensor else self.attr[attribute.name])
        # These come last, since a plug-in's node may have an attribute called `name`.
        self.proto, self.name, self.op_type = n, n.name, n.op_type
        self.input, self.output = list(n.input), list(n.output)

    def add_default_value(self, attname: str, defaultvalue: Any) -> None:
        if not hasattr(self, attname):
            setattr(self, attname, defaultvalue)

    def shape_infer(self, intensors: list[Tensor], outtensors: list[Tensor]) -> None:
        """Gives each output its shape, and its type unless that is float32."""
        self.value_infer(intensors, outtensors)

    def value_infer(self, intensors: list[Tensor], outtensors: list[Tensor]) -> None:
        """Computes the outputs. It is called only by the default `shape_infer`."""
        raise InputError(f"{type(self).__name__} must define shape_infer or value_infer")

    def profile(self, intensors: list[Tensor], outtensors: list[Tensor]) -> Any:
        """Its MACs, or `[forward, backward]`."""
        return [0, 0]


class NodeAsProfiler:
    """Lets a `Node` answer as the classes of `NODEPROFILER_REGISTRY` do."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._outputs = [Tensor(name) for name in node.output]

    def infer_shape(self, intensors: list[Any]) -> list[NDArray[Any]]:
        self._inputs = [Tensor(name, array) for name, array in zip(self._node.input, intensors, strict=False)]
        self._node.shape_infer(self._inputs, self._outputs)
        return [tensor.numpy for tensor in self._outputs]

    def profile(self, intensors: list[Any], outtensors: list[Any]) -> tuple[int, int]:
        """Its weights are among its inputs, where the analysis counts them."""
        return np.ravel(self._node.profile(self._inputs, self._outputs))[0], 0
