"""Each command's time and memory at a usual size and at ten times that, as a whole process."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cost import chain, unary_chain
from harness import COMMAND, cached, print_setting, print_table, whole_process
from onnxscope.onnx import helper, numpy_helper, save


def biases(count: int) -> Path:
    def make(path: Path) -> None:
        weights = [numpy_helper.from_array(np.full(300, i, np.float32), f"w{i}") for i in range(count)]
        nodes = [
            helper.make_node("Add", [f"t{i}", f"w{i}"], [f"t{i + 1}"], f"/block{i % 97}/n{i}") for i in range(count)
        ]
        save(chain(nodes, [1, 300], weights), path)

    return cached(f"growth/biases-{count}.onnx", make)


def trace(kernels: int, runs: int) -> Path:
    """Of unary_chain(kernels)."""

    def event(category: str, name: str, start: int, duration: int, **arguments: object) -> str:
        fields = {"cat": category, "pid": 1, "tid": 1, "dur": duration, "ts": start, "ph": "X", "name": name}
        return json.dumps(fields | {"args": arguments})

    def make(path: Path) -> None:
        shapes = {"input_type_shape": [{"float": [1, 64]}], "output_type_shape": [{"float": [1, 64]}]}
        details = {"op_name": "Relu", "provider": "CPUExecutionProvider", **shapes}
        events = []
        for start in range(0, runs * (kernels + 1) * 10, (kernels + 1) * 10):
            events += [
                event("Node", f"n{i}_kernel_time", start + 10 * i + 1, 5, node_index=str(i), **details)
                for i in range(kernels)
            ]
            events.append(event("Session", "model_run", start, kernels * 10))
        path.write_text("[\n" + ",\n".join(events) + "\n]\n")

    return cached(f"growth/trace-{kernels}x{runs}.json", make)


def cases(out: Path) -> list[tuple[str, int, Callable[[int], list[object]]]]:
    builtin, few = ["--engine", "builtin"], ["--runs", 3, "--warmup", 1]
    return [
        ("`cost` to HTML, nodes", 20_000, lambda n: ["cost", unary_chain(n), "-o", out / "a.html"]),
        ("`convert` to text, nodes", 20_000, lambda n: ["convert", unary_chain(n), out / "a.onnxtxt"]),
        ("`diff`, nodes", 20_000, lambda n: ["diff", unary_chain(n), biases(n)]),
        ("`profile`, nodes", 10_000, lambda n: ["profile", unary_chain(n), *builtin, *few]),
        ("`inspect --weights`, tensors", 10_000, lambda n: ["inspect", biases(n), "--weights"]),
        ("`convert` to external data, tensors", 10_000, lambda n: ["convert", biases(n), out / "a", "--external-data"]),
        ("`profile`, tensors", 10_000, lambda n: ["profile", biases(n), *builtin, *few]),
        ("`trace --model`, kernels", 10_000, lambda n: ["trace", trace(n, 3), "--model", unary_chain(n)]),
        ("`trace`, runs", 10_000, lambda n: ["trace", trace(5, n)]),
        ("`profile`, runs", 10_000, lambda n: ["profile", unary_chain(5), *builtin, "--runs", n]),
    ]


def main() -> None:
    print_setting()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, count, arguments in cases(Path(folder)):
            usual, tenfold = (whole_process(COMMAND, *arguments(size), repeats=3) for size in (count, 10 * count))
            growth = [f"{large / small:.1f}×" for small, large in zip(usual, tenfold, strict=True)]
            rows.append([name, f"{count:,}", f"{usual.seconds * 1e3:.0f} ms, {usual.peak_mb:.0f} MB", *growth])
    print_table(["Command, and what grows", "From", "At that size", "Time at ten times", "Memory at ten times"], rows)


if __name__ == "__main__":
    main()
