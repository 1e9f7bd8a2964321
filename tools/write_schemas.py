"""Writes the table of operators' schemas from the installed onnx package: python tools/write_schemas.py

It takes names, types, counts and defaults, and none of the documentation.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import checker, defs, helper
from onnx.defs import OpSchema

TABLE = Path(__file__).resolve().parents[1] / "src/onnxscope/checker/schemas.txt"
LEGEND = f"""\
# Written by tools/write_schemas.py from onnx {onnx.__version__}. Do not edit.
#
# types PATTERN; ...     a set of types. Sets are numbered from 0, and braces list alternatives
# domain NAME NEWEST     of the operators that follow, with its newest opset
# NAME OPSET TRAIT ... | INPUT ... | OUTPUT ... | VARIABLE=SET ... | ATTRIBUTE ...
#
# An input or output is NAME:TYPE or NAME:TYPE:MARKS, with ? optional, + one or more, * any number, ~ of mixed types,
# d differentiable, n not differentiable. An attribute is NAME:TYPE, then ! if it is required, or =DEFAULT.
"""
MOST_PROBED = 8


def patterns_of(types: Sequence[str]) -> str:
    parts = [re.split(r"(\w+)(?=\))", text) for text in types]
    runs = itertools.groupby(parts, lambda part: (part[0], part[2]))
    return "; ".join(f"{before}{{{','.join(part[1] for part in run)}}}{after}" for (before, after), run in runs)


def parameter_text(parameter: OpSchema.FormalParameter) -> str:
    marks = {"Single": "", "Optional": "?", "Variadic": "*+"[parameter.min_arity]}[parameter.option.name]
    marks += "" if parameter.is_homogeneous else "~"
    marks += {"Unknown": "", "Differentiable": "d", "NonDifferentiable": "n"}[parameter.differentiation_category.name]
    return ":".join(filter(None, [parameter.name, parameter.type_str, marks]))


def value_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(value_text, value))
    if isinstance(value, bytes):
        return value.decode()
    return str(np.float32(value) if isinstance(value, float) else value)


def attribute_text(attribute: OpSchema.Attribute) -> str:
    text = f"{attribute.name}:{attribute.type.name.lower()}"
    if attribute.default_value.type:
        return f"{text}={value_text(helper.get_attribute_value(attribute.default_value))}"
    return text + "!" * attribute.required


def objection(schema: OpSchema, outputs: int, **attributes: int) -> str:
    """Two facts are not in the Python interface, and show only in what the checker says of a node."""
    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {schema.domain: schema.since_version}
    inputs, names = ["x"] * schema.min_input, [f"y{index}" for index in range(outputs)]
    try:
        checker.check_node(helper.make_node(schema.name, inputs, names, domain=schema.domain, **attributes), context)
    except checker.ValidationError as error:
        return str(error)
    return ""


def traits_of(schema: OpSchema) -> Iterator[str]:
    if schema.deprecated:
        yield "deprecated"
    elif "Unrecognized attribute" not in objection(schema, max(schema.min_output, 1), no_such_attribute=1):
        yield "open"
    if schema.support_level == OpSchema.SupportType.EXPERIMENTAL:
        yield "experimental"
    yield from {"Deterministic": [], "NonDeterministic": ["random"], "Unknown": ["undetermined"]}[
        schema.node_determinism.name
    ]
    counts = range(schema.min_output, min(schema.max_output, MOST_PROBED) + 1)
    allowed = [count for count in counts if "allowed output sizes" not in objection(schema, count)]
    if len(allowed) < len(counts):
        yield f"outputs={value_text(allowed)}"


def table() -> str:
    sets: dict[str, int] = {}
    lines = []
    schemas = sorted(defs.get_all_schemas_with_history(), key=lambda each: (each.domain, each.name, each.since_version))
    for domain, members in itertools.groupby(schemas, lambda each: each.domain):
        lines.append(f"\ndomain {domain or 'ai.onnx'} {defs.C.schema_version_map()[domain][1]}")
        for schema in members:
            variables = [
                f"{each.type_param_str}={sets.setdefault(patterns_of(each.allowed_type_strs), len(sets))}"
                for each in schema.type_constraints
            ]
            sections = [
                [schema.name, str(schema.since_version), *traits_of(schema)],
                map(parameter_text, schema.inputs),
                map(parameter_text, schema.outputs),
                variables,
                [attribute_text(attribute) for _, attribute in sorted(schema.attributes.items())],
            ]
            lines.append(" | ".join(map(" ".join, sections)).rstrip())
    return "\n".join([LEGEND, *(f"types {patterns}" for patterns in sets), *lines, ""])


if __name__ == "__main__":
    TABLE.write_text(table())
