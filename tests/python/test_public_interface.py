"""Pins what programs may rely on. A line of public_interface.txt may gain optional arguments, and may never go.

After adding to the interface, run this file as a script to write that list again.
"""

import ast
import dataclasses
import importlib
import inspect
import json
import re
from collections.abc import MutableSequence
from pathlib import Path

import polars
import pytest

import onnxscope
from support import ROOT, run

HERE = Path(__file__).parent
PINNED = HERE / "public_interface.txt"
SAVED = sorted((HERE / "reports_v1").glob("*.json"))
OF_EACH_MESSAGE = ["DESCRIPTOR", "FromString"]
COMMANDS = ["inspect", "cost", "profile", "trace", "diff", "convert", "machine", "compare", "rewrite", "tune", "llm"]
COMMANDS += ["check"]
ONNX_MODULES = ["checker", "defs", "external_data_helper", "helper", "numpy_helper", "parser", "printer"]
MODULES = ["", ".cost", ".trace", ".runtime", ".runtime.backend", ".onnx", ".onnx.shape_inference"]
MODULES += [f".onnx.{name}" for name in [*ONNX_MODULES, "inliner", "utils"]]
MODULES += [f".onnx.{name}" for name in ["compose", "reference", "serialization", "version_converter"]]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def members(name, item):
    if inspect.isfunction(item):
        yield name + signature(item)
        return
    yield name
    if inspect.isclass(item) and any("onnxscope._core" in base.__module__ for base in item.__mro__):
        return  # a message, which the onnx package pins
    if inspect.isclass(item):
        fields = [field.name for field in dataclasses.fields(item)] if dataclasses.is_dataclass(item) else []
        own = {member for base in item.__mro__ if "onnxscope.runtime" in base.__module__ for member in vars(base)}
        for member in sorted({*vars(item), *own, *getattr(item, "__annotations__", {}), *fields}):
            if member == "__init__" or not member.startswith("_"):
                yield from members(f"{name}.{member}", getattr(item, member, None))


def python_names():
    for suffix in MODULES:
        module = importlib.import_module("onnxscope" + suffix)
        own = [name for name, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__]
        for name in sorted(getattr(module, "__all__", [name for name in own if not name.startswith("_")])):
            yield from members(f"{module.__name__}.{name}", getattr(module, name))


def options():
    for command in COMMANDS:
        described = run(command, "--help").stdout.split("Examples:")[0]
        for names in re.findall(r"^ {2,10}((?:-\w, *)?--[\w-]+)", described, re.MULTILINE):
            yield from (f"onnxscope {command} {name.strip()}" for name in names.split(","))


def columns(path, dtype):
    if isinstance(dtype, polars.List) and isinstance(dtype.inner, polars.Struct):
        yield from columns(f"{path}[]", dtype.inner)
    elif isinstance(dtype, polars.Struct):
        for field in dtype.fields:
            yield from columns(f"{path}.{field.name}", field.dtype)
    else:
        yield path


def paths(path, value):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in paths(f"{path}.{key}", item)}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {found for item in value for found in paths(f"{path}[]", item)}
    return {path} if value != [] else set()


def report_fields():
    reports = [onnxscope.Report.load(path) for path in SAVED]
    fields = {field for report in reports for field in paths("report", report.to_dict())}
    for name in (name for name, kind in onnxscope.Report.__annotations__.items() if kind == "Table"):
        fields |= set(columns(f"report.{name}[]", polars.Struct(polars.DataFrame(getattr(reports[0], name)).schema)))
    return sorted(fields)


def interface():
    return [*python_names(), *options(), *report_fields()]


def test_the_interface_is_the_pinned_one():
    assert interface() == PINNED.read_text().splitlines()


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_report_of_version_1_opens_whole(path):
    def is_within(saved, loaded):
        if isinstance(saved, dict):
            return all(key in loaded and is_within(item, loaded[key]) for key, item in saved.items())
        if isinstance(saved, list):
            return len(saved) == len(loaded) and all(map(is_within, saved, loaded))
        return saved == loaded

    report = onnxscope.Report.load(path)
    assert is_within(json.loads(path.read_text("utf-8")), report.to_dict())
    assert str(report) and report.to_csv() and report.to_markdown()


def test_every_command_is_pinned_and_has_a_saved_report():
    listed = re.findall(r"^ {2}([a-z]+) {2,}\w", run("--help").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)
    assert {json.loads(path.read_text("utf-8"))["command"] for path in SAVED} == set(COMMANDS) - {"convert"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    assert f"onnxscope {command}" in run(command, "--help").stdout.split("Examples:")[1]


def test_one_version_everywhere():
    version = onnxscope.__version__
    assert run("--version").stdout == f"onnxscope {version}\n"
    assert f'version = "{version}"' in (ROOT / "pyproject.toml").read_text()
    assert f"VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()


def stub_faults(path, body, native):
    declared = {getattr(getattr(node, "target", None), "id", getattr(node, "name", "_")): node for node in body}
    inherited = dir(MutableSequence) if path.endswith("RepeatedField") else OF_EACH_MESSAGE
    own = {name for name in vars(native) if not name.startswith("_") and name not in inherited}
    yield from (f"{path}.{name} has no stub" for name in own - set(declared) if not name.isupper())
    for name, node in declared.items():
        if name.startswith("_") or name in OF_EACH_MESSAGE:
            continue
        item = getattr(native, name, None)
        if item is None:
            yield f"{path}.{name} does not exist"
        elif isinstance(node, ast.ClassDef):
            yield from stub_faults(f"{path}.{name}", node.body, item)
        elif isinstance(node, ast.FunctionDef) and len(getattr(item, "__nb_signature__", [])) == 1:
            written = re.sub(r"\\\d+", "...", item.__nb_signature__[0][0].rpartition(" -> ")[0])
            if len(re.findall(r"[(,] ?\*?(self\b|\w+:)", written)) != len(node.args.posonlyargs + node.args.args):
                yield f"{path}.{name} takes other arguments: {written}"


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "python/onnxscope/_core").glob("[a-z]*.pyi")))
def test_the_stubs_describe_the_native_module(name):
    stub = ast.parse((Path(onnxscope.__file__).parent / f"_core/{name}.pyi").read_text())
    assert list(stub_faults(name, stub.body, importlib.import_module(f"onnxscope._core.{name}"))) == []


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n")
