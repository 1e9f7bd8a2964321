"""The part of `numpy_helper` that narrows numbers as ONNX's Cast does."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from onnxscope._errors import InputError

_LARGEST_EXPONENT = 127


def saturate_cast(x: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """What lies outside the type's range becomes its least or its greatest number. Integers are rounded to even."""
    target, values = np.dtype(dtype), np.asarray(x)
    if "int" in target.name:
        whole = ml_dtypes.iinfo(target)  # type: ignore[no-untyped-call]
        return np.asarray(np.clip(np.round(values), whole.min, whole.max)).astype(target)
    real = ml_dtypes.finfo(target)  # type: ignore[no-untyped-call]
    return np.asarray(np.clip(values, float(real.min), float(real.max))).astype(target)


def to_float8e8m0(x: ArrayLike, saturate: bool = True, round_mode: str = "up") -> NDArray[Any]:
    """Magnitudes as powers of two, rounded "up", "down" or to the "nearest". Unsaturated, one too large is NaN."""
    thresholds = {"up": np.nextafter(0.5, 1), "nearest": 0.75, "down": 1.0}  # of a fraction in [0.5, 1)
    if round_mode not in thresholds:
        raise InputError(f"round_mode is 'up', 'down' or 'nearest', not {round_mode!r}")
    magnitude = np.maximum(np.abs(np.asarray(x, np.float64)), 2.0**-_LARGEST_EXPONENT)
    fraction, exponent = np.frexp(magnitude)
    exponent = exponent - (fraction < thresholds[round_mode])
    is_number = np.isfinite(magnitude) & (saturate | (exponent <= _LARGEST_EXPONENT))
    bits = np.where(is_number, np.minimum(exponent, _LARGEST_EXPONENT) + _LARGEST_EXPONENT, 0xFF)
    return np.asarray(bits.astype(np.uint8).view(ml_dtypes.float8_e8m0fnu))
