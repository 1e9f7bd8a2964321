from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from onnxscope.onnx import numpy_helper
from onnxscope.runtime._node import model_of_node
from onnxscope.runtime._opset import Opset, default_opset
from onnxscope.runtime._session import RuntimeSession
from onnxscope.runtime._values import NamedValues


def tensor_from_proto(tensor: Any) -> NDArray[Any]:
    """The contents of a `TensorProto`, ours or the onnx package's."""
    return numpy_helper.to_array(tensor)


@dataclass(frozen=True)
class KernelContext:
    """The opset by which a node is read when no model says. A session goes by its model's own imports."""

    opset: Opset = field(default=default_opset(21))


class RuntimeContext(NamedValues):
    """Named values. A session, or a single node, takes its inputs from them and adds its outputs to them."""

    def __init__(self, kernel_context: KernelContext | None = None) -> None:
        super().__init__()
        self.kernel_context = kernel_context or KernelContext()

    def run_node(self, node: Any) -> None:
        """Computes one `NodeProto` under the kernel context's opset."""
        inputs = {name: self.get(name) for name in node.input if name}
        RuntimeSession(model_of_node(node, inputs, self.kernel_context.opset)).run(self)
