"""What measuring costs in the built-in runtime: the region collector on ResNet-50, and timing one node."""

import statistics
import time

import numpy as np

import onnxscope
from harness import cached, print_setting, print_table
from onnxscope import runtime
from onnxscope.onnx import parser, save
from runtime_models import CLASSIFIERS

PAIRS = 30
NODES = 1000


def collector_cost(threads: int) -> list[object]:
    """The two sessions take turns in one process, because the difference is smaller than the machine's drift."""
    path, feeds = CLASSIFIERS["resnet50"]()
    collector = runtime.ParallelRegionCollector(hardware_counters=True)
    parameters = runtime.RuntimeParameters(threads)
    sessions = [runtime.RuntimeSession(path, runtime.RuntimeSessionOptions(parameters, c)) for c in (None, collector)]
    times: list[list[float]] = [[], []]
    for pair in range(PAIRS):
        collector.clear()
        for side in (0, 1) if pair % 2 else (1, 0):
            start = time.perf_counter()
            sessions[side].run(feeds)
            times[side].append(time.perf_counter() - start)
    ratio = statistics.median(measured / plain for plain, measured in zip(*times, strict=True))
    report = collector.report()
    return [f"collector on ResNet-50, threads: {threads}", f"{ratio - 1:+.1%} for {len(report.events)} regions"]


def node_cost(engine: str) -> list[object]:
    """A profiled run of a chain of tiny nodes, less one that is not profiled."""
    body = " ".join(f"x{i + 1} = Sin(x{i})" for i in range(NODES))
    text = f'<ir_version: 9, opset_import: ["" : 18]> chain (float[1] x0) => (float[1] x{NODES}) {{ {body} }}'
    path = cached("chain_of_sines.onnx", lambda path: save(parser.parse_model(text), path))
    report = onnxscope.profile(path, engine=engine, threads=1, runs=50, values={"x0": np.ones(1, "f")}).to_dict()
    added = report["latency"]["profiled_median_us"] - report["latency"]["median_us"]
    return [f"timing a node, {engine}", f"{added / NODES:.2f} µs"]


def main() -> None:
    print_setting("onnxruntime")
    print_table(["Measuring", "Adds"], [*map(collector_cost, (1, 2)), *map(node_cost, ("builtin", "onnxruntime"))])


if __name__ == "__main__":
    main()
