"""Runs the onnx package's own tests against `onnxscope.onnx`, and counts what passes in each file.

    python tools/onnx_suite.py [--failures FILE] [NAME ...]

NAME is a test file without `_test.py`, such as `checker`. The tests come from the source package of the onnx release
that we follow, which pip downloads once into the temporary folder.
"""

import argparse
import collections
import importlib.abc
import importlib.machinery
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import pytest

from onnxscope import onnx

# Files about what we hand over or do not imitate, and about the onnx project's own machinery.
OTHER_FILES = re.compile(r"version_converter|fuzz|backend|github|cmake|sphinx")
# Files about the package's modules. The rest are about its own operators in Python, and its schemas' function bodies.
OF_MODULES = re.compile(
    r"basic|checker|compose|data_prop|external_data|function|helper|inference|inliner|model_inference|node_shape"
    r"|numpy_helper|parser|printer|serialization|shape_inference|split_shape|symbolic_shape|training_tool|utils"
)
# Tests that attack the onnx package's own code. Ours has its fuzzers, and tests of its own guards.
ATTACKS = re.compile(r"fuzz|crash|segfault|segv|secur|attack|malicious|exploit|traversal|symlink|hardlink", re.I)


def source_of_tests() -> Path:
    folder = Path(tempfile.gettempdir()) / "onnxscope-onnx-suite"
    release = f"onnx-{onnx.__version__}"
    if not (folder / release).exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", "onnx", "--no-build-isolation", "-d", folder]
        subprocess.run([sys.executable, "-m", "pip", *download, f"onnx=={onnx.__version__}"], check=True)
        with tarfile.open(folder / f"{release}.tar.gz") as archive:
            tests = [member for member in archive if member.name.startswith(f"{release}/tests/python/")]
            archive.extractall(folder, tests, filter="data")
    return folder / release / "tests" / "python"


class AbsentName(type):
    """A name that we lack. It can be imported, derived from and added to, so that only the tests which use it fail."""

    def __getattr__(cls, name: str) -> type:
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return AbsentName(f"{cls.__name__}.{name}", (), {})

    def __add__(cls, other: object) -> type:
        return cls

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"onnxscope lacks {cls.__name__}")


def with_absent_names(module: ModuleType) -> None:
    def absent(name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return AbsentName(f"{module.__name__}.{name}", (), {})

    vars(module).setdefault("__getattr__", absent)


class AbsentModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name.startswith("onnx.") else None

    def exec_module(self, module: ModuleType) -> None:
        with_absent_names(module)


def let_every_import_succeed() -> None:
    for module in [module for name, module in sys.modules.items() if name.startswith("onnx.")]:
        with_absent_names(module)
        vars(module)["__path__"] = []  # some of them are packages there
    sys.meta_path.append(AbsentModules())


class Tally:
    """The pytest plug-in that leaves the attacks out, and counts the rest."""

    def __init__(self) -> None:
        self.counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self.failures: list[str] = []

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if not ATTACKS.search(item.nodeid.partition("[")[0])]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.record_failure(report, report.longreprtext.splitlines()[-1])

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.record_failure(report, crash.message if crash else report.longreprtext)
        elif report.passed and report.when == "call":
            self.counts[Path(report.fspath).name].update(["tests", "passed"])

    def record_failure(self, report: Any, message: str) -> None:
        self.counts[Path(report.fspath).name].update(["tests", *["accepted"] * ("DID NOT RAISE" in message)])
        self.failures.append(f"{report.nodeid}\t{' '.join(message.split())[:400]}\n")

    def print_table(self) -> None:
        print("\n| File | Tests | Pass | Invalid input accepted |\n| --- | ---: | ---: | ---: |")
        totals: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for name, count in sorted(self.counts.items()):
            totals["all of the modules" if OF_MODULES.match(name) else "all of operators and schemas"].update(count)
        for name, count in [*sorted(self.counts.items()), *totals.items()]:
            print(f"| {name.removesuffix('_test.py')} | {count['tests']} | {count['passed']} | {count['accepted']} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--failures", type=Path, metavar="FILE", help="where to list each failure with its cause")
    arguments = parser.parse_args()

    folder = source_of_tests()
    offered = [path for path in sorted(folder.glob("*_test.py")) if not OTHER_FILES.search(path.name)]
    files = [folder / f"{name}_test.py" for name in arguments.names] or offered
    onnx.stand_in()
    let_every_import_succeed()
    tally = Tally()
    quiet = ["-qq", "--tb=line", "--no-summary", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    pytest.main([*quiet, f"--rootdir={folder}", *map(str, files)], plugins=[tally])
    tally.print_table()
    if arguments.failures:
        arguments.failures.write_text("".join(tally.failures))


if __name__ == "__main__":
    main()
