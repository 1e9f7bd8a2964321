"""Whether any kernel passes its roof, or any run the bound of `cost --machine`, and how close the best come.

Arguments choose among the workloads by name, or add models by path. The reports stay in the benchmarks' cache.
"""

import importlib.util
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

import onnxscope
from harness import CACHE, cached, print_setting, print_table
from runtime_models import DATA, WORKLOADS, Workload, normal

ENGINES = ["builtin", *filter(importlib.util.find_spec, ["onnxruntime", "openvino"])]
SHORTEST_US = 20
RUNS = 9
REPORTS = CACHE / "roofs"


class Outcome(NamedTuple):
    model: str
    engine: str
    threads: int | None
    kernels: list[dict[str, Any]]  # over SHORTEST_US
    bound_share: float  # of the fastest run; 0 where there is no bound

    def judged(self, bound: str | None = None) -> list[dict[str, Any]]:
        return [k for k in self.kernels if k["roof_fraction"] is not None and bound in (None, k["bound"])]


def write_qdq_resnet50(path: Path) -> None:
    from onnxruntime import quantization

    source, feeds = WORKLOADS["resnet50"]()
    samples = iter([feeds, {name: normal(*array.shape, seed=1) for name, array in feeds.items()}])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(samples, None)

    with tempfile.TemporaryDirectory() as folder:
        newer, folded = Path(folder) / "newer.onnx", Path(folder) / "folded.onnx"
        onnx.save(onnx.version_converter.convert_version(onnx.load(source), 13), newer)
        quantization.quant_pre_process(newer, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded, path, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
        )


def published_case(name: str, inputs: dict[str, Any]) -> Workload:
    def array(spec: dict[str, Any]) -> np.ndarray:
        dtype = object if spec["dtype"] == "string" else spec["dtype"]
        return np.array(spec["values"], dtype) if "values" in spec else np.full(spec["shape"], spec["fill"], dtype)

    return DATA / "models" / name, {input_name: array(spec) for input_name, spec in inputs.items()}


def workloads() -> dict[str, Callable[[], Workload]]:
    cases = json.loads((DATA / "models" / "cases.json").read_text())
    return {
        name.removesuffix(".onnx").replace("/", "_"): partial(published_case, name, case["inputs"])
        for name, case in cases.items()
        if case["runs_in_onnxruntime"]
    } | {
        "minilm_int8": WORKLOADS["minilm_int8"],
        "resnet50_qdq": lambda: (cached("qdq_resnet50.onnx", write_qdq_resnet50), WORKLOADS["resnet50"]()[1]),
    }


def save_limits(path: Path) -> None:
    for _ in range(5):
        if not (limits := onnxscope.machine()).machine.disturbed:
            return limits.save(path)
    sys.exit("the machine is too busy to be measured")


def outcomes(name: str, workload: Workload, machine: Path) -> Iterator[Outcome]:
    path, feeds = workload
    data = feeds or None
    bound_us = onnxscope.cost.analyze(path, machine=machine, data=data).to_dict()["totals"].get("latency_bound_us", 0)
    for engine in ENGINES:
        for threads in (1, None):
            try:
                report = onnxscope.profile(
                    path, engine=engine, threads=threads, data=data, machine=machine, runs=RUNS, warmup=2
                )
            except onnxscope.Error as error:
                print(f"{engine} does not run {name}: {str(error).splitlines()[0][:150]}", file=sys.stderr)
                break
            report.save(REPORTS / f"{name}-{engine}-{threads or 'default'}.json")
            kernels = [kernel for kernel in report.to_dict()["kernels"] if kernel["median_us"] > SHORTEST_US]
            yield Outcome(name, engine, threads, kernels, bound_us / report.latency.min_us)


def highest(results: list[Outcome], bound: str) -> str:
    found = [(kernel["roof_fraction"], kernel["op_type"], r.model) for r in results for kernel in r.judged(bound)]
    return "{:.0%} ({} in {})".format(*max(found)) if found else ""


def row_of(results: list[Outcome]) -> list[object]:
    judged = [kernel for result in results for kernel in result.judged()]
    all_us = sum(kernel["median_us"] for result in results for kernel in result.kernels)
    closest = max(results, key=lambda result: result.bound_share)
    return [
        f"{results[0].engine}, {results[0].threads or 'default'}",
        len(results),
        f"{len(judged)} ({sum(kernel['median_us'] for kernel in judged) / max(all_us, 1):.0%})",
        sum(kernel["roof_fraction"] > 1.1 for kernel in judged),
        highest(results, "compute"),
        highest(results, "memory"),
        f"{closest.bound_share:.0%} ({closest.model})",
    ]


def main() -> None:
    print_setting(*ENGINES[1:])
    known = workloads()
    chosen = {
        Path(word).stem: (WORKLOADS | known).get(word, partial(lambda path: (path, {}), Path(word)))
        for word in sys.argv[1:]
    }
    REPORTS.mkdir(parents=True, exist_ok=True)
    loaded = {name: load() for name, load in (chosen or known).items()}
    machine = REPORTS / "machine.json"
    save_limits(machine)
    results = [outcome for name, workload in loaded.items() for outcome in outcomes(name, workload, machine)]
    groups = [[r for r in results if (r.engine, r.threads) == (e, t)] for e in ENGINES for t in (1, None)]
    header = ["Engine, threads", "Models", "Kernels with a roof (their time)", "Over 110%"]
    header += ["Highest, by arithmetic", "Highest, by memory", "Highest bound over latency"]
    print_table(header, [row_of(group) for group in groups if group])


if __name__ == "__main__":
    main()
