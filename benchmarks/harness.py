"""What the benchmarks share: measuring in a process of its own, and printing a table."""

import importlib.metadata
import multiprocessing
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")

COMMAND = shutil.which("onnxscope", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
CACHE = Path(os.environ.get("ONNXSCOPE_BENCHMARK_CACHE", Path(tempfile.gettempdir()) / "onnxscope-benchmarks"))


class Usage(NamedTuple):
    seconds: float
    peak_mb: float


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """An input file that `make` writes once, and that later runs reuse."""
    path = CACHE / name
    finished = CACHE / f"{name}.finished"
    if not finished.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(path)
        finished.touch()
    return path


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a top-level function in a new interpreter, so that no contender inherits another's heap or threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Freeing the result is left out of the time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


def peak_mb() -> float:
    """The most memory that this process has had resident."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def whole_process(*command: object, repeats: int = 5) -> Usage:
    """A command's median wall time and its peak resident memory, by GNU time: a forked child starts with ours."""
    with tempfile.NamedTemporaryFile("r") as output:
        timed = ["time", "-f", "%M", "-o", output.name, *map(str, command)]
        seconds = median_seconds(lambda: subprocess.run(timed, check=True, stdout=subprocess.DEVNULL), repeats)
        return Usage(seconds, int(output.read()) * 1024 / 1e6)


def print_setting(*packages: str) -> None:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    versions = "".join(f", {package} {importlib.metadata.version(package)}" for package in packages)
    print(f"{names[0]}, {len(os.sched_getaffinity(0))} cores{versions}\n")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """In Markdown, as docs/benchmarks.md holds it."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
