"""Tensors whose data is in a file beside the model. For most uses, the arguments of `load` and `save` are enough."""

from __future__ import annotations

import os
import uuid

from onnxscope._core import onnx as _native
from onnxscope._core.messages import ModelProto, TensorProto
from onnxscope._errors import InputError
from onnxscope.onnx._files import PathLike

__all__ = [
    "ExternalDataInfo",
    "convert_model_from_external_data",
    "convert_model_to_external_data",
    "load_external_data_for_model",
    "load_external_data_for_tensor",
    "remove_external_data_field",
    "set_external_data",
    "uses_external_data",
    "write_external_data_tensors",
]


class ExternalDataInfo:
    """A tensor's external_data entries."""

    def __init__(self, tensor: TensorProto) -> None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        self.location = entries.get("location", "")
        self.offset = int(entries["offset"]) if "offset" in entries else None
        self.length = int(entries["length"]) if "length" in entries else None
        self.checksum = entries.get("checksum")
        self.basepath = entries.get("basepath", "")


def uses_external_data(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def load_external_data_for_tensor(tensor: TensorProto, base_dir: PathLike) -> None:
    _native.load_external_data([tensor], base_dir)


def load_external_data_for_model(model: ModelProto, base_dir: PathLike) -> None:
    _native.load_external_data(list(filter(uses_external_data, _native.stored_tensors(model, True))), base_dir)


def set_external_data(
    tensor: TensorProto,
    location: str,
    offset: int | None = None,
    length: int | None = None,
    checksum: str | None = None,
    basepath: str | None = None,
) -> None:
    """Marks the tensor, so that `save` puts its raw_data in `location`, at an offset of its own choosing."""
    if not tensor.HasField("raw_data"):
        raise InputError(f"tensor {tensor.name!r} has no raw_data to put in a file")
    entries = {"location": location, "offset": offset, "length": length, "checksum": checksum, "basepath": basepath}
    del tensor.external_data[:]
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        if value is not None:
            tensor.external_data.add(key=key, value=str(value))


def remove_external_data_field(tensor: TensorProto, field_key: str) -> None:
    for entry in [entry for entry in tensor.external_data if entry.key == field_key]:
        tensor.external_data.remove(entry)


def convert_model_to_external_data(
    model: ModelProto,
    all_tensors_to_one_file: bool = True,
    location: str | None = None,
    size_threshold: int = 1024,
    convert_attribute: bool = False,
) -> None:
    """Marks every large tensor, as `set_external_data` does. Nothing is written until the model is saved."""
    if location and os.path.isabs(location):
        raise InputError(f"the location {location!r} must be relative to the model's folder")
    location = location or f"{uuid.uuid4()}.data"
    for index, tensor in enumerate(_native.stored_tensors(model, convert_attribute)):
        if tensor.HasField("raw_data") and _native.raw_data_size(tensor) >= size_threshold:
            own_name = tensor.name if _native.has_plain_file_name(tensor) else f"{location}.{index}"
            set_external_data(tensor, location if all_tensors_to_one_file else own_name)


def convert_model_from_external_data(model: ModelProto) -> None:
    """Takes the marks off again, so that `save` writes one file."""
    for tensor in filter(uses_external_data, _native.stored_tensors(model, True)):
        if not tensor.HasField("raw_data"):
            raise InputError(f"tensor {tensor.name!r} was not loaded: call load_external_data_for_model first")
        del tensor.external_data[:]
        tensor.data_location = TensorProto.DEFAULT


def write_external_data_tensors(model: ModelProto, filepath: PathLike) -> ModelProto:
    """Writes the marked tensors into the folder `filepath`, replacing their files, and drops their raw_data."""
    _native.write_marked_tensors(model, filepath)
    return model
