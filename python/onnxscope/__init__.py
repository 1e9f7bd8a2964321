"""What is in an ONNX model, what it should cost, where the time goes, and why."""

from onnxscope._core import __version__
from onnxscope._errors import EngineError, Error, InputError, UnsupportedError

__all__ = ["EngineError", "Error", "InputError", "UnsupportedError", "__version__"]
