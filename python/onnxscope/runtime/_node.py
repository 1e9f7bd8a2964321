from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxscope._errors import InputError
from onnxscope.onnx import ModelProto, NodeProto, ValueInfoProto, helper
from onnxscope.runtime._opset import Opset


def _declare(name: str, value: Any) -> ValueInfoProto:
    is_sequence = isinstance(value, list)
    if value is None or (is_sequence and not value):
        raise InputError(f"'{name}' is empty, so its type cannot be told")
    element = helper.np_dtype_to_tensor_dtype(np.asarray(value[0] if is_sequence else value).dtype)
    make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
    return make(name, element, None)


def model_of_node(node: Any, inputs: Mapping[str, Any], opset: Opset) -> ModelProto:
    """A model of one node, ours or the onnx package's, that takes values like `inputs`."""
    graph = helper.make_graph(
        [NodeProto.FromString(node.SerializeToString())],
        node.op_type,
        [_declare(name, value) for name, value in inputs.items()],
        [ValueInfoProto(name=name) for name in node.output if name],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*opset)])
