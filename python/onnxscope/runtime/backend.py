"""The `onnx.backend` interface: `onnx.backend.test.BackendTest(onnxscope.runtime.backend)` runs ONNX's own tests."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxscope._errors import InputError, UnsupportedError
from onnxscope.runtime._context import KernelContext, RuntimeContext
from onnxscope.runtime._opset import default_opset
from onnxscope.runtime._session import RuntimeSession, RuntimeSessionOptions

__all__ = ["BackendRep", "Outputs", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class Outputs(tuple[Any, ...]):
    """Results by position, or by name."""

    _by_name: Mapping[str, Any]

    @classmethod
    def _of(cls, names: Sequence[str], values: Mapping[str, Any]) -> "Outputs":
        outputs = cls(values[name] for name in names)
        outputs._by_name = values
        return outputs

    def __getitem__(self, key: Any) -> Any:
        return self._by_name[key] if isinstance(key, str) else super().__getitem__(key)


def _named(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
    if len(values) > len(names):
        raise InputError(f"{len(values)} inputs were given for {len(names)}: {', '.join(names)}")
    return dict(zip(names, values, strict=False))


def _require_device(device: str) -> None:
    if not supports_device(device):
        raise UnsupportedError(f"the built-in runtime runs on the CPU, not on {device}")


class BackendRep:
    """A prepared model."""

    def __init__(self, session: RuntimeSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> Outputs:
        """`inputs` is a list in the model's order, a mapping by name, or one array."""
        return Outputs._of(self.session.output_names, self.session.run(_named(self.session.input_names, inputs)))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: Any, device: str = "CPU", options: RuntimeSessionOptions | None = None, **kwargs: Any) -> BackendRep:
    _require_device(device)
    return BackendRep(RuntimeSession(model, options))


def is_compatible(model: Any, device: str = "CPU", **kwargs: Any) -> bool:
    try:
        prepare(model, device, **kwargs)
    except UnsupportedError:
        return False
    return True


def run_model(model: Any, inputs: Any, device: str = "CPU", **kwargs: Any) -> Outputs:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: Any,
    inputs: Any,
    device: str = "CPU",
    outputs_info: Any = None,
    opset_version: int | None = None,
    **kwargs: Any,
) -> Outputs:
    _require_device(device)
    context = RuntimeContext(None if opset_version is None else KernelContext(default_opset(opset_version)))
    for name, value in _named([name for name in node.input if name], inputs).items():
        context.set(name, value)
    context.run_node(node)
    names = [name for name in node.output if name]
    return Outputs._of(names, {name: context.get(name) for name in names})
