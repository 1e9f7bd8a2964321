"""Replaces calls of a model's local functions by their bodies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnxscope._core.messages import ModelProto
from onnxscope._errors import UnsupportedError
from onnxscope._rewrite import rewrite

__all__ = ["inline_local_functions", "inline_selected_functions"]


def inline_local_functions(model: Any, convert_version: bool = False) -> ModelProto:
    """A copy of `model` without calls. As in the onnx package, a function that imports another opset stays."""
    mismatched = _of_other_opsets(model)
    if convert_version and mismatched:
        raise UnsupportedError(f"the function '{mismatched[0][1]}' imports another opset, and opsets are not converted")
    return inline_selected_functions(model, [], exclude=True)


def inline_selected_functions(
    model: Any, function_ids: Iterable[tuple[str, str]], exclude: bool = False, inline_schema_functions: bool = False
) -> ModelProto:
    """The same for the functions of these domains and names, or with `exclude` for all others."""
    if inline_schema_functions:
        raise UnsupportedError("only a model's own functions can be inlined, and not those that define operators")
    named = {(domain, name) for domain, name in function_ids}
    chosen = {key for key in ((f.domain, f.name) for f in model.functions) if (key in named) != exclude}
    return rewrite(model, passes=[], inline=chosen.difference(_of_other_opsets(model)))


def _of_other_opsets(model: Any) -> list[tuple[str, str]]:
    versions = {opset.domain or "ai.onnx": opset.version for opset in model.opset_import}
    return [
        (function.domain, function.name)
        for function in model.functions
        if any(versions.get(own.domain or "ai.onnx", own.version) != own.version for own in function.opset_import)
    ]
