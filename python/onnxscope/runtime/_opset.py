from typing import NamedTuple


class Opset(NamedTuple):
    domain: str
    version: int


def default_opset(version: int) -> Opset:
    """That version of the `ai.onnx` operators."""
    return Opset("", version)
