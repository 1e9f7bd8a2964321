"""The built-in runtime beside onnxruntime and OpenVINO: steady runs, the first result, and memory."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import isolated, peak_mb, print_setting, print_table

Feeds = dict[str, np.ndarray]
Runner = Callable[[Feeds], list[np.ndarray]]
Engine = Callable[[], Callable[[Path, int], Runner]]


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


def openvino() -> Callable[[Path, int], Runner]:
    """In the model's own types: left to itself, it computes float32 in bfloat16 where the processor has that."""
    sys.modules["openvino.tools.ovc"] = None  # its model converter, where the telemetry is
    from openvino import Core

    def start(path: Path, threads: int) -> Runner:
        settings = {
            "EXECUTION_MODE_HINT": "ACCURACY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": "YES",
        }
        request = Core().compile_model(path, "CPU", settings).create_infer_request()
        return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())

    return start


def seconds_of(run: Runner, feeds: Feeds) -> float:
    start = time.perf_counter()
    run(feeds)
    return time.perf_counter() - start


def measure(engine: Engine, path: Path, feeds: Feeds, threads: int, seconds: float) -> Result:
    start = engine()  # importing is left out
    began = time.perf_counter()
    run = start(path, threads)
    outputs = run(feeds)
    first = time.perf_counter() - began
    outputs = [np.array(output) for output in outputs]
    run(feeds)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(seconds_of(run, feeds))
    return Result(statistics.median(times), first, peak_mb(), outputs)


def in_turns(engines: Sequence[Engine], path: Path, feeds: Feeds, threads: int, seconds: float) -> list[Result]:
    """Up to five turns, while time allows. The turn with the median ratio of the first engine to the fastest other
    gives the steady times."""
    turns: list[list[Result]] = []
    deadline = time.perf_counter() + 8 * seconds
    while not turns or len(turns) % 2 == 0 or (len(turns) < 5 and time.perf_counter() < deadline):
        turns.append([isolated(measure, engine, path, feeds, threads, seconds) for engine in engines])
    middle = sorted(turns, key=lambda turn: turn[0].steady / min(peer.steady for peer in turn[1:]))[len(turns) // 2]
    firsts = [statistics.median(result.first for result in results) for results in zip(*turns, strict=True)]
    return [result._replace(first=first) for result, first in zip(middle, firsts, strict=True)]


def opens(engine: Engine, path: Path, feeds: Feeds) -> bool:
    try:
        engine()(path, 1)(feeds)
    except RuntimeError:
        return False
    return True


def relative_error(actual: Result, expected: Result) -> float:
    """The worst output's, in the Euclidean norm. Outputs below 0.001 are held to that size."""
    return max(
        float(np.linalg.norm(a - e) / max(np.linalg.norm(e), 1e-3 * np.sqrt(e.size)))
        for a, e in zip(actual.outputs, expected.outputs, strict=True)
    )


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{0 if seconds >= 0.1 else 1 if seconds >= 0.001 else 3}f}"


def compare(
    workloads: dict[str, Callable[[], tuple[Path, Feeds]]], quantised: bool, threads: int, seconds: float
) -> None:
    rows, steady, first = [], {}, {}
    for name, workload in workloads.items():
        path, feeds = workload()
        engines = [ours, theirs, openvino] if isolated(opens, openvino, path, feeds) else [ours, theirs]
        our, *peers = in_turns(engines, path, feeds, threads, seconds)
        # onnxruntime's optimiser moves a quantised model's result by up to 14%, so that is checked against its plain
        # run. Even then, a last bit may round a value the other way, and the next layers magnify that, so we may be
        # as far from the plain run as the optimised one is.
        expected = isolated(measure, partial(theirs, False), path, feeds, threads, 0) if quantised else peers[0]
        error = relative_error(our, expected)
        allowed = max(0.05, relative_error(peers[0], expected)) if quantised else 1e-3
        assert error < allowed, f"{name} differs from onnxruntime by {error}"
        steady[name], first[name] = our.steady / min(peer.steady for peer in peers), our.first / peers[0].first
        times = [*(milliseconds(result.steady) for result in (our, *peers)), "refuses it"][:3]
        starts = [f"{our.first * 1e3:.0f} / {peers[0].first * 1e3:.0f}", f"{first[name]:.2f}"]
        rows.append(
            [
                name,
                *times,
                f"{steady[name]:.2f}",
                *starts,
                f"{our.peak_mb:.0f} / {peers[0].peak_mb:.0f}",
                f"{error:.0e}",
            ]
        )
    # VGG-19 is all Winograd's, and would flatter the mean.
    if len(usual := [name for name in workloads if name != "vgg19"]) > 1:
        means = [f"**{statistics.geometric_mean(ratios[name] for name in usual):.2f}**" for ratios in (steady, first)]
        title = "**geometric mean**" + " without vgg19" * ("vgg19" in workloads)
        rows.append([title, "", "", "", means[0], "", means[1], "", ""])
    title = f"{'Quantised' if quantised else 'Float'}, {threads} thread{'s' * (threads > 1)}"
    header = [
        title,
        "Ours, ms",
        "onnxruntime",
        "OpenVINO",
        "Over the faster",
        "First result, ms",
        "Ratio",
        "Peak MB",
        "Error",
    ]
    print_table(header, rows)
    print(flush=True)


def main() -> None:
    from runtime_models import IN_FLOAT, QUANTISED  # not at the top, where the measured processes would import onnx too

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"by default all of: {', '.join(IN_FLOAT | QUANTISED)}")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, len(os.sched_getaffinity(0))}))
    parser.add_argument("--seconds", type=float, default=1.0, help="of steady runs, for each model and engine")
    arguments = parser.parse_args()
    print_setting("onnxruntime", "openvino")
    for group in IN_FLOAT, QUANTISED:
        chosen = {name: workload for name, workload in group.items() if name in (arguments.models or group)}
        for threads in arguments.threads if chosen else []:
            compare(chosen, group is QUANTISED, threads, arguments.seconds)


if __name__ == "__main__":
    main()
