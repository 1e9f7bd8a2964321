"""Stands in for the onnx package, without protobuf: `from onnxscope import onnx`."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from onnxscope._core.messages import (
    IR_VERSION,
    AttributeProto,
    DeviceConfigurationProto,
    FunctionProto,
    GraphProto,
    IntIntListEntryProto,
    MapProto,
    Message,
    ModelProto,
    NodeDeviceConfigurationProto,
    NodeProto,
    OperatorProto,
    OperatorSetIdProto,
    OperatorSetProto,
    OptionalProto,
    RepeatedField,
    SequenceProto,
    ShardedDimProto,
    ShardingSpecProto,
    SimpleShardedDimProto,
    SparseTensorProto,
    StringStringEntryProto,
    TensorAnnotation,
    TensorProto,
    TensorShapeProto,
    TrainingInfoProto,
    TypeProto,
    ValueInfoProto,
)
from onnxscope.onnx import checker, defs, external_data_helper, inliner, parser, printer, shape_inference, utils
from onnxscope.onnx._alias import stand_in
from onnxscope.onnx._files import (
    load_model,
    load_model_from_string,
    load_tensor,
    load_tensor_from_string,
    save_model,
    save_tensor,
)
from onnxscope.onnx._interchange import from_onnx, to_onnx
from onnxscope.onnx._messages import OperatorStatus, ParseOptions, SerializeOptions, Version
from onnxscope.onnx.external_data_helper import (
    convert_model_to_external_data,
    load_external_data_for_model,
    write_external_data_tensors,
)

if TYPE_CHECKING:
    from onnxscope.onnx import (
        compose,
        helper,
        numpy_helper,
        onnx_ml_pb2,
        onnx_pb,
        reference,
        serialization,
        version_converter,
    )

__all__ = [
    "EXPERIMENTAL",
    "IR_VERSION",
    "ONNX_ML",
    "STABLE",
    "AttributeProto",
    "DeviceConfigurationProto",
    "FunctionProto",
    "GraphProto",
    "IntIntListEntryProto",
    "MapProto",
    "Message",
    "ModelProto",
    "NodeDeviceConfigurationProto",
    "NodeProto",
    "OperatorProto",
    "OperatorSetIdProto",
    "OperatorSetProto",
    "OperatorStatus",
    "OptionalProto",
    "ParseOptions",
    "RepeatedField",
    "SequenceProto",
    "SerializeOptions",
    "ShardedDimProto",
    "ShardingSpecProto",
    "SimpleShardedDimProto",
    "SparseTensorProto",
    "StringStringEntryProto",
    "TensorAnnotation",
    "TensorProto",
    "TensorShapeProto",
    "TrainingInfoProto",
    "TypeProto",
    "ValueInfoProto",
    "Version",
    "checker",
    "compose",
    "convert_model_to_external_data",
    "defs",
    "external_data_helper",
    "from_onnx",
    "helper",
    "inliner",
    "load",
    "load_external_data_for_model",
    "load_from_string",
    "load_model",
    "load_model_from_string",
    "load_tensor",
    "load_tensor_from_string",
    "numpy_helper",
    "onnx_ml_pb2",
    "onnx_pb",
    "parser",
    "printer",
    "reference",
    "save",
    "save_model",
    "save_tensor",
    "serialization",
    "shape_inference",
    "stand_in",
    "to_onnx",
    "utils",
    "version_converter",
    "write_external_data_tensors",
]

__version__ = "1.24.0"  # of the onnx package whose schema this follows

ONNX_ML = True
EXPERIMENTAL, STABLE = OperatorStatus.values()

load = load_model
load_from_string = load_model_from_string
save = save_model


def __getattr__(name: str) -> ModuleType | int:
    """Leaves NumPy, which takes longer to import than most models take to load, until it is needed.

    The modules that few programs use wait with it.
    """
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    if name.startswith("IR_VERSION_"):
        return int(getattr(Version, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
