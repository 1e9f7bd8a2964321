"""What `tune` claims, beside what its `code` then does in processes of its own: tune.py [NAME...]

Each side of a check is the code of a report, and the two take turns. The published models get the inputs of cases.json,
with random numbers for floats.
"""

import contextlib
import json
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import onnxscope
import trained_models
from harness import print_setting, print_table
from rewrite import PUBLISHED, error_between, feeds_for
from runtime_models import DATA, Feeds

SHORTEST_S = 1e-3
TURN_S, ROUNDS, SITTINGS = 0.03, 12, 2
ORIGINAL = """import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = {threads}, 3
session = onnxruntime.InferenceSession({path!r}, options)
def run(inputs):
    return session.run(None, inputs)
"""


class Case(NamedTuple):
    name: str
    path: Path
    samples: list[Feeds]
    options: dict[str, Any]


in_worker: dict[str, Any] = {}


def start(code: str, feeds: Feeds) -> int:
    exec(code, in_worker)
    in_worker["feeds"] = feeds
    in_worker["run"](feeds)
    return os.getpid()


def turn() -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < TURN_S:
        began = time.perf_counter()
        in_worker["run"](in_worker["feeds"])
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def outputs(samples: list[Feeds]) -> list[Any]:
    runs = [in_worker["run"](sample) for sample in samples]
    return [np.concatenate([np.ravel(output) for output in same]) for same in zip(*runs, strict=True)]


@contextlib.contextmanager
def worker(code: str, feeds: Feeds) -> Iterator[Callable[..., Any]]:
    """Calls functions in a process that has run `code`, and that is stopped in between, since its threads may spin."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = pool.submit(start, code, feeds).result()

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            os.kill(process, signal.SIGCONT)
            result = pool.submit(function, *arguments).result()
            os.kill(process, signal.SIGSTOP)
            return result

        try:
            yield call
        finally:
            os.kill(process, signal.SIGCONT)


def original_code(case: Case) -> str:
    return ORIGINAL.format(path=str(case.path), threads=case.options["threads"] or 0)


def check(case: Case, code: str) -> tuple[float, float]:
    """The speed-up, and the error on all samples."""
    ratios = []
    for _ in range(SITTINGS):
        with worker(original_code(case), case.samples[0]) as before, worker(code, case.samples[0]) as after:
            ratios += [before(turn) / after(turn) for _ in range(ROUNDS)]
            error = error_between(before(outputs, case.samples), after(outputs, case.samples))
    return statistics.median(ratios), error


def measure(case: Case) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        report = onnxscope.tune(case.path, data=case.samples, save=Path(folder) / "tuned.onnx", **case.options)
        took = f"{time.perf_counter() - began:.0f} s"
        tuning = report.tuning
        start = [case.name, f"{report.candidates[0].median_us / 1000:.2f} ms"]
        if tuning.best == 0:
            return [*start, "nothing", "", "", "", "", took]
        speedup, error = check(case, tuning.code)
    claim = f"{tuning.speedup:.2f}× ({tuning.speedup_low:.2f} to {tuning.speedup_high:.2f})"
    errors = [f"{error:.1e}", f"{tuning.allowed_error:.1e}"]
    return [*start, report.candidates[tuning.best].label, claim, f"{speedup:.2f}×", *errors, took]


def published_cases() -> Iterator[Case]:
    for file, facts in PUBLISHED.items():
        if facts["runs_in_onnxruntime"]:
            yield Case(Path(file).stem, DATA / "models" / file, feeds_for(file, None), {"threads": 1})


def trained_cases() -> Iterator[Case]:
    def samples(folder: Path) -> list[Feeds]:
        return [dict(np.load(file)) for file in sorted(folder.iterdir())]

    photographs, passages = samples(trained_models.photographs()), samples(trained_models.passages())
    yield Case("resnet18", trained_models.resnet18(), photographs, {"threads": 1, "tolerance": 0.1})
    yield Case("resnet18_qdq", trained_models.resnet18_qdq(), photographs, {"threads": 1})
    yield Case("minilm", trained_models.minilm(), passages, {"threads": 1, "tolerance": 0.1})
    yield Case(
        "yolox_nano, any engine",
        *next(c for c in published_cases() if c.name == "yolox_nano")[1:3],
        {"threads": None, "engine": "any"},
    )


def is_long_enough(case: Case) -> bool:
    with worker(original_code(case), case.samples[0]) as call:
        return bool(call(turn) > SHORTEST_S)


if __name__ == "__main__":
    print_setting("onnxruntime")
    cases = [case for case in (*published_cases(), *trained_cases()) if case.name in sys.argv[1:] or len(sys.argv) < 2]
    rows = []
    for chosen in filter(is_long_enough, cases):
        rows.append(measure(chosen))
        print(json.dumps(rows[-1], ensure_ascii=False), file=sys.stderr)
    print_table(["Model", "Before", "Remedies", "Claimed", "Measured", "Error", "Allowed", "Took"], rows)
