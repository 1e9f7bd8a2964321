from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from onnxscope._errors import InputError


class Opset(NamedTuple):
    domain: str
    version: int


def default_opset(version: int) -> Opset:
    """That version of the `ai.onnx` operators."""
    return Opset("", version)


def tensor_from_proto(tensor: Any) -> NDArray[Any]:
    """The contents of a `TensorProto`, ours or the onnx package's."""
    from onnxscope.onnx import numpy_helper

    return numpy_helper.to_array(tensor)


@dataclass(frozen=True)
class KernelContext:
    """The opset by which a node is read when no model says. A session goes by its model's own imports."""

    opset: Opset = field(default=default_opset(21))


class RuntimeContext:
    """Named values. A session, or a single node, takes its inputs from them and adds its outputs to them."""

    def __init__(self, kernel_context: KernelContext | None = None) -> None:
        self.kernel_context = kernel_context or KernelContext()
        self._values: dict[str, Any] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def names(self) -> list[str]:
        return list(self._values)

    def set(self, name: str, value: Any) -> None:
        self._values[name] = value

    def get(self, name: str) -> Any:
        if name not in self._values:
            raise InputError(f"the context has no value '{name}': it has {', '.join(self._values) or 'none'}")
        return self._values[name]

    def run_node(self, node: Any) -> None:
        """Computes one `NodeProto` under the kernel context's opset."""
        from onnxscope.runtime._node import model_of_node
        from onnxscope.runtime._session import RuntimeSession

        inputs = {name: self.get(name) for name in node.input if name}
        RuntimeSession(model_of_node(node, inputs, self.kernel_context.opset)).run(self)
