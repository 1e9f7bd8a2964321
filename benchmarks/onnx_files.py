"""Loading and saving, beside the onnx package and beside the machine's own limit."""

import argparse
import importlib
import mmap
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness import CACHE, cached, isolated, print_setting, print_table

LAYERS, WIDTH, CHAIN_NODES = 40, 2048, 200_000
CORES = len(os.sched_getaffinity(0))


def write_gemms(path: Path, **options: Any) -> None:
    from onnxscope import onnx

    rng = np.random.default_rng(0)
    weights = [onnx.numpy_helper.from_array(rng.random((WIDTH, WIDTH), np.float32), f"w{i}") for i in range(LAYERS)]
    nodes = [onnx.helper.make_node("Gemm", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(LAYERS)]
    ends = [[onnx.helper.make_tensor_value_info(f"x{i}", 1, [1, WIDTH])] for i in (0, LAYERS)]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "gemms", *ends, weights)), path, **options)


def write_chain(path: Path) -> None:
    from onnxscope import onnx

    nodes = [onnx.helper.make_node("Relu", [f"t_{i}"], [f"t_{i + 1}"], f"relu_node_{i}") for i in range(CHAIN_NODES)]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "chain", [], [])), path)


def single_file() -> Path:
    return cached("files-gemms.onnx", write_gemms)


def two_files() -> Path:
    return cached("files-external.onnx", lambda path: write_gemms(path, save_as_external_data=True))


def chain() -> Path:
    return cached("files-chain.onnx", write_chain)


class Contender:
    """Each operation gets ready, and returns the work to be timed."""

    def __init__(self, package: str, threads: int) -> None:
        self.onnx = onnx = importlib.import_module(package)
        ours = package != "onnx"
        self.options = {"num_threads": threads} if ours else {}
        self.mapped = {"no_copy": True} if ours else {}
        self.parsing = [onnx.ParseOptions(num_threads=threads)] if ours else []
        self.serializing = [onnx.SerializeOptions(num_threads=threads)] if ours else []

    def load(self, path: Path, **options: Any) -> Callable[[], Any]:
        return lambda: self.onnx.load(path, **self.options, **options)

    def parse(self) -> Callable[[], Any]:
        contents, model = single_file().read_bytes(), self.onnx.ModelProto()
        return lambda: model.ParseFromString(contents, *self.parsing)

    def serialize(self) -> Callable[[], Any]:
        model = self.load(single_file())()
        return lambda: model.SerializeToString(*self.serializing)

    def save(self, folder: Path, **options: Any) -> Callable[[], Any]:
        model = self.load(single_file())()
        return lambda: self.onnx.save(model, folder / "m.onnx", **self.options, **options)

    def read_op_types(self) -> Callable[[], Any]:
        model = self.load(chain())()
        return lambda: [node.op_type for node in model.graph.node]


class BareMachine:
    """The same bytes, moved with no parsing at all."""

    def __init__(self, threads: int) -> None:
        self.threads, self.size = threads, single_file().stat().st_size

    def in_parts(self, work: Callable[[slice], object]) -> None:
        step = 16 << 20
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(work, [slice(start, start + step) for start in range(0, self.size, step)]))

    def fill(self, work: Callable[[Any, slice], object]) -> Any:
        memory = mmap.mmap(-1, self.size, flags=mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_HUGEPAGE)
        array = np.frombuffer(memory, np.uint8)
        self.in_parts(lambda part: work(array[part], part))
        return array

    def read(self) -> Callable[[], Any]:
        def work() -> Any:
            with single_file().open("rb") as file:
                return self.fill(lambda into, part: os.preadv(file.fileno(), [into], part.start))

        return work

    def map(self) -> Callable[[], Any]:
        def work() -> Any:
            with single_file().open("rb") as file:
                memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            return memory, memory[:: self.size // LAYERS]  # a byte from where each tensor's header would be

        return work

    def copy(self) -> Callable[[], Any]:
        source = self.read()()
        return lambda: self.fill(lambda into, part: np.copyto(into, source[part]))

    def write(self, folder: Path) -> Callable[[], Any]:
        source = self.read()()

        def work() -> None:
            with (folder / "bytes").open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, self.size)
                self.in_parts(lambda part: os.pwrite(file.fileno(), source[part], part.start))

        return work


class Operation(NamedTuple):
    prepare: Callable[[Contender, Path], Callable[[], Any]]
    limit: Callable[[BareMachine, Path], Callable[[], Any]] | None = None


OPERATIONS = {
    "load": Operation(lambda c, _: c.load(single_file()), lambda m, _: m.read()),
    "load, no_copy": Operation(lambda c, _: c.load(single_file(), **c.mapped), lambda m, _: m.map()),
    "load, external data": Operation(lambda c, _: c.load(two_files()), lambda m, _: m.read()),
    "ParseFromString": Operation(lambda c, _: c.parse()),
    "SerializeToString": Operation(lambda c, _: c.serialize(), lambda m, _: m.copy()),
    "save": Operation(Contender.save, BareMachine.write),
    "save, external data": Operation(
        lambda c, folder: c.save(folder, save_as_external_data=True, location="m.data"), BareMachine.write
    ),
    "load 200,000 nodes": Operation(lambda c, _: c.load(chain())),
    "read each op_type": Operation(lambda c, _: c.read_op_types()),
}


def milliseconds(name: str, who: str, threads: int, repeats: int) -> float:
    """Each repeat starts afresh, since the onnx package's `save` takes the weights out of the model."""
    operation, times = OPERATIONS[name], []
    for _ in range(repeats):
        folder = Path(tempfile.mkdtemp(dir=CACHE))
        if who == "limit":
            work = operation.limit(BareMachine(threads), folder)
        else:
            work = operation.prepare(Contender(who, threads), folder)
        start = time.perf_counter()
        result = work()
        times.append(1000 * (time.perf_counter() - start))
        del result, work
        shutil.rmtree(folder)
    return statistics.median(times)


def measure(name: str, repeats: int) -> dict[str, float]:
    columns = {
        "onnx": ("onnx", 1),
        "onnxscope, 1 thread": ("onnxscope.onnx", 1),
        f"onnxscope, {CORES} threads": ("onnxscope.onnx", CORES),
    }
    if OPERATIONS[name].limit:
        columns[f"limit, {CORES} threads"] = ("limit", CORES)
    return {column: isolated(milliseconds, name, *setting, repeats) for column, setting in columns.items()}


def plot(results: dict[str, dict[str, float]], path: Path) -> None:
    import pandas as pd

    axes = pd.DataFrame(results).T.plot.barh(logx=True, figsize=(9, 7), width=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("milliseconds (less is better)")
    axes.figure.savefig(path, bbox_inches="tight")
    print(f"\nThe plot is in {path}")


def table_row(name: str, times: dict[str, float]) -> list[str]:
    theirs, _, ours, *limit = times.values()
    cells = [f"{ms:,.0f} ms" if ms >= 10 else f"{ms:.2g} ms" for ms in times.values()]
    ratio = theirs / ours
    return [name, *cells, *([] if limit else [""]), f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", default=OPERATIONS, help="by default, all")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--plot", type=Path, default=CACHE / "onnx-files.png")
    arguments = parser.parse_args()
    for make in (single_file, two_files, chain):
        isolated(make)
    print_setting("onnx", "protobuf")
    results = {name: measure(name, arguments.repeats) for name in arguments.operations}
    header = ["Operation", "onnx", "1 thread", f"{CORES} threads", "The limit", "Times faster"]
    print_table(header, [table_row(name, times) for name, times in results.items()])
    plot(results, arguments.plot)


if __name__ == "__main__":
    main()
