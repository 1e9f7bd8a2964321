"""Runs ONNX models on the built-in runtime, in which every parallel region can be measured."""

from onnxscope.runtime import backend
from onnxscope.runtime._context import KernelContext, RuntimeContext, tensor_from_proto
from onnxscope.runtime._opset import Opset, default_opset
from onnxscope.runtime._regions import ParallelRegionCollector, ParallelRegionEvent, ParallelRegionReport, WorkerShare
from onnxscope.runtime._session import KernelInfo, RuntimeParameters, RuntimeSession, RuntimeSessionOptions, operators
from onnxscope.runtime._state import DecoderState

__all__ = [
    "DecoderState",
    "KernelContext",
    "KernelInfo",
    "Opset",
    "ParallelRegionCollector",
    "ParallelRegionEvent",
    "ParallelRegionReport",
    "RuntimeContext",
    "RuntimeParameters",
    "RuntimeSession",
    "RuntimeSessionOptions",
    "WorkerShare",
    "backend",
    "default_opset",
    "operators",
    "tensor_from_proto",
]
