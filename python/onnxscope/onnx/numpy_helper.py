"""Between tensors and NumPy arrays."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onnxscope._core import onnx as _native
from onnxscope._core.messages import MapProto, OptionalProto, SequenceProto, TensorProto
from onnxscope._errors import InputError
from onnxscope.onnx._casts import saturate_cast, to_float8e8m0
from onnxscope.onnx._files import PathLike

__all__ = [
    "from_array",
    "from_dict",
    "from_list",
    "from_optional",
    "saturate_cast",
    "to_array",
    "to_dict",
    "to_float8e8m0",
    "to_list",
    "to_optional",
    "tobytes_little_endian",
]


def to_array(tensor: TensorProto, base_dir: PathLike | None = None) -> NDArray[Any]:
    """The tensor's values. From raw_data, with elements of a byte or more, this is a read-only view and not a copy.

    `base_dir` is the model's folder, for a tensor whose external data was not loaded.
    """
    if base_dir is not None and tensor.data_location == TensorProto.EXTERNAL and not tensor.HasField("raw_data"):
        tensor = copy.copy(tensor)
        _native.load_external_data([tensor], base_dir)
    return _native.to_array(tensor)


def from_array(array: ArrayLike, /, name: str | None = None) -> TensorProto:
    """A tensor with a copy of the array in raw_data, or in string_data."""
    tensor = _native.from_array(array)
    if name:
        tensor.name = name
    return tensor


def tobytes_little_endian(array: NDArray[Any]) -> bytes:
    """In the order of raw_data, but with a byte for each element that is narrower."""
    return (array.byteswap() if array.dtype.byteorder == ">" else array).tobytes()


# The start of the fields' names, in SequenceProto and OptionalProto alike.
_FIELD_STEMS = {1: "tensor", 2: "sparse_tensor", 3: "sequence", 4: "map", 5: "optional"}


def _field_stem(elem_type: int) -> str:
    if elem_type not in _FIELD_STEMS:
        raise TypeError(f"{elem_type} is not a type of element that a sequence or an optional can hold")
    return _FIELD_STEMS[elem_type]


def _to_value(message: Any, base_dir: PathLike | None) -> Any:
    converters: dict[type, Any] = {SequenceProto: to_list, MapProto: to_dict, OptionalProto: to_optional}
    return converters.get(type(message), to_array)(message, base_dir)


def _from_value(value: Any, elem_type: int) -> Any:
    converters: dict[int, Any] = {SequenceProto.SEQUENCE: from_list, SequenceProto.MAP: from_dict}
    return converters.get(elem_type, from_array)(value)


def _elem_type_of(value: object) -> int:
    if isinstance(value, dict):
        return SequenceProto.MAP
    return SequenceProto.SEQUENCE if isinstance(value, list) else SequenceProto.TENSOR


def to_list(sequence: SequenceProto, base_dir: PathLike | None = None) -> list[Any]:
    return [_to_value(value, base_dir) for value in getattr(sequence, f"{_field_stem(sequence.elem_type)}_values")]


def from_list(lst: Sequence[Any], name: str | None = None, dtype: int | None = None) -> SequenceProto:
    if any(not isinstance(value, type(lst[0])) for value in lst):
        raise TypeError("the elements of a sequence must all be of one type")
    elem_type = dtype if dtype is not None else _elem_type_of(lst[0] if lst else None)
    values = {f"{_field_stem(elem_type)}_values": [_from_value(value, elem_type) for value in lst]}
    return SequenceProto(name=name or None, elem_type=elem_type, **values)


def to_dict(map_proto: MapProto, base_dir: PathLike | None = None) -> dict[Any, Any]:
    keys = map_proto.string_keys if map_proto.key_type == TensorProto.STRING else map_proto.keys
    return dict(zip(keys, to_list(map_proto.values, base_dir), strict=True))


def from_dict(dict_: Mapping[Any, Any], name: str | None = None) -> MapProto:
    if not dict_:
        raise InputError("an empty dictionary has no key type, so it cannot become a MapProto")
    if len({np.result_type(value) for value in dict_.values() if isinstance(value, np.ndarray)}) > 1:
        raise TypeError("the values of a map must all be of one type")
    keys = np.asarray(list(dict_))
    result = MapProto(name=name or None, key_type=_native.data_type_of(keys.dtype), values=from_list([*dict_.values()]))
    if result.key_type == TensorProto.STRING:
        result.string_keys.extend(key.encode() if isinstance(key, str) else key for key in dict_)
        if len(set(result.string_keys)) < len(dict_):
            raise InputError("the keys of the map are not unique once they are bytes")
    else:
        result.keys.extend(dict_)
    return result


def to_optional(optional: OptionalProto, base_dir: PathLike | None = None) -> Any:
    if optional.elem_type == OptionalProto.UNDEFINED:
        return None
    field = f"{_field_stem(optional.elem_type)}_value"
    return _to_value(getattr(optional, field), base_dir) if optional.HasField(field) else None


def from_optional(opt: Any, name: str | None = None, dtype: int | None = None) -> OptionalProto:
    if opt is None:
        return OptionalProto(name=name or None, elem_type=dtype or OptionalProto.UNDEFINED)
    elem_type = dtype if dtype is not None else _elem_type_of(opt)
    value = {f"{_field_stem(elem_type)}_value": _from_value(opt, elem_type)}
    return OptionalProto(name=name or None, elem_type=elem_type, **value)
