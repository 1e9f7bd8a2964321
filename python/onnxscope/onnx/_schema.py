"""One version of one operator, as the onnx package presents it. Every description is empty."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from typing import Any

from onnxscope._core.messages import AttributeProto

_UNBOUNDED = 2**31 - 1


class OpSchema:
    """Get one from `defs.get_schema`."""

    class FormalParameterOption(enum.IntEnum):
        Single = 0
        Optional = 1
        Variadic = 2

    class DifferentiationCategory(enum.IntEnum):
        Unknown = 0
        Differentiable = 1
        NonDifferentiable = 2

    class SupportType(enum.IntEnum):
        COMMON = 0
        EXPERIMENTAL = 1

    class NodeDeterminism(enum.Enum):
        Unknown = 0
        NonDeterministic = 1
        Deterministic = 2

    AttrType: Any = enum.IntEnum("AttrType", AttributeProto.AttributeType.items()[1:])  # type: ignore[misc]

    @dataclass(frozen=True)
    class FormalParameter:
        name: str
        type_str: str
        types: set[str]
        option: OpSchema.FormalParameterOption
        is_homogeneous: bool
        min_arity: int
        differentiation_category: OpSchema.DifferentiationCategory
        description: str = ""

    @dataclass(frozen=True)
    class TypeConstraintParam:
        type_param_str: str
        allowed_type_strs: list[str]
        description: str = ""

    @dataclass(frozen=True)
    class Attribute:
        name: str
        type: Any
        required: bool
        default_value: AttributeProto
        description: str = ""

    doc = ""
    # The bodies that define some operators in terms of others are not offered.
    has_function = has_context_dependent_function = False

    name: str
    domain: str
    since_version: int
    inputs: list[OpSchema.FormalParameter]
    outputs: list[OpSchema.FormalParameter]
    min_input: int
    max_input: int
    min_output: int
    max_output: int
    type_constraints: list[OpSchema.TypeConstraintParam]
    attributes: dict[str, OpSchema.Attribute]
    deprecated: bool
    support_level: OpSchema.SupportType
    node_determinism: OpSchema.NodeDeterminism
    has_type_and_shape_inference_function: bool

    @property
    def non_deterministic(self) -> bool:
        return self.node_determinism != OpSchema.NodeDeterminism.Deterministic

    @staticmethod
    def is_infinite(count: int) -> bool:
        return count == _UNBOUNDED

    def __repr__(self) -> str:
        return f"OpSchema(name={self.name!r}, domain={self.domain!r}, since_version={self.since_version})"


def _spelled_out(types: list[str]) -> set[str]:
    """The onnx package has "map(int64, float)" in a constraint, and "map(int64,tensor(float))" in a parameter."""
    return {re.sub(r", (\w+)", r",tensor(\1)", name) for name in types}


def _parameters(rows: list[tuple[Any, ...]]) -> list[OpSchema.FormalParameter]:
    option, category = OpSchema.FormalParameterOption, OpSchema.DifferentiationCategory
    return [
        OpSchema.FormalParameter(
            name, type_str, _spelled_out(types), option(presence), homogeneous, least, category(derivative)
        )
        for name, type_str, types, presence, homogeneous, least, derivative in rows
    ]


def schema_from(key: tuple[str, str, int], facts: dict[str, Any]) -> OpSchema:
    schema = OpSchema()
    schema.domain, schema.name, schema.since_version = key
    schema.inputs, schema.outputs = _parameters(facts["inputs"]), _parameters(facts["outputs"])
    schema.min_input, schema.max_input, schema.min_output, schema.max_output = facts["counts"]
    schema.type_constraints = [OpSchema.TypeConstraintParam(*row) for row in facts["variables"]]
    schema.attributes = {
        name: OpSchema.Attribute(name, OpSchema.AttrType(kind), required, default)
        for name, kind, required, default in facts["attributes"]
    }
    schema.deprecated = facts["deprecated"]
    schema.support_level = OpSchema.SupportType(facts["experimental"])
    schema.node_determinism = OpSchema.NodeDeterminism(facts["deterministic"])
    schema.has_type_and_shape_inference_function = facts["has_rule"]
    return schema
