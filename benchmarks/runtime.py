"""The built-in runtime against onnxruntime at its default optimisation: steady runs, the first result, and memory."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import isolated, peak_mb, print_setting, print_table

Feeds = dict[str, np.ndarray]
Runner = Callable[[Feeds], list[np.ndarray]]


class Result(NamedTuple):
    steady: float
    first: float
    peak_mb: float
    outputs: list[np.ndarray]


def ours() -> Callable[[Path, int], Runner]:
    from onnxscope import runtime

    def start(path: Path, threads: int) -> Runner:
        session = runtime.RuntimeSession(path, runtime.RuntimeSessionOptions(runtime.RuntimeParameters(threads)))
        return lambda feeds: list(session.run(feeds).values())

    return start


def theirs(optimised: bool = True) -> Callable[[Path, int], Runner]:
    import onnxruntime

    def start(path: Path, threads: int) -> Runner:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda feeds: session.run(None, feeds)

    return start


def seconds_of(run: Runner, feeds: Feeds) -> float:
    start = time.perf_counter()
    run(feeds)
    return time.perf_counter() - start


def measure(
    engine: Callable[[], Callable[[Path, int], Runner]], path: Path, feeds: Feeds, threads: int, seconds: float
) -> Result:
    start = engine()  # importing is left out
    began = time.perf_counter()
    run = start(path, threads)
    outputs = run(feeds)
    first = time.perf_counter() - began
    run(feeds)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(seconds_of(run, feeds))
    return Result(statistics.median(times), first, peak_mb(), outputs)


def measure_both(path: Path, feeds: Feeds, threads: int, seconds: float) -> tuple[Result, Result]:
    """The engines take up to five turns, while time allows. The turn with the median ratio gives the steady times."""
    turns: list[list[Result]] = []
    deadline = time.perf_counter() + 8 * seconds
    while not turns or len(turns) % 2 == 0 or (len(turns) < 5 and time.perf_counter() < deadline):
        turns.append([isolated(measure, engine, path, feeds, threads, seconds) for engine in (ours, theirs)])
    middle = sorted(turns, key=lambda turn: turn[0].steady / turn[1].steady)[len(turns) // 2]
    our, their = (middle[side]._replace(first=statistics.median(turn[side].first for turn in turns)) for side in (0, 1))
    return our, their


def relative_error(actual: Result, expected: Result) -> float:
    """The worst output's, in the Euclidean norm. Outputs below 0.001 are held to that size."""
    return max(
        float(np.linalg.norm(a - e) / max(np.linalg.norm(e), 1e-3 * np.sqrt(e.size)))
        for a, e in zip(actual.outputs, expected.outputs, strict=True)
    )


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{0 if seconds >= 0.1 else 1 if seconds >= 0.001 else 3}f}"


def compare(names: list[str], threads: int, seconds: float) -> None:
    from runtime_models import CLASSIFIERS, WORKLOADS

    rows, steady, first = [], {}, {}
    for name in names:
        path, feeds = WORKLOADS[name]()
        our, their = measure_both(path, feeds, threads, seconds)
        # onnxruntime's optimiser moves the int8 model's result by 14%, so that is checked against its plain run. Even
        # then, a value that is quantised at run time may round the other way, and the next layers magnify that.
        quantised = name.endswith("int8")
        expected = isolated(measure, partial(theirs, False), path, feeds, threads, 0) if quantised else their
        error = relative_error(our, expected)
        assert error < (0.05 if quantised else 1e-3), f"{name} differs from onnxruntime by {error}"
        steady[name], first[name] = our.steady / their.steady, our.first / their.first
        rows.append(
            [
                name,
                f"{milliseconds(our.steady)} / {milliseconds(their.steady)}",
                f"{steady[name]:.2f}",
                f"{our.first * 1e3:.0f} / {their.first * 1e3:.0f}",
                f"{first[name]:.2f}",
                f"{our.peak_mb:.0f} / {their.peak_mb:.0f}",
                f"{error:.0e}",
            ]
        )
    for title, group in ("geometric mean", names), ("of the classifiers", [n for n in names if n in CLASSIFIERS]):
        if len(group) > 1:
            means = [f"{statistics.geometric_mean(ratios[name] for name in group):.2f}" for ratios in (steady, first)]
            rows.append([f"**{title}**", "", f"**{means[0]}**", "", f"**{means[1]}**", "", ""])
    title = f"{threads} thread{'s' * (threads > 1)}, ours / onnxruntime"
    print_table([title, "Run, ms", "Ratio", "File to first result, ms", "Ratio", "Peak MB", "Error"], rows)
    print(flush=True)


def main() -> None:
    from runtime_models import WORKLOADS  # not at the top, where the measured processes would import onnx too

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"by default all of: {', '.join(WORKLOADS)}")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, len(os.sched_getaffinity(0))}))
    parser.add_argument("--seconds", type=float, default=1.0, help="of steady runs, for each model and engine")
    arguments = parser.parse_args()
    print_setting("onnxruntime")
    for threads in arguments.threads:
        compare(arguments.models or list(WORKLOADS), threads, arguments.seconds)


if __name__ == "__main__":
    main()
