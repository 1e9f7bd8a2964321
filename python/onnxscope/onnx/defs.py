"""The standard's domains, and the schema of every version of each operator."""

from __future__ import annotations

import functools

from onnxscope._core import checker as _native
from onnxscope._errors import InputError
from onnxscope.onnx._schema import OpSchema, schema_from

__all__ = [
    "AI_ONNX_PREVIEW_DOMAIN",
    "AI_ONNX_PREVIEW_TRAINING_DOMAIN",
    "ONNX_DOMAIN",
    "ONNX_ML_DOMAIN",
    "OpSchema",
    "SchemaError",
    "get_all_schemas",
    "get_all_schemas_with_history",
    "get_schema",
    "has",
    "onnx_ml_opset_version",
    "onnx_opset_version",
]

ONNX_DOMAIN = ""
ONNX_ML_DOMAIN = "ai.onnx.ml"
AI_ONNX_PREVIEW_DOMAIN = "ai.onnx.preview"
AI_ONNX_PREVIEW_TRAINING_DOMAIN = "ai.onnx.preview.training"


class SchemaError(InputError):
    """There is no such operator in that domain and opset."""


def onnx_opset_version() -> int:
    return _native.newest_opset(ONNX_DOMAIN)


def onnx_ml_opset_version() -> int:
    return _native.newest_opset(ONNX_ML_DOMAIN)


@functools.cache
def _positions() -> dict[tuple[str, str], dict[int, int]]:
    """In the native table, by domain and name, and then by rising version."""
    positions: dict[tuple[str, str], dict[int, int]] = {}
    for position, (domain, name, version) in enumerate(_native.schema_keys()):
        positions.setdefault((domain, name), {})[version] = position
    return positions


def _schema(domain: str, name: str, version: int) -> OpSchema:
    return schema_from((domain, name, version), _native.schema_facts(_positions()[domain, name][version]))


def _find(op_type: str, opset: int | str | None, domain: str) -> tuple[str, str, int] | None:
    if isinstance(opset, str):
        return _find(op_type, None, opset)
    versions = [version for version in _positions().get((domain, op_type), ()) if opset is None or version <= opset]
    return (domain, op_type, versions[-1]) if versions else None


def has(op_type: str, max_inclusive_version: int | str | None = None, domain: str = "") -> bool:
    """Takes the arguments of `get_schema`."""
    return _find(op_type, max_inclusive_version, domain) is not None


def get_schema(op_type: str, max_inclusive_version: int | str | None = None, domain: str = "") -> OpSchema:
    """The version that is in force in that opset, by default the newest. The domain may also come second."""
    key = _find(op_type, max_inclusive_version, domain)
    if key is None:
        asked = ", ".join(repr(part) for part in (op_type, max_inclusive_version, domain) if part not in (None, ""))
        raise SchemaError(f"the standard has no schema for {asked}")
    return _schema(*key)


def get_all_schemas() -> list[OpSchema]:
    """The newest version of each operator."""
    return [_schema(domain, name, max(versions)) for (domain, name), versions in _positions().items()]


def get_all_schemas_with_history() -> list[OpSchema]:
    return [_schema(*key) for key in _native.schema_keys()]
