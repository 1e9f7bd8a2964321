"""How well `compare --fail-above 10%` and `diff --fail-above 10%` tell a slowdown from noise, at default threads.

Ten convolutions are held against themselves, and against a copy in which one is four times as dear: 30% more work. In
the busy rows, another process takes a core on and off. For `diff`, each side is a profile from a process of its own.
"""

import argparse
import json
import multiprocessing
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness import COMMAND, print_setting, print_table
from onnxscope import onnx

LAYERS, CHANNELS, SIZE = 10, 64, 56
PLANTED = "conv5"


class Outcome(NamedTuple):
    failed: bool
    change: float
    holds_zero: bool  # its interval does, or it has none
    names_planted: bool
    seconds: float


def save_model(path: Path, slow: bool) -> Path:
    """A 6x6 window does the work of four 3x3 ones."""
    nodes, weights = [], []
    for layer in range(LAYERS):
        name = f"conv{layer}"
        window = 6 if slow and name == PLANTED else 3
        values = np.random.default_rng(layer).normal(0, 0.05, (CHANNELS, CHANNELS, window, window))
        weights.append(onnx.numpy_helper.from_array(values.astype(np.float32), f"w{layer}"))
        pads = [window // 2] * 2 + [(window - 1) // 2] * 2
        nodes.append(onnx.helper.make_node("Conv", [f"x{layer}", f"w{layer}"], [f"c{layer}"], name, pads=pads))
        nodes.append(onnx.helper.make_node("Relu", [f"c{layer}"], [f"x{layer + 1}"], f"relu{layer}"))
    ends = [
        onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, CHANNELS, SIZE, SIZE])
        for i in (0, LAYERS)
    ]
    graph = onnx.helper.make_graph(nodes, "convolutions", ends[:1], ends[1:], weights)
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 18)]), path)
    return path


def spin_on_and_off() -> None:
    spells = random.Random(0)
    while True:
        end = time.monotonic() + spells.uniform(0.1, 3)
        while time.monotonic() < end:
            pass
        time.sleep(spells.uniform(0.1, 3))


@contextmanager
def busy() -> Iterator[None]:
    neighbour = multiprocessing.Process(target=spin_on_and_off, daemon=True)
    neighbour.start()
    yield
    neighbour.kill()


def gate(*words: object) -> tuple[bool, Any]:
    result = subprocess.run([COMMAND, *map(str, words), "--fail-above", "10%", "--format", "json"], capture_output=True)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 1, json.loads(result.stdout)


def names_planted(changes: list[Any]) -> bool:
    return (changes[0]["name"], changes[0]["verdict"]) == (PLANTED, "worse")


def compare(before: Path, after: Path) -> Outcome:
    start = time.monotonic()
    failed, report = gate("compare", before, after)
    row = report["candidates"][1]
    holds = row["speedup_low"] <= 1 <= row["speedup_high"]
    return Outcome(failed, 1 / row["speedup"] - 1, holds, names_planted(row["kernels"]), time.monotonic() - start)


def diff(before: Path, after: Path) -> Outcome:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        reports = [Path(folder, "before.json"), Path(folder, "after.json")]
        for model, report in zip((before, after), reports, strict=True):
            subprocess.run([COMMAND, "profile", model, "-o", report], check=True, capture_output=True)
        failed, report = gate("diff", *reports)
    latency = report["diff"]["totals"][0]
    holds = latency["verdict"] in ("same", "noise")
    return Outcome(failed, latency["change"], holds, names_planted(report["diff"]["kernels"]), time.monotonic() - start)


def row(judge: Callable[[Path, Path], Outcome], is_busy: bool, before: Path, after: Path, times: int) -> list[object]:
    with busy() if is_busy else nullcontext():
        failed, changes, held, named, seconds = zip(*(judge(before, after) for _ in range(times)), strict=True)
    setting = [f"`{judge.__name__}`", "busy" if is_busy else "quiet", "itself" if before == after else "30% more work"]
    spread = f"{min(changes):+.1%} to {max(changes):+.1%}"
    return [*setting, times, sum(failed), sum(held), sum(named), spread, f"{statistics.median(seconds):.1f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", type=int, default=20, help="tries in a row of the table; one has twice as many")
    parser.add_argument("--diff", type=int, default=10, help="likewise")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model, slow = (save_model(Path(name, f"{slow}.onnx"), slow) for slow in (False, True))
        plan = [
            (compare, False, model, model, arguments.compare),
            (compare, True, model, model, 2 * arguments.compare),
            (compare, True, model, slow, arguments.compare),
            (diff, False, model, model, arguments.diff),
            (diff, True, model, model, arguments.diff),
            (diff, True, model, slow, arguments.diff),
        ]
        rows = [row(*setting) for setting in plan if setting[-1] > 0]
    print_setting("onnxruntime")
    counts = ["Tries", "Gate failed", "Interval holds no change", f"{PLANTED} named first"]
    print_table(["Command", "Machine", "Against", *counts, "Change in latency", "A try takes"], rows)


if __name__ == "__main__":
    main()
