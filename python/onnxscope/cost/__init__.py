"""Shapes, MACs, parameters and memory, without running the model."""

from onnxscope.cost._analyze import analyze, inspect
from onnxscope.cost._custom import NODE_REGISTRY, NODEPROFILER_REGISTRY
from onnxscope.cost._onnx_tool import create_ndarray_f32, create_ndarray_int64, graph_profile, print_node_map
from onnxscope.cost._tool_model import Graph, Model, model_profile
from onnxscope.cost._tool_nodes import Node, Tensor

__all__ = [
    "NODEPROFILER_REGISTRY",
    "NODE_REGISTRY",
    "Graph",
    "Model",
    "Node",
    "Tensor",
    "analyze",
    "create_ndarray_f32",
    "create_ndarray_int64",
    "graph_profile",
    "inspect",
    "model_profile",
    "print_node_map",
]
