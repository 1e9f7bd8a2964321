"""Shapes, MACs, parameters and memory, without running the model."""

from onnxscope.cost._analyze import analyze, inspect
from onnxscope.cost._custom import NODEPROFILER_REGISTRY
from onnxscope.cost._onnx_tool import create_ndarray_f32, create_ndarray_int64, graph_profile, print_node_map

__all__ = [
    "NODEPROFILER_REGISTRY",
    "analyze",
    "create_ndarray_f32",
    "create_ndarray_int64",
    "graph_profile",
    "inspect",
    "print_node_map",
]
