"""The part of `helper` that deals with tensors and their element types."""

from __future__ import annotations

import math
from collections.abc import KeysView, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from onnxscope._core import onnx as _native
from onnxscope._core.messages import SparseTensorProto, TensorProto
from onnxscope._errors import InputError
from onnxscope.onnx._casts import saturate_cast, to_float8e8m0
from onnxscope.onnx._files import as_bytes

T = TensorProto

# By element type: the type of the entries in the field that holds it. Everything else is in int32_data.
_STORAGE = dict.fromkeys(T.DataType.values()[1:], T.INT32) | {
    T.FLOAT: T.FLOAT,
    T.COMPLEX64: T.FLOAT,
    T.DOUBLE: T.DOUBLE,
    T.COMPLEX128: T.DOUBLE,
    T.INT64: T.INT64,
    T.UINT32: T.UINT64,
    T.UINT64: T.UINT64,
    T.STRING: T.STRING,
}
_SATURATED = (T.FLOAT8E4M3FN, T.FLOAT8E4M3FNUZ, T.FLOAT8E5M2, T.FLOAT8E5M2FNUZ)
_SEVERAL_TO_AN_ENTRY = (T.INT4, T.UINT4, T.FLOAT4E2M1, T.INT2, T.UINT2)


def get_all_tensor_dtypes() -> KeysView[int]:
    return _STORAGE.keys()


def tensor_dtype_to_storage_tensor_dtype(tensor_dtype: int) -> int:
    return _STORAGE[tensor_dtype]


def tensor_dtype_to_np_dtype(tensor_dtype: int) -> np.dtype[Any]:
    if tensor_dtype not in _STORAGE:
        raise KeyError(tensor_dtype)
    return _native.dtype_of(tensor_dtype)


def np_dtype_to_tensor_dtype(np_dtype: DTypeLike) -> int:
    return _native.data_type_of(np_dtype)


def tensor_dtype_to_string(tensor_dtype: int) -> str:
    return f"TensorProto.{T.DataType.Name(tensor_dtype)}"


def tensor_dtype_to_field(tensor_dtype: int) -> str:
    return f"{T.DataType.Name(_STORAGE[tensor_dtype]).lower()}_data"


def _raw_payload(data_type: int, values: object) -> bytes:
    if isinstance(values, bytes):
        return values
    if not isinstance(values, np.ndarray):
        raise TypeError(f"raw data is bytes or an array, not {type(values).__name__}")
    packed = _native.byte_size(data_type, 8) < 8
    return _native.from_array(values.view(_native.dtype_of(data_type)) if packed else values).raw_data


def _converted(data_type: int, values: Any) -> NDArray[Any]:
    dtype = _native.dtype_of(data_type)
    if data_type in _SATURATED:
        values = saturate_cast(values, dtype)
    elif data_type == T.FLOAT8E8M0:
        values = to_float8e8m0(np.asarray(values, np.float64))
    return np.asarray(values, dtype).ravel()


def _entries(data_type: int, array: NDArray[Any]) -> Any:
    if data_type == T.STRING:
        return map(as_bytes, array)
    if data_type in _SEVERAL_TO_AN_ENTRY:
        return _native.from_array(array).raw_data
    if _STORAGE[data_type] in (T.FLOAT, T.DOUBLE):
        return array.view(_native.dtype_of(_STORAGE[data_type])).tolist()
    is_integer = np.issubdtype(array.dtype, np.integer)
    return (array if is_integer else array.view(f"u{array.itemsize}")).tolist()


def make_tensor(name: str, data_type: int, dims: Sequence[int], vals: Any, raw: bool = False) -> TensorProto:
    """With `raw`, `vals` are bytes or an array and go into raw_data. Otherwise they are converted to `data_type`."""
    tensor = TensorProto(name=name, data_type=data_type, dims=dims)
    elements = math.prod(tensor.dims)
    if raw:
        if data_type == T.STRING:
            raise TypeError("strings cannot be stored in raw_data")
        tensor.raw_data = payload = _raw_payload(data_type, vals)
        found, needed, unit = len(payload), _native.byte_size(data_type, elements), "bytes"
    else:
        array = _converted(data_type, vals)
        getattr(tensor, tensor_dtype_to_field(data_type)).extend(_entries(data_type, array))
        found, needed, unit = array.size, elements, "values"
    if found != needed:
        raise InputError(f"tensor {name!r} of shape {tensor.dims} needs {needed} {unit}, not {found}")
    return tensor


def make_sparse_tensor(values: TensorProto, indices: TensorProto, dims: Sequence[int]) -> SparseTensorProto:
    return SparseTensorProto(values=values, indices=indices, dims=dims)
