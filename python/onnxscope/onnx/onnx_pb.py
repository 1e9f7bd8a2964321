"""The onnx package's other name for `onnx_ml_pb2`."""

from onnxscope.onnx.onnx_ml_pb2 import __all__, __getattr__  # noqa: F401
